"""A report's data as it is stored. What is read back is a stranger's, so all of it is checked.

Only the newest format is written. The structs here are the format, so a field of theirs is never renamed.

    1  the first
    2  adds `good_side_output`, and what the kit measured under a script to `run` and `baseline`
    3  adds `withheld`, `printed` and `free_runs`. Earlier reports held all their data and output. Its `run` and
       `baseline` are in their own format 3
"""

import base64
import json
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import msgspec

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, read_changes
from repro_kit.experiment.free_runs_format import load_free_runs, store_free_runs
from repro_kit.experiment.result import Origin, Result
from repro_kit.io.storage import check_format, validated
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.report.contents import (
    BASELINE_FILE,
    MAX_BYTES,
    MAX_FILE_BYTES,
    MAX_FILES,
    Attachment,
    Contents,
    PrintedLines,
    Withheld,
    each_text,
    is_safe_name,
    place_in_replay,
)
from repro_kit.report.markdown import visible

FORMAT = 3
_PACKED_OVER = 60_000  # characters of curves
_WITH_CURVES = ("run", "baseline", "free_runs")
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Step = (
    Annotated[int, msgspec.Meta(gt=-(2**62), lt=2**62)] | Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]
)


class _File(msgspec.Struct, omit_defaults=True):
    role: str
    edited: bool
    text: str | None = None
    base64: bytes = b""


class _Withheld(msgspec.Struct):
    size: _Count
    checksum: str | None
    files: _Count


class _Printed(msgspec.Struct):
    included: _Count
    left_out: _Count


class _Report(msgspec.Struct, omit_defaults=True):
    kind: str  # first, since a report's cell is known by it
    format: int
    spec: dict[str, Any]
    against: dict[str, Any]
    uses_saved_baseline: bool
    verdict: Literal["matches", "drifts", "diverges", "crashes", "cannot-tell"]
    finding: str
    scope: str
    first_step: _Step | None
    good_side_output: str
    machine: dict[str, str]
    left_out: dict[str, str]
    withheld: dict[str, _Withheld]
    printed: _Printed | None
    findings: list[dict[str, Any]]
    run: dict[str, Any] | None
    baseline: dict[str, Any] | None
    free_runs: dict[str, Any] | None = None


_MIGRATIONS: dict[int, Mapping[str, Any]] = {  # what each format lacks of the next
    1: {},
    2: {"good_side_output": "", "withheld": {}, "printed": None},  # it wrote the first only after a crash
}


def report_to_dict(contents: Contents) -> dict[str, Any]:
    result, printed = contents.result, contents.printed
    report = _Report(
        kind="report",
        format=FORMAT,
        spec=result.spec.to_dict(),
        against=dict(result.against),
        uses_saved_baseline=bool(result.baseline_file),
        verdict=result.verdict,
        finding=result.finding,
        scope=result.coverage,
        first_step=result.first_step,
        good_side_output=result.good_side_output,
        machine=dict(contents.machine),
        left_out=dict(contents.left_out),
        withheld={
            n: _Withheld(each.size, each.checksum, each.files) for n, each in contents.withheld.items()
        },
        printed=_Printed(printed.included, printed.left_out) if printed else None,
        findings=list(map(dict, contents.findings)),
        run=result.recording.to_dict() if result.recording else None,
        baseline=result.good_side.to_dict() if result.good_side else None,
        free_runs=store_free_runs(result.free_runs),
    )
    stored: dict[str, Any] = each_text(msgspec.to_builtins(report), str)
    sides = json.dumps({name: stored[name] for name in _WITH_CURVES if name in stored}, separators=(",", ":"))
    if len(sides) > _PACKED_OVER:
        stored = {name: part for name, part in stored.items() if name not in _WITH_CURVES}
        stored["packed"] = base64.b64encode(zlib.compress(sides.encode(), 9)).decode()
    stored["files"] = {name: msgspec.to_builtins(_stored_file(file)) for name, file in contents.files.items()}
    return stored


def _stored_file(file: Attachment) -> _File:
    """As text where that costs little, so that anyone can search a report for what it gives away."""
    text = file.content.decode(errors="replace")
    if text.encode() == file.content and len(json.dumps(text)) < 1.3 * len(file.content) + 1000:
        return _File(file.role, file.is_edited, text=text)
    return _File(file.role, file.is_edited, base64=file.content)


def report_from_dict(stored: Any, source: object) -> Contents:
    check_format(stored, "report", FORMAT, source)
    try:
        sides = _unpacked(validated(stored["packed"], bytes)) if "packed" in stored else {}
        texts = each_text({**stored, **sides, "files": None, "packed": None}, visible)
        report = validated(_migrated(texts), _Report)
        files = _files(validated(stored.get("files"), dict[str, _File]))
        _check_names([*files, *map(place_in_replay, report.withheld)])
        return Contents(
            result=_result(report),
            machine=report.machine,
            files=files,
            left_out=report.left_out,
            findings=report.findings,
            withheld={
                n: Withheld(each.size, each.checksum, each.files) for n, each in report.withheld.items()
            },
            printed=PrintedLines(report.printed.included, report.printed.left_out)
            if report.printed
            else None,
        )
    except (ValueError, RecursionError, zlib.error, KitError) as error:
        raise KitError(
            f"{source} is a damaged report ({visible(str(error))[:300]}). Ask for it again."
        ) from None


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    for number, added in _MIGRATIONS.items():
        if stored["format"] <= number:
            stored = {**added, **stored}
    return stored


def _unpacked(packed: bytes) -> dict[str, Any]:
    inflater = zlib.decompressobj()
    text = inflater.decompress(packed, MAX_BYTES)
    if not inflater.eof:
        raise ValueError(f"its curves are cut short or over {MAX_BYTES / 1e6:g} MB")
    sides = validated(json.loads(text), dict[str, Any])
    return {name: sides.get(name) for name in _WITH_CURVES}


def _files(stored: Mapping[str, _File]) -> dict[str, Attachment]:
    files = {
        name: Attachment(visible(file.role), file.text.encode() if file.text else file.base64, file.edited)
        for name, file in stored.items()
    }
    if len(files) > MAX_FILES or sum(len(file.content) for file in files.values()) > 1.1 * MAX_FILE_BYTES:
        raise ValueError(f"it has over {MAX_FILES} files or {MAX_FILE_BYTES / 1e6:g} MB of them")
    return files


def _check_names(names: list[str]) -> None:
    for name in names:
        if not is_safe_name(name):
            raise ValueError(f"the file {name!r} would land outside the run's folder")
    folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
    if both := folders.intersection(names):
        raise ValueError(f"{min(both)!r} is both a file and a folder")
    if len(set(names)) < len(names):
        raise ValueError("it names a file twice")


def _result(report: _Report) -> Result:
    spec, against = Spec.from_dict(report.spec), read_changes(report.against)
    spec.changed(against)  # raises if they do not fit together
    return Result(
        spec=spec,
        verdict=report.verdict,
        finding=report.finding,
        coverage=report.scope,
        first_step=report.first_step,
        against=against,
        baseline_file=BASELINE_FILE if report.uses_saved_baseline else None,
        recording=None if report.run is None else Recording.from_dict(report.run),
        good_side=None if report.baseline is None else Baseline.from_dict(report.baseline, "its baseline"),
        free_runs=load_free_runs(report.free_runs),
        origin=Origin("saved") if report.uses_saved_baseline and report.baseline else None,
        good_side_output=report.good_side_output,
    )
