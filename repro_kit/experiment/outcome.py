"""What a run's ending and curves add up to, and the limits of that verdict."""

import math
import os
from dataclasses import replace

from repro_kit.compare.baseline import Baseline
from repro_kit.compare.scripts import judge_script
from repro_kit.compare.verdict import Finding, judge, smallest_gap_seen
from repro_kit.computed import MEASURED
from repro_kit.curves import main_metric, steps_in
from repro_kit.errors import Unsupported
from repro_kit.experiment.on_card import tensor_core_remarks, where_it_ran
from repro_kit.experiment.result import Result
from repro_kit.programs.interface import Program
from repro_kit.programs.script.failures import is_unsupported_by_an_operator
from repro_kit.runs.recording import Recording
from repro_kit.spec import SETTINGS
from repro_kit.stacks.catalog import version_number
from repro_kit.stacks.pins import moved_pins_of

OUTPUTS_SENTENCE = "The script wrote to copies of your folders."


def outcome(program: Program, run: Recording, baseline: Baseline) -> Finding:
    problem = run.problem.rstrip(".")
    if run.status == "refused":
        return Finding("cannot-tell", f"Nothing was judged: {problem}.")
    if run.status == "failed" and _has_lost_support(run, baseline):
        run = replace(run, status="crashed")
    has_steps = bool(steps_in(run.curves))
    if run.status == "failed" and not has_steps:
        return _could_not_run(run, baseline)
    other_seed = ["the seed"] if run.spec.seed != baseline.spec.seed else []
    if unlike := ", ".join(program.differing_inputs(run.inputs, baseline.inputs) or other_seed):
        why = f"The two runs differ in their inputs ({unlike}), so their curves are not compared."
        return Finding("cannot-tell", why)
    ends_alike = run.status == "crashed" and (
        run.failure == baseline.failure or _is_only_silent(run, baseline)
    )
    if run.status == "crashed" and not ends_alike:
        return _could_not_run(run, baseline) if _is_of_another_major(run, baseline) else _crash(run, baseline)
    if run.status == "killed" or (run.status == "timed-out" and not has_steps):
        return Finding("cannot-tell", f"The run did not finish: {problem}.")
    finding = _judge_what_it_made(program, run, baseline, is_whole=run.status == "finished" or ends_alike)
    if run.status == "failed" and finding.verdict != "diverges":
        return _could_not_run(run, baseline)
    if ends_alike:
        return finding.followed_by(f"Both sides end alike: {problem}.")
    if run.status == "timed-out" or (baseline.computed and baseline.computed.is_cut and not run.spec.steps):
        late = "The run" if run.status == "timed-out" else "The good side"
        lost = any(not math.isfinite(y) for c in run.curves.values() if c.role != "shown" for y in c.y)
        warning = " The run is not finite at a later step." * (lost and finding.verdict != "diverges")
        return finding.followed_by(
            f"{late} ran out of time, so this is on the steps that both made.{warning}"
        )
    return finding


def _judge_what_it_made(program: Program, run: Recording, baseline: Baseline, *, is_whole: bool) -> Finding:
    if run.computed and baseline.computed:
        computed = run.computed if is_whole else run.computed.until(run.computed.steps)
        return judge_script(run.curves, computed, baseline, program.on_noise)
    return judge(
        run.curves, baseline if is_whole else baseline.part(baseline.bands, run.curves), program.on_noise
    )


def _could_not_run(run: Recording, baseline: Baseline) -> Finding:
    problem = run.problem.rstrip(".")
    if run.computed is None:
        return Finding("cannot-tell", f"The run failed before its first metric: {problem}.")
    lacks = f"{run.spec.stack_name} seems to lack something that the script uses"
    return Finding("cannot-tell", f"{lacks}: {problem}. Try a release nearer to {baseline.spec.stack_name}.")


def _is_of_another_major(run: Recording, baseline: Baseline) -> bool:
    """MXNet 2 changed so much that no exception but the script's own assertion is a sign of a fault there."""
    majors = {str(side.stack.get("mxnet_version")).startswith("2") for side in (run, baseline)}
    is_exception = " at " in run.failure and not run.failure.startswith("AssertionError")
    return len(majors) > 1 and is_exception and not steps_in(run.curves)


