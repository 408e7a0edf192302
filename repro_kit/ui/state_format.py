"""A panel's state as it is stored, so that running its cell again, in any kernel, loses nothing.

Only the newest format is written. The structs here are the format, so a field of theirs is never renamed.
Each format only adds fields, so a field's default is the migration from those before it.

    1  the first
    2  adds `good_side_output` and `good_side_outputs`, and what the kit measured under a script
    3  adds a report's `listing` and `offers`, what was ticked to be `included`, `brief_settings`, `free_runs`
       and each run's `colour`
"""

import json
from typing import Any, Literal

import msgspec

from repro_kit.charts.render import COLOURS
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, read_changes
from repro_kit.experiment.free_runs_format import load_free_runs, store_free_runs
from repro_kit.experiment.result import Origin, Result
from repro_kit.io.storage import check_format, validated
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.ui.answers import STOPPED, Answer
from repro_kit.ui.old_labels import with_todays_labels
from repro_kit.ui.state import Entry, Request, State

FORMAT = 3
_UNFINISHED = Answer("It was stopped, because its cell was run again or its kernel ended.", STOPPED)


class _Request(msgspec.Struct):
    choices: dict[str, Any]
    settings: dict[str, str]
    files: dict[str, str]
    brief_settings: dict[str, str] = {}


class _Origin(msgspec.Struct):
    kind: Literal["stored", "made", "card", "saved", "against"]
    detail: str = ""
    widened_on_card: bool = False
    remark: str = ""


class _Result(msgspec.Struct):
    spec: dict[str, Any]
    verdict: Literal["matches", "drifts", "diverges", "crashes", "cannot-tell"]
    finding: str
    scope: str
    first_step: int | float | None
    against: dict[str, Any]
    baseline_file: str | None
    recording: dict[str, Any] | None
    good_side: dict[str, Any] | None
    origin: _Origin | None = None
    good_side_output: str = ""
    good_side_outputs: str = ""
    free_runs: dict[str, Any] | None = None


class _Answer(msgspec.Struct):
    text: str
    badge: str
    scope: str
    command: str
    notes: tuple[str, ...]
    details: dict[str, str]
    links: dict[str, str]
    to_copy: str
    chart: dict[str, Any] | None
    result: _Result | None
    reported: _Result | None
    found: dict[str, Any] | None
    holds: tuple[str, ...]
    listing: str = ""
    offers: dict[str, str] = {}
    included: tuple[str, ...] = ()


class _Entry(msgspec.Struct):
    number: int
    request: _Request
    answer: _Answer
    findings: dict[str, _Answer]
    is_hidden: bool
    included: tuple[str, ...] = ()
    colour: str = ""


class _Panel(msgspec.Struct):
    kind: str
    format: int
    panel: str
    set_aside: list[_Request]
    entries: list[_Entry]


def state_to_json(state: State, panel: str) -> str:
    set_aside = list(map(_stored_request, state.setting_aside().set_aside))
    entries = [_stored_entry(entry) for entry in state.entries if not entry.has_failed]
    stored = _Panel("panel", FORMAT, panel, set_aside, entries)
    return json.dumps(stored, separators=(",", ":"), default=msgspec.structs.asdict)


def state_from_json(text: str, panel: str, given: Request) -> State:
    try:
        plain = json.loads(text)
        check_format(plain, "panel", FORMAT, "What this cell held")
        stored = validated(plain, _Panel)
        if stored.panel != panel:
            return State(given, given)
        entries = tuple(map(_entry, stored.entries))
    except ValueError as error:
        raise KitError(f"What this cell held is damaged ({error}).") from None
    return State(given, given, entries, set_aside=tuple(map(_request, stored.set_aside))).coloured()


def _stored_request(request: Request) -> _Request:
    return _Request(
        dict(request.choices), dict(request.settings), dict(request.files), dict(request.brief_settings)
    )


def _request(stored: _Request) -> Request:
    settings = with_todays_labels(stored.settings, stored.choices)
    return Request(stored.choices, settings, stored.files, stored.brief_settings)


def _stored_entry(entry: Entry) -> _Entry:
    return _Entry(
        number=entry.number,
        request=_stored_request(entry.request),
        answer=_stored_answer(entry.answer or _UNFINISHED),
        findings={verb: _stored_answer(answer) for verb, answer in entry.findings.items()},
        is_hidden=entry.is_hidden,
        included=entry.included,
        colour=entry.colour,
    )


def _entry(stored: _Entry) -> Entry:
    return Entry(
        number=stored.number,
        request=_request(stored.request),
        answer=_answer(stored.answer),
        findings={verb: _answer(answer) for verb, answer in stored.findings.items()},
        is_hidden=stored.is_hidden,
        is_restored=True,
        colour=stored.colour if stored.colour in COLOURS else "",
        included=stored.included,
    )


def _stored_answer(answer: Answer) -> _Answer:
    return _Answer(
        text=answer.text,
        badge=answer.badge,
        scope=answer.scope,
        command=answer.command,
        notes=answer.notes,
        details=dict(answer.details),
        links=dict(answer.links),
        to_copy=answer.to_copy,
        chart=answer.chart,
        result=_stored_result(answer.result) if answer.result else None,
        reported=_stored_result(answer.reported) if answer.reported else None,
        found=dict(answer.found) if answer.found else None,
        holds=answer.holds,
        listing=answer.listing,
        offers=dict(answer.offers),
        included=answer.included,
    )


def _answer(stored: _Answer) -> Answer:
    return Answer(
        text=stored.text,
        badge=stored.badge,
        scope=stored.scope,
        command=stored.command,
        notes=stored.notes,
        details=stored.details,
        links=stored.links,
        to_copy=stored.to_copy,
        chart=stored.chart,
        result=_result(stored.result) if stored.result else None,
        reported=_result(stored.reported) if stored.reported else None,
        found=stored.found,
        holds=stored.holds,
        listing=stored.listing,
        offers=stored.offers,
        included=stored.included,
    )


def _stored_result(result: Result) -> _Result:
    origin = result.origin
    return _Result(
        spec=result.spec.to_dict(),
        verdict=result.verdict,
        finding=result.finding,
        scope=result.coverage,
        first_step=result.first_step,
        against=dict(result.against),
        baseline_file=result.baseline_file,
        recording=result.recording.to_dict() if result.recording else None,
        good_side=result.good_side.to_dict() if result.good_side else None,
        origin=_Origin(origin.kind, origin.detail, origin.widened_on_card, origin.remark) if origin else None,
        good_side_output=result.good_side_output,
        good_side_outputs=result.good_side_outputs,
        free_runs=store_free_runs(result.free_runs),
    )


def _result(stored: _Result) -> Result:
    origin = stored.origin
    return Result(
        spec=Spec.from_dict(stored.spec),
        verdict=stored.verdict,
        finding=stored.finding,
        coverage=stored.scope,
        first_step=stored.first_step,
        against=read_changes(stored.against),
        baseline_file=stored.baseline_file,
        recording=Recording.from_dict(stored.recording) if stored.recording else None,
        good_side=Baseline.from_dict(stored.good_side, "A run's baseline") if stored.good_side else None,
        origin=Origin(origin.kind, origin.detail, origin.widened_on_card, origin.remark) if origin else None,
        good_side_output=stored.good_side_output,
        good_side_outputs=stored.good_side_outputs,
        free_runs=load_free_runs(stored.free_runs),
    )
