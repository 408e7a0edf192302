"""Finding a stored baseline, or making one from a run and its nudged reruns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit import paths
from repro_kit.compare.band import NUDGE, measure_bands, widest_gaps
from repro_kit.compare.baseline import Baseline, load_baseline
from repro_kit.errors import Unsupported
from repro_kit.events import Listener
from repro_kit.experiment.resolve import reference_spec, refusal
from repro_kit.runs.record import Run, Variation
from repro_kit.runs.script_files import SCRIPT
from repro_kit.runs.train import train
from repro_kit.spec import Spec
from repro_kit.stacks.machine import cores
from repro_kit.workloads.prepared import prepare

NUDGED_RERUNS = 3
OTHER_SEEDS = 4


def stored_path(spec: Spec) -> Path:
    return paths.data_dir() / "baselines" / f"{spec.workload}.{spec.dataset}.{spec.optimizer}.json"


def find_stored(spec: Spec, listener: Listener) -> Baseline | None:
    """By the maths and by what is in the inputs, so the same data or weights under another name count."""
    by_content = {"dataset": None, "weights": None}
    arrays = prepare(spec, listener).hashes["arrays"]
    for path in stored_path(spec).parent.glob(f"{spec.workload}.*.{spec.optimizer}.json"):
        stored = load_baseline(path)
        if (
            stored.inputs["arrays"] == arrays
            and stored.spec.maths() | by_content == spec.maths() | by_content
        ):
            return stored
    return None


def reference_baseline(spec: Spec, listener: Listener, *, cached: bool) -> tuple[Baseline, str]:
    """The baseline that a built-in workload's maths choose, and the words for where it came from."""
    reference = reference_spec(spec)
    baseline, origin = find_stored(spec, listener), "the stored baseline"
    if baseline is None:
        origin = f"a baseline made here on the reference stack ({reference.stack_name})"
        listener.note(f"No stored baseline has these settings, so the kit uses {origin}, and caches it.")
        baseline = make_baseline(reference, listener, cached=cached, dtype=str(spec.dtype))
    if spec.device == "gpu":
        on_card = make_baseline(replace(reference, device="gpu", dtype=spec.dtype), listener, cached=cached)
        wider = {n: tuple(map(max, band, on_card.bands.get(n, band))) for n, band in baseline.bands.items()}
        baseline, origin = (
            replace(baseline, bands=wider),
            f"{origin}, with a tolerance from reruns on this card",
        )
    return baseline, origin


def make_baseline(spec: Spec, listener: Listener, *, cached: bool, dtype: Any = None) -> Baseline:
    """From a resolved spec. `dtype` is the precision that the band is for, if not the spec's own."""
    if reason := refusal(spec):
        raise Unsupported(f"the good side cannot run: {reason}")
    dtype = dtype or spec.dtype or "float32"
    good = _finished(train(spec, listener, cached=cached))
    nudges = [Variation(NUDGE[dtype], seed) for seed in range(1, NUDGED_RERUNS + 1)]
    reruns = _rerun(spec, nudges, listener, cached=cached)
    return Baseline(
        spec,
        good.stack,
        good.inputs,
        good.curves,
        measure_bands(good.curves, [rerun.curves for rerun in reruns], dtype, may_be_random=spec.is_script),
        dtype,
        noise_measured=not spec.is_script or all(rerun.readback.get("nudged") for rerun in reruns),
        longest_pause=max(run.longest_pause for run in (good, *reruns)),
        shuffles=tuple(good.readback.get("shuffles", ())),
    )


def with_seed_spread(baseline: Baseline, listener: Listener) -> Baseline:
    """Adds how far other seeds of MXNet's own random stream move the curve."""
    if baseline.seed_spread or not (baseline.spec.is_script or baseline.spec.dropout):
        return baseline
    seeds = [Variation(seed_offset=1000 * number) for number in range(1, OTHER_SEEDS + 1)]
    reruns = _rerun(baseline.spec, seeds[:1], listener, cached=True)
    if reruns[0].curves != baseline.curves:
        reruns += _rerun(baseline.spec, seeds[1:], listener, cached=True)
    return replace(baseline, seed_spread=widest_gaps(baseline.curves, [rerun.curves for rerun in reruns]))


def differing_inputs(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    if "arrays" in ours or "arrays" in theirs:
        return [] if ours.get("arrays") == theirs.get("arrays") else ["the batches or the starting weights"]
    return ["the script" if n == SCRIPT else n for n in ours if n in theirs and ours[n] != theirs[n]]


def _rerun(spec: Spec, variations: Sequence[Variation], listener: Listener, *, cached: bool) -> list[Run]:
    # Copies of a script could overwrite each other's files, and runs on a card would share its memory.
    at_once = 1 if spec.is_script or spec.device == "gpu" else max(1, cores() // (spec.threads or 1))
    with ThreadPoolExecutor(at_once) as pool:
        try:
            return list(
                pool.map(lambda each: _finished(train(spec, listener, each, cached=cached)), variations)
            )
        except KeyboardInterrupt:
            listener.stop()
            raise


def _finished(run: Run) -> Run:
    if run.status != "finished":
        raise Unsupported(f"the good side ({run.spec.stack_name}) did not finish: {run.problem}")
    return run
