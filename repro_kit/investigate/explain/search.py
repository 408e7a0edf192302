"""explain: the operator at fault, the side that is wrong, a few lines that show it, and a way round."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit.errors import KitError, Unsupported
from repro_kit.events import Listener
from repro_kit.experiment.device import settle_device
from repro_kit.experiment.result import Result
from repro_kit.experiment.sides import plan_sides
from repro_kit.investigate.comparison import (
    FAILING,
    PASSING,
    Against,
    Comparison,
    SavedBaseline,
    on_this_machine,
)
from repro_kit.investigate.explain.causes.diagnosis import Cause, diagnose_one_stack, diagnose_two_sides
from repro_kit.investigate.explain.leads import with_leads, workaround_search
from repro_kit.investigate.explain.reproducer import REPRODUCER_FILE, write_reproducer
from repro_kit.investigate.explain.result import Explanation
from repro_kit.investigate.explain.session import Session, in_own_modes, open_session
from repro_kit.investigate.explain.tape import taped_like
from repro_kit.investigate.explain.wording import explanation_of
from repro_kit.investigate.interface import FollowUp, on_the_same_run
from repro_kit.outputs import Output
from repro_kit.plan import Plan, make_plan
from repro_kit.programs import program_of
from repro_kit.spec import Spec, as_spec
from repro_kit.stacks.clone import Clone
from repro_kit.stacks.machine import require_linux


def explain(
    workload: str | Spec,
    *,
    against: Against = None,
    baseline: SavedBaseline = None,
    out: str | os.PathLike[str] | None = None,
    repo: str | os.PathLike[str] | None = None,
    listener: Listener | None = None,
    **settings: Any,
) -> Explanation:
    """Cut a failure down to its operators, say which side is wrong, and find a way round.

    A script with no good side is checked on its one stack. The reproducer is also written to `out`.
    `repo` is a clone of MXNet or GluonNLP, in which to look for suspects.
    """
    require_linux()
    spec, comparison = as_spec(workload, settings), Comparison.read(against, baseline)
    listener = listener or Listener()
    target, clone = (
        None if out is None else _output(out, spec),
        None if repo is None else Clone.at(Path(repo)),
    )
    asked = Result(spec, "cannot-tell", "", against=comparison.against, baseline_file=_file_of(comparison))
    try:
        found = _explain(spec, comparison, clone, listener)
    except Unsupported as why:
        found = Explanation(f"Nothing could be explained: {str(why).rstrip('.')}.", "")
    if target and found.reproducer:
        target.write(found.reproducer)
        found = replace(found, summary=f"{found.summary} The reproducer is in {out}.")
    return replace(found, command=asked.command_for("explain"))


def follow_up(result: Result) -> FollowUp:
    return on_the_same_run("explain", result)


def _file_of(comparison: Comparison) -> str | None:
    return comparison.baseline if isinstance(comparison.baseline, str) else None


def _output(out: str | os.PathLike[str], spec: Spec) -> Output:
    if Path(out).suffix != ".py":
        raise KitError(f"The reproducer is a Python file, so --out must end in .py, and {out} does not.")
    return Output.at(out, REPRODUCER_FILE, [spec.workload])


def _explain(spec: Spec, comparison: Comparison, clone: Clone | None, listener: Listener) -> Explanation:
    result = None
    if comparison.is_reference and not program_of(spec).has_reference:
        run, good = _alone(spec, listener), None
    elif comparison.baseline:
        result = comparison.judge(spec, listener)
        if not (result.recording and result.good_side):
            raise Unsupported(result.finding)
        run = make_plan(result.recording.spec)
        good = make_plan(on_this_machine(result.good_side.spec, run.spec), run.program)
    else:
        planned = plan_sides(spec, comparison.against, listener)
        run, good = (
            planned.run,
            planned.good and planned.good.changed({"device": planned.good.spec.device or "cpu"}),
        )
    if good and good.refusal:
        raise Unsupported(f"the good side cannot run: {good.refusal}")
    run.program.inputs(run.spec, listener)  # bad data is refused before anything is installed
    with open_session(run, good, listener) as session:  # its workers import MXNet while the run is judged
        if good and not result:
            listener.progress("search", "Judging the run")
            result = comparison.judge(replace(spec, device=run.spec.device), listener)
        cause, session = _cause(session, result)
        sides = session.sides
        reproducer = write_reproducer(cause.fault, sides, session.folder, listener) if cause.fault else None
        found = explanation_of(cause, reproducer, sides, result)
        if cause.is_clean or not (found.operators or (result and result.verdict in FAILING)):
            return found
        listener.found(found.to_dict())
        return with_leads(
            found, cause, workaround_search(session, found, reproducer, comparison, result), clone
        )


def _alone(spec: Spec, listener: Listener) -> Plan:
    plan = make_plan(spec)
    if plan.refusal:
        raise Unsupported(str(plan.refusal))
    return plan.changed({"device": settle_device([plan], listener)[0]})


def _cause(session: Session, result: Result | None) -> tuple[Cause, Session]:
    """With the session whose sides showed it."""
    sides, listener = session.sides, session.listener
    if not result or result.verdict in PASSING:
        return diagnose_one_stack(session.tapes(taped_like(result), ("run",)), sides, listener), session
    tapes = session.tapes(taped_like(result), ("run", "good"))
    own_modes = in_own_modes(sides)
    if not own_modes or sides["run"].replayer.launch != sides["good"].replayer.launch:
        cause = diagnose_two_sides(tapes, sides, listener)
        if not own_modes or cause.fault or (cause.divergence and not cause.divergence[0].own_input):
            return cause, session
    return diagnose_two_sides(tapes, own_modes, listener), replace(session, sides=own_modes)
