"""The ways in: text, bytes and files."""

import os
import re
from dataclasses import replace
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.io.encoding import decode
from repro_kit.logs.assembly import assemble
from repro_kit.logs.cleaning import clean, one_safe_line
from repro_kit.logs.model import LogRun
from repro_kit.logs.records import records_in
from repro_kit.logs.respelling import respell_text
from repro_kit.logs.settings import command_in

MAX_BYTES = 50 * 1024 * 1024

_EXPECTED = """Expected lines that name a number, such as
    Epoch[0] Batch [100]  Speed: 421.07 samples/sec  accuracy=0.5353
    step 3 loss=0.1234
    {"step": 3, "loss": 0.1234}
or a table with a header, such as
    step,loss
    3,0.1234"""
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ue000-\uf8ff]")  # the last, where it passed for UTF-16
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\x89PNG", b"%PDF-", b"\xff\xd8\xff", b"\xfd7zXZ")
_CONTINUED = re.compile(r" \\ *\n")  # a shell's long line
_LOST_ROW_END = re.compile(r" (?=[-0-9.]{1,30}+[,;][-0-9.])")


def read_text(text: str, name: str = "log") -> list[LogRun]:
    """The runs in a log, in order. The list is empty when the text holds no metrics."""
    runs = _runs(text, name)
    return runs if any(run.series for run in runs) else []


def require_runs(text: str, name: str = "log") -> list[LogRun]:
    """Like `read_text`, but raises KitError for text that is too large, is binary or has no metrics.

    A log that fails before its first metric is a run all the same, with no series.
    """
    _check_size(len(text), name)
    _check_size(len(text.encode("utf-8", "replace")), name)
    return _checked_runs(text, name)


def read_bytes(data: bytes, name: str = "log") -> list[LogRun]:
    """`require_runs` for bytes in any common encoding."""
    _check_size(len(data), name)
    if data.startswith(_ARCHIVES):
        raise _not_text(name)
    return _checked_runs(decode(data), name)


def read_file(path: str | os.PathLike[str]) -> list[LogRun]:
    """`read_bytes` for a file. Its runs are named by the path as given."""
    name, file = os.fspath(path), Path(os.path.expanduser(path))
    try:
        if file.is_dir():
            raise KitError(f"{one_safe_line(name)} is a folder. Name the log files in it.")
        _check_size(file.stat().st_size, name)
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)  # a pipe has no size to check
    except FileNotFoundError:
        raise KitError(f"There is no file {one_safe_line(name)}. Check the path.") from None
    except OSError as error:
        raise KitError(f"Cannot read {one_safe_line(name)}: {error.strerror}.") from None
    return read_bytes(data, name)


def _runs(text: str, name: str) -> list[LogRun]:
    text = _CONTINUED.sub(" ", respell_text(clean(text)))
    runs = assemble(records_in(text), name)
    # Perhaps a CSV file that lost its newlines.
    if not runs and "\n" not in text.strip():
        rows = _LOST_ROW_END.sub("\n", text)
        if rows != text:
            runs = assemble(records_in(rows), name)
    script, settings = command_in(text)
    if script and not runs:
        return [LogRun(name, (), settings, script=script)]
    return [replace(run, script=script) for run in runs]


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise KitError(
            f"{one_safe_line(name)} is over the limit of 50 MB. "
            "Keep only the lines with metrics, for example with `grep loss`."
        )


def _not_text(name: str) -> KitError:
    return KitError(
        f"{one_safe_line(name)} is a binary file, not a text log. "
        "Unpack it if it is compressed; export a spreadsheet or TensorBoard events as CSV."
    )


def _checked_runs(text: str, name: str) -> list[LogRun]:
    # A log that was truncated while open starts with NULs, and is still a log.
    head = text.lstrip("\0")[:4096].rstrip("\0")
    is_all_nul = bool(text) and not head
    if is_all_nul or len(_CONTROL.findall(head)) > len(head) / 20:
        raise _not_text(name)
    if runs := _runs(text, name):
        return runs
    if not text.strip():
        raise KitError(f"{one_safe_line(name)} is empty. {_EXPECTED}")
    raise KitError(f"Found no metrics in {one_safe_line(name)}. {_EXPECTED}")
