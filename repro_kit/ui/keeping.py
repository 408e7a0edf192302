"""A panel's state in JSON, so that running its cell again, in any kernel, loses nothing."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from repro_kit.compare.baseline import Baseline
from repro_kit.errors import KitError
from repro_kit.experiment.result import Result
from repro_kit.runs.record import Run
from repro_kit.spec import Spec, read_changes
from repro_kit.storage import check_format
from repro_kit.ui.answers import STOPPED, Answer
from repro_kit.ui.state import Entry, Request, State

FORMAT = 1
_UNFINISHED = Answer("It was stopped, because its cell was run again or its kernel ended.", STOPPED)


def stored(state: State, kind: str, given: Request) -> str:
    """`given` is what the cell asked for. It comes back by itself, so only other settings are kept."""
    chosen = state.form if state.form.settings != given.settings else state.offered
    entries = [
        {
            "number": entry.number,
            "request": vars(entry.request),
            "answer": _answer_to_dict(entry.answer or _UNFINISHED),
            "findings": {verb: _answer_to_dict(answer) for verb, answer in entry.findings.items()},
            "is_hidden": entry.is_hidden,
        }
        for entry in state.entries
        if not entry.has_failed
    ]
    content = {"panel": kind, "chosen": chosen and vars(chosen), "entries": entries}
    return json.dumps({"kind": "panel", "format": FORMAT, **content}, separators=(",", ":"))


def restored(text: str, kind: str, given: Request) -> State:
    try:
        kept = json.loads(text)
        check_format(kept, "panel", FORMAT, "What this cell held")
        if kept["panel"] != kind:
            return State(given)
        entries = tuple(
            Entry(
                int(each["number"]),
                Request(**each["request"]),
                _answer_from_dict(each["answer"]),
                {verb: _answer_from_dict(answer) for verb, answer in each["findings"].items()},
                bool(each["is_hidden"]),
                is_restored=True,
            )
            for each in kept["entries"]
        )
        return State(given, entries, offered=kept["chosen"] and Request(**kept["chosen"]))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise KitError(f"What this cell held is damaged ({error!r}).") from None


def _answer_to_dict(answer: Answer) -> dict[str, Any]:
    results = {
        name: _result_to_dict(each) for name in ("result", "reported") if (each := getattr(answer, name))
    }
    return vars(answer) | results


def _answer_from_dict(kept: Mapping[str, Any]) -> Answer:
    results = {name: _result_from_dict(kept[name]) for name in ("result", "reported") if kept[name]}
    return Answer(**{**kept, **results})


def _result_to_dict(result: Result) -> dict[str, Any]:
    return {each.name: getattr(result, each.name) for each in fields(result)} | {
        "spec": result.spec.to_dict(),
        "_run": result._run and result._run.to_dict(),
        "_baseline": result._baseline and result._baseline.to_dict(),
    }


def _result_from_dict(kept: Mapping[str, Any]) -> Result:
    parsed: dict[str, Any] = {
        "spec": Spec.from_dict(kept["spec"]),
        "against": read_changes(kept["against"]),
        "_run": kept["_run"] and Run.from_dict(kept["_run"]),
        "_baseline": kept["_baseline"] and Baseline.from_dict(kept["_baseline"]),
    }
    return Result(**{**kept, **parsed})