def _has_lost_support(run: Recording, baseline: Baseline) -> bool:
    """An operator that turns down what an earlier release of it took has regressed."""
    ours, theirs = (version_number(str(side.stack.get("mxnet_version") or 0)) for side in (run, baseline))
    is_later = ours[:1] == theirs[:1] and ours >= theirs and run.spec.device == baseline.spec.device
    return run.computed is not None and is_later and is_unsupported_by_an_operator(run.problem)


def _is_only_silent(run: Recording, baseline: Baseline) -> bool:
    """A baseline of format 1 does not know how long its script was silent at the end."""
    is_format_1 = run.computed is not None and baseline.computed is None
    return is_format_1 and run.has_hung and steps_in(run.curves) >= steps_in(baseline.curves)


def _crash(run: Recording, baseline: Baseline) -> Finding:
    problem, main = run.problem.rstrip("."), str(main_metric(run.curves))
    is_snippet = baseline.computed and not baseline.computed.steps and steps_in(baseline.curves) < 3
    if is_snippet:
        return Finding("crashes", f"It fails here, and not on the good side: {problem}.")
    if not steps_in(run.curves):
        first = baseline.curves[str(main_metric(baseline.curves))].x[0] if steps_in(baseline.curves) else None
        return Finding("crashes", f"It fails here, and not on the good side: {problem}.", first)
    curve, expected = run.curves[main], baseline.curves.get(main)
    following = next((step for step in (expected.x if expected else ()) if step > curve.x[-1]), curve.x[-1])
    text = f"The run ended after {curve.unit} {curve.x[-1]:g}, where the baseline went on: {problem}."
    return Finding("crashes", text, following)


def beside_a_failed_good_side(good: Recording, run: Recording | None) -> Unsupported:
    if run and run.status == "refused":
        return Unsupported(run.problem)
    cause = f"the good side ({good.spec.stack_name}) did not finish: {good.problem.rstrip('.')}"
    way_out = ""
    if good.status == "killed":  # which is no fault of its stack
        return Unsupported(cause, details=good.details)
    if run and run.status == "finished":
        way_out = f"{run.spec.stack_name} does finish, so the two sides may be the wrong way round"
    elif run and run.failure and run.failure == good.failure:
        way_out = (
            f"{run.spec.stack_name} fails in the same way, so choose another good side, or mend the script"
        )
    if good.status != "refused" and good.computed and good.computed.steps > 1:
        way_out = f"{way_out}. " * bool(way_out) + "To judge the steps before that, give --steps"
    return Unsupported(cause, way_out, good.details)


def scope(program: Program, judged: Result, where: str) -> str:
    run, baseline, against, origin = judged.recording, judged.good_side, judged.against, judged.origin
    assert run and baseline and origin
    spec, what = run.spec, program.describe(run.spec, run.curves, run.computed)
    sentences = [f"Scope: {what}, with {spec.stack_name}, against {origin}."]
    sentences += filter(None, [f"It ran {where_it_ran(run, where)}.", origin.remark])
    sentences += map(str, moved_pins_of(run.stack, baseline.stack))
    measured = baseline.part(MEASURED)
    smallest = smallest_gap_seen(measured if measured.bands else baseline)
    if judged.verdict in ("matches", "drifts", "diverges") and smallest:
        sentences.append(f"A gap over {smallest:.2g} at any step would have been seen.")
    if not baseline.noise_measured and judged.verdict in ("drifts", "diverges") and baseline.bands:
        sentences.append("Noise was not measured, so the least tolerance was used.")
    if against and judged.verdict == "matches" and run.curves and run.curves == baseline.curves:
        sentences.append("Identical curves also fit a change that never reached the code this run uses.")
    if judged.verdict == "diverges" and (
        maths := [n for n in against if n in SETTINGS and SETTINGS[n].maths]
    ):
        sentences.append(f"A change of {', '.join(maths)} is meant to change the curve.")
    if spec.device == "gpu":
        sentences += tensor_core_remarks(run, baseline)
    return " ".join([*sentences, *program.remarks(spec, run.curves)])


def where_outputs_are(judged: Result) -> str:
    folders = {
        "the run": judged.recording.outputs if judged.recording else "",
        "the good side": judged.good_side_outputs,
    }
    kept = [f"What {side} wrote is in {folder}." for side, folder in folders.items() if os.path.isdir(folder)]
    return " ".join([OUTPUTS_SENTENCE, *kept]) if kept else ""
