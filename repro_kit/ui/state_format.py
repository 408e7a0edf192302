"""A panel's state in JSON, so that running its cell again, in any kernel, loses nothing."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

from repro_kit.compare.baseline import Baseline
from repro_kit.errors import KitError
from repro_kit.runs.recording import Recording
from repro_kit.spec import Spec
from repro_kit.storage import check_format, validated
from repro_kit.ui.answers import STOPPED, Answer
from repro_kit.ui.state import Entry, Request, State

FORMAT = 2  # which only adds fields to format 1
_UNFINISHED = Answer("It was stopped, because its cell was run again or its kernel ended.", STOPPED)


@dataclass(frozen=True)
class _Kept:
    """The fields of this and of all that it holds are the format."""

    panel: str
    set_aside: tuple[Request, ...]
    entries: tuple[Entry, ...]


def state_to_json(state: State, panel: str) -> str:
    entries = tuple(
        replace(entry, answer=entry.answer or _UNFINISHED, is_restored=True)
        for entry in state.entries
        if not entry.has_failed
    )
    kept = _Kept(panel, state.setting_aside().set_aside, entries)
    return json.dumps(
        {"kind": "panel", "format": FORMAT, **vars(kept)}, separators=(",", ":"), default=_plain
    )


def state_from_json(text: str, panel: str, given: Request) -> State:
    try:
        stored = json.loads(text)
        check_format(stored, "panel", FORMAT, "What this cell held")
        kept = validated(stored, _Kept)
    except ValueError as error:
        raise KitError(f"What this cell held is damaged ({error}).") from None
    return (
        State(given, given, kept.entries, set_aside=kept.set_aside)
        if kept.panel == panel
        else State(given, given)
    )


def _plain(thing: object) -> Any:
    return thing.to_dict() if isinstance(thing, Spec | Recording | Baseline) else vars(thing)
