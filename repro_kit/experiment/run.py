"""Find or make the baseline, run, and judge."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit.compare.baseline import BASELINE, Baseline, keep_local_spec, load_baseline, with_local_spec
from repro_kit.errors import KitError, Unsupported
from repro_kit.events import Listener
from repro_kit.experiment.baselines import GoodSideRuns
from repro_kit.experiment.contest import Contest, Judged
from repro_kit.experiment.device import likely_device, settle_device
from repro_kit.experiment.evening import how_to_even, streams_of
from repro_kit.experiment.outcome import scope, where_outputs_are
from repro_kit.experiment.portable import without_local_paths
from repro_kit.experiment.result import Result
from repro_kit.experiment.sides import plan_sides, require_support
from repro_kit.outputs import Output
from repro_kit.paths import ELSEWHERE
from repro_kit.plan import make_plan
from repro_kit.programs import program_of
from repro_kit.redact.arguments import without_secret_arguments
from repro_kit.redact.names import REMOVED
from repro_kit.runs.recording import Recording
from repro_kit.runs.train import Kept, start_ahead
from repro_kit.spec import Spec, flag, spelled
from repro_kit.stacks.machine import require_linux


def run_experiment(
    spec: Spec,
    listener: Listener,
    against: Mapping[str, Any] | None = None,
    baseline: str | Baseline | None = None,
    *,
    cached_run: bool = False,
    cached_baseline: bool = True,
    kept: Kept | None = None,
) -> Result:
    """Judge `spec` against the same spec with the changes in `against`, a saved baseline, or the reference."""
    require_linux()
    against = dict(against or {})
    if against and baseline:
        raise KitError("Give --against or --baseline, not both.")
    saved = load_baseline(baseline) if isinstance(baseline, str) else baseline and with_local_spec(baseline)
    file = baseline if isinstance(baseline, str) else None
    asked = Result(spec, "cannot-tell", "", against=against, baseline_file=file)
    try:
        with_maths = _with_maths_of(saved, spec) if saved else spec
        sides = plan_sides(with_maths, against, listener, has_saved=bool(saved))
        plan, program = sides.run, sides.run.program
        mention_ignored_variables(spec, listener)
        start_ahead(plan)
        program.inputs(plan.spec, listener)  # bad data is refused before anything is installed
        good_runs = GoodSideRuns(listener, cached_baseline, kept)
        judged = Contest(sides, saved, against, good_runs, cached_run).judge()
    except Unsupported as why:
        return replace(
            asked, finding=f"Nothing was judged: {str(why).rstrip('.')}.", good_side_output=why.details
        )
    finding, good_run = judged.finding, judged.good_run
    run, good = _in_brief(judged, keeps_good_side=bool(saved))
    result = replace(
        asked,
        verdict=finding.verdict,
        finding=finding.text,
        first_step=finding.first_step,
        recording=run,
        good_side=good,
        origin=judged.origin,
        good_side_output=good_run.output if good_run and finding.verdict == "crashes" else "",
        good_side_outputs=good_run.outputs if good_run else "",
    )
    return replace(result, scope=f"{scope(program, result, sides.where)} {where_outputs_are(result)}".strip())


def _in_brief(judged: Judged, *, keeps_good_side: bool) -> tuple[Recording, Baseline]:
    """A result lives on in pages and reports. Only a saved baseline is judged against again."""
    run, good = judged.run, replace(judged.good, without_chance=None)
    run = replace(run, computed=run.computed and run.computed.in_brief(), output="")
    if not keeps_good_side:
        good = replace(good, computed=good.computed and good.computed.in_brief(), noise={})
    return run, good


def save_baseline(spec: Spec, out: Path, listener: Listener) -> Baseline:
    """The spec's own run as a baseline that needs nothing else to be judged against."""
    require_linux()
    Output.at(out, BASELINE)
    mention_ignored_variables(spec, listener)
    plan = require_support(make_plan(spec))
    plan = plan.changed({"device": settle_device([plan], listener)[0]})
    runs, program = GoodSideRuns(listener, cached=True), plan.program
    made = runs.baseline(plan)
    if program.chance(plan.spec, made.computed):
        how = how_to_even(made.computed, made.computed, made.stack, made.stack)
        evened = runs.baseline(replace(plan, spec=program.evened(plan.spec)), how if made.computed else "")
        made = replace(made, streams=streams_of(plan, listener), without_chance=replace(evened, evened=how))
    portable = without_local_paths(made)
    portable.save(out)
    keep_local_spec(portable, program.anchored(made.spec))
    return portable


def get_ready(spec: Spec) -> None:
    """Start the worker that `spec` is likely to need, without downloading or probing anything."""
    if not (plan := make_plan(spec)).refusal:
        start_ahead(plan.changed({"device": likely_device(plan)}))


def _with_maths_of(saved: Baseline, spec: Spec) -> Spec:
    """What the user left open is taken from the baseline. What they set otherwise is an error."""
    if program_of(saved.spec).kind != program_of(spec).kind:
        raise KitError(f"That baseline is of {saved.spec.workload}, not of {spec.workload}.")
    theirs, ours = saved.spec.maths(), spec.maths()
    if saved.evened and "dropout" in ours:  # as it travels in a report
        theirs["dropout"] = ours["dropout"]
    # Data and weights may have moved, so they are compared by content once they are read.
    unlike = [name for name in ours if name not in ("dataset", "weights") and ours[name] != theirs.get(name)]
    if "args" in unlike and _file_names(ours["args"]) == _file_names(theirs.get("args", ())):
        unlike.remove("args")
    if unlike:
        differences = ", ".join(
            f"{name} is {theirs.get(name, 'not set')!r} there and {ours[name]!r} here" for name in unlike
        )
        raise KitError(
            f"That baseline has other maths: {differences}. Leave that out, or make another baseline."
        )
    for name in theirs.keys() - ours.keys():
        if ELSEWHERE in (words := spelled(theirs[name])) or REMOVED in words:
            way = "the script's arguments after --" if name == "args" else flag(name)
            raise KitError(
                f"That baseline was made with {words}, and keeps no whole path or secret. Give {way} again."
            )
    if "args" in theirs:
        theirs["args"] = [re.sub("(?<![^=])~(?=/)", str(Path.home()), word) for word in theirs["args"]]
    return spec.changed(theirs | ours)


def _file_names(args: Sequence[str]) -> list[str]:
    """Each path as its last part. What is in the files is compared once they are read."""
    return [re.sub(r"(?<![^=])[^=]*/(?=[^/])", "", word) for word in without_secret_arguments(args)]


def mention_ignored_variables(spec: Spec, listener: Listener) -> None:
    if ignored := sorted(n for n in os.environ if n.startswith("MXNET_") and n not in (spec.env or ())):
        listener.note(
            f"Not passed on from your environment: {', '.join(ignored)}. Use --env NAME=VALUE to set one."
        )
