"""The `repro-kit run` command to try next, for a log of a built-in workload's model or of any other."""

import math
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from repro_kit.core import readers
from repro_kit.core.advice import Command, Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import MAX_STEPS, MODE_FLAGS, SETTINGS, Spec, flag
from repro_kit.core.workloads import WORKLOADS
from repro_kit.log_comparison.models import model_of
from repro_kit.log_comparison.translation import release_in, translated
from repro_kit.logs.model import LogRun
from repro_kit.runs.plan import make_plan
from repro_kit.stacks.catalog import about_a_nightly

_MOST_EXAMPLES = 4000  # in any dataset that a suggestion can name


class Suggestion(NamedTuple):
    command: str
    dropped: tuple[str, ...]  # the log's settings that it does not carry over
    notes: tuple[str, ...]


def suggest(baseline: LogRun, suspect: LogRun) -> Suggestion:
    """Runs the suspect's settings, against the first thing that should not have changed the result.

    The command must be one that `run` accepts. So the settings are added one by one, and each stays only if both
    sides would still run.
    """
    model = model_of(suspect) or (None if suspect.series else model_of(baseline))
    if model is None:
        return _for_the_users_script(baseline, suspect)
    workload, printed = model.workload, translated(suspect, model)
    against = _first_difference(translated(baseline, model).settings, printed.settings, workload)
    kept: dict[str, str] = {}
    for name, value in printed.settings.items():
        with_it = kept | {name: value}
        if _would_run(workload, with_it) and _would_run(workload, with_it | against):
            kept = with_it

    carried = {printed.sources[name] for name in kept}
    if "bert" in workload:  # these start from pretrained weights unasked
        carried.add("pretrained")
    dropped = tuple(name for name in suspect.settings if name not in carried)

    notes = [note for name, note in printed.notes.items() if name in kept] + _nightly_notes(printed.settings)
    if _may_be_too_long(workload, kept):
        kept["steps"] = str(MAX_STEPS)
        notes.append(f"A run has at most {MAX_STEPS} steps, so {Option('steps')} ends it there.")
    return Suggestion(_command(workload, kept, against), dropped, tuple(notes))


def _for_the_users_script(baseline: LogRun, suspect: LogRun) -> Suggestion:
    """Advice and no command, since a stranger's log must not lead the kit to a file."""
    releases = [release_in(run) for run in (suspect, baseline)]
    run_on, baseline_on = (each if each and _is_installable(each) else "" for each in releases)
    if run_on == baseline_on:
        baseline_on = ""
    words = ("SCRIPT", flag("mxnet"), run_on or "VERSION", flag("against"), f"mxnet={baseline_on or 'OTHER'}")
    advice = f"To find out whether a release is to blame, run the script on two: {Command('run', words)}."
    return Suggestion("", (), (advice, *_nightly_notes({"mxnet": releases[0]})))


def _is_installable(release: str) -> bool:
    return any(_would_run(workload, {"mxnet": release}) for workload in WORKLOADS)


def _nightly_notes(settings: Mapping[str, str]) -> list[str]:
    notes = (about_a_nightly(package, settings.get(package, "")) for package in ("mxnet", "gluonnlp"))
    return [note for note in notes if note]


def _may_be_too_long(workload: str, settings: Mapping[str, str]) -> bool:
    planned = make_plan(Spec(workload).changed(settings)).spec
    if planned.steps or not planned.epochs:
        return False
    steps_per_epoch = math.ceil(_MOST_EXAMPLES / (planned.batch_size or 1))
    return planned.epochs * steps_per_epoch > MAX_STEPS


def _command(workload: str, settings: Mapping[str, str], against: Mapping[str, str]) -> str:
    words = ["repro-kit", "run", workload]
    for name, value in settings.items():
        words += _as_flag(name, value)
    for name, value in against.items():
        if name in settings:
            words += ["--against", f"{name}={value}"]
    return shlex.join(words)


def _first_difference(good: Mapping[str, str], suspect: Mapping[str, str], workload: str) -> dict[str, str]:
    for name, value in good.items():
        is_execution = name not in SETTINGS or not SETTINGS[name].maths
        differs = name in suspect and suspect[name] != value
        if is_execution and differs and _would_run(workload, {name: value}):
            return {name: value}
    return {}


def _as_flag(name: str, value: str) -> list[str]:
    if name in MODE_FLAGS:
        return [flag(name if readers.switch(value) else f"no_{name}")]
    if name in ("devices", "accumulate") and value == "1":
        return []
    if name.startswith("env."):
        return ["--env", f"{name.removeprefix('env.')}={value}"]
    return [flag(name), value]


def _would_run(workload: str, settings: Mapping[str, str | None]) -> bool:
    """Asked of the code that `run` asks, so that the two cannot disagree."""
    try:
        return not make_plan(Spec(workload).changed(settings)).refusal
    except KitError:
        return False
