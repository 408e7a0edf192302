"""Finding a stored baseline, or making one from a run and its nudged reruns."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit import paths
from repro_kit.compare.band import NUDGE, measure_bands, widest_gaps
from repro_kit.compare.baseline import Baseline, load_baseline
from repro_kit.errors import Unsupported
from repro_kit.events import Listener
from repro_kit.experiment.result import Origin
from repro_kit.plan import Plan
from repro_kit.runs.recording import Recording, Variation
from repro_kit.runs.train import train
from repro_kit.spec import Spec
from repro_kit.stacks.machine import cores

NUDGED_RERUNS = 3
OTHER_SEEDS = 4


def stored_path(spec: Spec) -> Path:
    return paths.data_dir() / "baselines" / f"{spec.workload}.{spec.dataset}.{spec.optimizer}.json"


def find_stored(plan: Plan, listener: Listener) -> Baseline | None:
    """By the maths and by what is in the inputs, so the same data or weights under another name count."""
    by_content = {"dataset": None, "weights": None}
    spec, arrays = plan.spec, plan.program.inputs(plan.spec, listener)["arrays"]
    for path in stored_path(spec).parent.glob(f"{spec.workload}.*.{spec.optimizer}.json"):
        stored = load_baseline(path)
        has_these_maths = stored.spec.maths() | by_content == spec.maths() | by_content
        if has_these_maths and stored.inputs["arrays"] == arrays:
            return stored
    return None


def reference_baseline(
    plan: Plan, reference: Plan, listener: Listener, *, cached: bool
) -> tuple[Baseline, Origin]:
    """The baseline that the plan's maths choose. `reference` is what would make it."""
    baseline, origin, dtype = find_stored(plan, listener), Origin("stored"), plan.spec.dtype
    if baseline is None:
        origin = Origin("made", reference.spec.stack_name)
        listener.note(f"No stored baseline has these settings, so the kit uses {origin}, and caches it.")
        baseline = make_baseline(reference, listener, cached=cached, dtype=dtype)
    if plan.spec.device != "gpu":
        return baseline, origin
    on_card = make_baseline(reference.changed({"device": "gpu", "dtype": dtype}), listener, cached=cached)
    wider = {n: tuple(map(max, band, on_card.bands.get(n, band))) for n, band in baseline.bands.items()}
    return replace(baseline, bands=wider), replace(origin, widened_on_card=True)


def make_baseline(plan: Plan, listener: Listener, *, cached: bool, dtype: Any = None) -> Baseline:
    """`dtype` is the precision that the band is for, if not the plan's own."""
    if refusal := plan.refusal:
        raise Unsupported(f"the good side cannot run: {refusal}")
    dtype = dtype or plan.spec.dtype or "float32"
    good = _finished(train(plan, listener, cached=cached))
    nudges = [Variation(NUDGE[dtype], seed) for seed in range(1, NUDGED_RERUNS + 1)]
    reruns = _rerun(plan, nudges, listener, cached=cached)
    moved = [rerun.curves for rerun in reruns]
    return Baseline(
        plan.spec,
        good.stack,
        good.inputs,
        good.curves,
        measure_bands(good.curves, moved, dtype, may_be_random=plan.program.may_be_random),
        dtype,
        noise_measured=all(rerun.readback.get("nudged") for rerun in reruns),
        longest_pause=max(run.longest_pause for run in (good, *reruns)),
        shuffles=tuple(good.readback.get("shuffles", ())),
    )


def with_seed_spread(baseline: Baseline, plan: Plan, listener: Listener, *, cached: bool) -> Baseline:
    """Adds how far other seeds of MXNet's own random stream move the curve. `plan` is the baseline's."""
    if baseline.seed_spread or not plan.program.depends_on_seeds(plan.spec):
        return baseline
    seeds = [Variation(seed_offset=1000 * number) for number in range(1, OTHER_SEEDS + 1)]
    reruns = _rerun(plan, seeds[:1], listener, cached=cached)
    if reruns[0].curves != baseline.curves:
        reruns += _rerun(plan, seeds[1:], listener, cached=cached)
    return replace(baseline, seed_spread=widest_gaps(baseline.curves, [rerun.curves for rerun in reruns]))


def _rerun(
    plan: Plan, variations: Sequence[Variation], listener: Listener, *, cached: bool
) -> list[Recording]:
    with ThreadPoolExecutor(1 if plan.runs_alone else max(1, cores() // (plan.spec.threads or 1))) as pool:
        try:
            return list(
                pool.map(lambda each: _finished(train(plan, listener, each, cached=cached)), variations)
            )
        except KeyboardInterrupt:
            listener.stop()
            raise


def _finished(run: Recording) -> Recording:
    if run.status != "finished":
        raise Unsupported(
            f"the good side ({run.spec.stack_name}) did not finish: {run.problem}", details=run.details
        )
    return run
