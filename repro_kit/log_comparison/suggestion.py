"""The `repro-kit run` command that is nearest to what a log shows."""

import math
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from repro_kit import values
from repro_kit.errors import KitError
from repro_kit.log_comparison.translation import likely_workload, translated
from repro_kit.logs.model import LogRun
from repro_kit.plan import make_plan
from repro_kit.spec import MAX_STEPS, MODE_FLAGS, SETTINGS, Spec, flag
from repro_kit.stacks.catalog import about_a_nightly
from repro_kit.workloads import WORKLOADS

_MOST_EXAMPLES = 4000  # in any dataset that a suggestion can name


class Suggestion(NamedTuple):
    command: str
    dropped: tuple[str, ...]  # the log's settings that it does not carry over
    notes: tuple[str, ...]


def suggest(reference: LogRun, suspect: LogRun) -> Suggestion:
    """Runs the suspect's settings, against the first thing that should not have changed the result."""
    guess = likely_workload(suspect)
    version = {"mxnet": translated(suspect, guess).settings.get("mxnet")}
    workload = next((name for name in (guess, *WORKLOADS) if _would_run(name, version)), guess)
    printed, ours = translated(suspect, workload), dict[str, str]()
    against = _first_difference(translated(reference, workload).settings, printed.settings, workload)
    for name, value in printed.settings.items():
        if all(_would_run(workload, ours | {name: value} | side) for side in ({}, against)):
            ours[name] = value
    carried = {printed.sources[name] for name in ours} | ({"pretrained"} if "bert" in workload else set())
    notes = [note for name, note in printed.notes.items() if name in (*ours, "workload")]
    notes += filter(
        None, (about_a_nightly(axis, printed.settings.get(axis, "")) for axis in ("mxnet", "gluonnlp"))
    )
    planned = make_plan(Spec(workload).changed(ours)).spec
    if (
        not planned.steps
        and (planned.epochs or 0) * math.ceil(_MOST_EXAMPLES / (planned.batch_size or 1)) > MAX_STEPS
    ):
        ours["steps"] = str(MAX_STEPS)
        notes.append(f"A run has at most {MAX_STEPS} steps, so --steps ends it there.")
    words = [word for name, value in ours.items() for word in _as_flag(name, value)]
    words += [
        word for name, value in against.items() if name in ours for word in ("--against", f"{name}={value}")
    ]
    dropped = tuple(name for name in suspect.settings if name not in carried)
    return Suggestion(shlex.join(["repro-kit", "run", workload, *words]), dropped, tuple(notes))


def _first_difference(good: Mapping[str, str], suspect: Mapping[str, str], workload: str) -> dict[str, str]:
    for name, value in good.items():
        is_execution = name not in SETTINGS or not SETTINGS[name].maths
        if is_execution and suspect.get(name, value) != value and _would_run(workload, {name: value}):
            return {name: value}
    return {}


def _as_flag(name: str, value: str) -> list[str]:
    if name in MODE_FLAGS:
        return [flag(name if values.switch(value) else f"no_{name}")]
    if name in ("devices", "accumulate") and value == "1":
        return []
    return ["--env", f"{name[4:]}={value}"] if name.startswith("env.") else [flag(name), value]


def _would_run(workload: str, settings: Mapping[str, str | None]) -> bool:
    """Asked of the code that `run` asks, so that the two cannot disagree."""
    try:
        return not make_plan(Spec(workload).changed(settings)).refusal
    except KitError:
        return False
