"""What a run's ending and curves add up to, and the limits of that verdict."""

from repro_kit.compare.baseline import Baseline
from repro_kit.compare.chance import spread_that_explains
from repro_kit.compare.verdict import Finding, judge, smallest_gap_seen
from repro_kit.curves import main_metric
from repro_kit.experiment.result import Result
from repro_kit.programs.interface import Program
from repro_kit.runs.recording import Recording
from repro_kit.spec import SETTINGS


def outcome(program: Program, run: Recording, baseline: Baseline) -> Finding:
    problem = run.problem.rstrip(".")
    if run.status == "refused":
        return Finding("cannot-tell", f"Nothing was judged: {problem}.")
    if run.status == "failed":
        return Finding("cannot-tell", f"The run failed before its first metric: {problem}.")
    other_seed = ["the seed"] if run.spec.seed != baseline.spec.seed else []
    if unlike := ", ".join(program.differing_inputs(run.inputs, baseline.inputs) or other_seed):
        why = f"The two runs differ in their inputs ({unlike}), so their curves are not compared."
        return Finding("cannot-tell", why)
    if run.status == "crashed":
        steps = run.curves[str(main_metric(run.curves))].x
        expected = baseline.curves.get(str(main_metric(run.curves)))
        following = next((step for step in (expected.x if expected else ()) if step > steps[-1]), steps[-1])
        text = f"The run ended after step {steps[-1]:g}, where the baseline went on: {problem}."
        return Finding("crashes", text, following)
    finding = judge(run.curves, baseline, program.on_noise)
    if run.status == "killed" or (run.status == "timed-out" and finding.verdict != "diverges"):
        return Finding("cannot-tell", f"The run did not finish: {problem}.")
    if finding.verdict in ("drifts", "diverges") and _shuffled_differently(run, baseline):
        return Finding(
            "cannot-tell",
            f"The curves differ from step {finding.first_step:g}, but the two builds shuffle the script's data into "
            "different orders. Pass shuffle=False, and shuffle with NumPy in the script.",
        )
    if finding.verdict == "diverges" and (
        spread := spread_that_explains(run.curves, baseline, finding.first_step or 0)
    ):
        return Finding(
            "cannot-tell",
            f"The curves differ from step {finding.first_step:g}, but other seeds move the good side about as much "
            f"({spread:.2g}). This may be a bug, or a build that draws other random numbers. "
            f"{program.on_chance} to tell which.",
        )
    return finding


def _shuffled_differently(run: Recording, baseline: Baseline) -> bool:
    return tuple(run.readback.get("shuffles", ())) != baseline.shuffles


def scope(program: Program, judged: Result, where: str) -> str:
    run, baseline, against, origin = judged.recording, judged.good_side, judged.against, judged.origin
    assert run and baseline
    spec, main = run.spec, main_metric(run.curves)
    what = program.describe(spec, len(run.curves[main].x) if main else 0)
    sentences = [f"Scope: {what}, with {spec.stack_name}, against {origin}. It ran {where}."]
    if judged.verdict in ("matches", "drifts", "diverges") and (smallest := smallest_gap_seen(baseline)):
        sentences.append(f"A gap over {smallest:.2g} at any step would have been seen.")
    if not baseline.noise_measured:
        sentences.append("Noise was not measured: the script updates its weights without MXNet's optimizers.")
    if against and judged.verdict == "matches" and run.curves == baseline.curves:
        sentences.append("Identical curves also fit a change that never reached the code this run uses.")
    if judged.verdict == "diverges" and (
        maths := [n for n in against if n in SETTINGS and SETTINGS[n].maths]
    ):
        sentences.append(f"A change of {', '.join(maths)} is meant to change the curve.")
    return " ".join(sentences)
