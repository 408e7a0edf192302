"""Rewrite data/baselines on the reference stack: python -m tools.make_baselines [WORKLOAD ...]"""

import sys
from dataclasses import replace

from repro_kit.compare.aspects.curves import curve_difference
from repro_kit.compare.curve_gaps import overlay
from repro_kit.core.events import Listener
from repro_kit.core.spec import OPTIMIZERS, Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.experiment.baselines import BaselineRuns, stored_path
from repro_kit.runs.plan import make_plan


def stored_specs(workload: str) -> list[Spec]:
    """Every optimizer on the default data, and the default optimizer on some other data."""
    specs = [Spec(workload, optimizer=name) for name in OPTIMIZERS]
    specs += [Spec(workload, dataset=name) for name in WORKLOADS[workload].also_stored]
    return [reference.spec for spec in specs if (reference := make_plan(spec).reference())]


def main() -> None:
    for workload in sys.argv[1:] or WORKLOADS:
        for spec in stored_specs(workload):
            baseline = replace(
                BaselineRuns(Listener(), cached=False).baseline(make_plan(spec)), longest_pause=0.0
            )
            if flaw := curve_difference(overlay(baseline.curves, baseline, baseline.bands)):
                sys.exit(f"{spec!r} makes a poor baseline: {flaw}")
            baseline.save(stored_path(spec))
            loss = baseline.curves["loss"].y
            print(
                f"{stored_path(spec).name}: loss {loss[0]:.3f} to {loss[-1]:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
