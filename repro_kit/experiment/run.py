"""Find or make the baseline, run, and judge."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from repro_kit.compare.baseline import Baseline, load_baseline
from repro_kit.compare.points import tolerances
from repro_kit.errors import KitError, Unsupported
from repro_kit.events import Listener
from repro_kit.experiment.baselines import make_baseline, reference_baseline, with_seed_spread
from repro_kit.experiment.device import likely_device, settle_device
from repro_kit.experiment.outcome import outcome, scope
from repro_kit.experiment.result import Origin, Result
from repro_kit.plan import Plan, make_plan, with_shared_gluonnlp
from repro_kit.programs import program_of
from repro_kit.runs.train import start_ahead, train
from repro_kit.spec import Spec, change_words
from repro_kit.stacks.machine import require_linux


@dataclass(frozen=True)
class Sides:
    """The plans of a comparison, each on its device."""

    run: Plan
    good: Plan | None  # under --against, or else the reference. A saved baseline needs none
    where: str  # the device, and why


def run_experiment(
    spec: Spec,
    listener: Listener,
    against: Mapping[str, Any] | None = None,
    baseline: str | Baseline | None = None,
    *,
    cached_run: bool = False,
    cached_baseline: bool = True,
) -> Result:
    """Judge `spec` against the same spec with the changes in `against`, a saved baseline, or the reference."""
    require_linux()
    against = dict(against or {})
    if against and baseline:
        raise KitError("Give --against or --baseline, not both.")
    saved = load_baseline(baseline) if isinstance(baseline, str) else baseline
    file = baseline if isinstance(baseline, str) else None
    asked = Result(spec, "cannot-tell", "", against=against, baseline_file=file)
    try:
        with_maths = _with_maths_of(saved, spec) if saved else spec
        sides = plan_sides(with_maths, against, listener, has_saved=bool(saved))
        plan, program = sides.run, sides.run.program
        _mention_ignored_variables(spec, listener)
        start_ahead(plan)
        program.inputs(plan.spec, listener)  # bad data is refused before anything is installed
        if sides.good is None:
            assert saved
            good, origin = saved, Origin("saved", saved.spec.stack_name)
        elif against:
            good = make_baseline(sides.good, listener, cached=cached_baseline)
            origin = Origin("against", " ".join(change_words(against)))
        else:
            good, origin = reference_baseline(plan, sides.good, listener, cached=cached_baseline)
        listener.baseline(good.curves, tolerances(good))
        run = train(plan, listener, cached=cached_run, is_judged=True, known_pause=good.longest_pause)
        run = replace(run, curves=program.named_as_in(good.curves, run.curves))
        finding = outcome(program, run, good)
        if finding.verdict == "diverges" and sides.good:
            good = with_seed_spread(good, sides.good, listener, cached=cached_baseline)
            finding = outcome(program, run, good)
    except Unsupported as why:
        return replace(
            asked, finding=f"Nothing was judged: {str(why).rstrip('.')}.", good_side_output=why.details
        )
    judged = replace(asked, verdict=finding.verdict, finding=finding.text, first_step=finding.first_step)
    judged = replace(judged, recording=run, good_side=good, origin=origin)
    return replace(judged, scope=scope(program, judged, sides.where))


def plan_sides(
    spec: Spec, against: Mapping[str, Any], listener: Listener, *, has_saved: bool = False
) -> Sides:
    """Raises Unsupported where the run's own side cannot be trained."""
    if "mxnet" in against and "gluonnlp" not in against:
        spec = with_shared_gluonnlp(spec, [spec.mxnet, against["mxnet"]])
    run, good = make_plan(spec), None
    if against:
        good = make_plan(spec.changed(against), run.program)
    elif not (has_saved or (good := run.reference())):
        raise KitError(
            "A script has no stored baseline. Say what to compare it with: --against mxnet=VERSION, "
            "or --baseline FILE from `repro-kit baseline`."
        )
    _require_support(run)
    shares_device = "device" not in against
    device, where = settle_device([run, good] if good and shares_device else [run], listener)
    if good and against:
        good = good.changed({"device": device if shares_device else settle_device([good], listener)[0]})
    return Sides(_require_support(run.changed({"device": device})), good, where)


def save_baseline(spec: Spec, out: Path, listener: Listener) -> Baseline:
    """The spec's own run as a baseline that needs nothing else to be judged against."""
    require_linux()
    if out.exists():
        try:
            load_baseline(out)
        except KitError:
            raise KitError(
                f"{out} exists and is not a baseline, so it is left alone. Give another name."
            ) from None
    plan = _require_support(make_plan(spec))
    plan = plan.changed({"device": settle_device([plan], listener)[0]})
    made = make_baseline(plan, listener, cached=True)
    if not made.bands:
        raise KitError("The script printed no loss. Print a line a step, like `step 3 loss=0.4567891`.")
    made = with_seed_spread(made, plan, listener, cached=True)
    made.save(out)
    return made


def get_ready(spec: Spec) -> None:
    """Start the worker that `spec` is likely to need, without downloading or probing anything."""
    if not (plan := make_plan(spec)).refusal:
        start_ahead(plan.changed({"device": likely_device(plan)}))


def _require_support(plan: Plan) -> Plan:
    if why := plan.refusal:
        raise Unsupported(f"{why} (this is {plan.spec.stack_name})" if why.needs_mxnet else why.reason)
    return plan


def _with_maths_of(saved: Baseline, spec: Spec) -> Spec:
    """What the user left open is taken from the baseline. What they set otherwise is an error."""
    if program_of(saved.spec).kind != program_of(spec).kind:
        raise KitError(f"That baseline is of {saved.spec.workload}, not of {spec.workload}.")
    theirs, ours = saved.spec.maths(), spec.maths()
    # Data and weights may have moved, so they are compared by content once they are read.
    unlike = [name for name in ours if name not in ("dataset", "weights") and ours[name] != theirs.get(name)]
    if unlike:
        differences = ", ".join(
            f"{name} is {theirs.get(name)!r} there and {ours[name]!r} here" for name in unlike
        )
        raise KitError(
            f"That baseline has other maths: {differences}. Leave that out, or make another baseline."
        )
    return spec.changed(theirs | ours)


def _mention_ignored_variables(spec: Spec, listener: Listener) -> None:
    if ignored := sorted(n for n in os.environ if n.startswith("MXNET_") and n not in (spec.env or ())):
        listener.note(
            f"Not passed on from your environment: {', '.join(ignored)}. Use --env NAME=VALUE to set one."
        )
