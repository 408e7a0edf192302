"""A result's free runs, as a report and a panel store them since their format 3."""

from typing import Any

from repro_kit.experiment.result import FreeRuns
from repro_kit.io.storage import validated
from repro_kit.record import conversions
from repro_kit.record.baseline import Baseline
from repro_kit.record.formats.parts import Curve, Stored


class _FreeRuns(Stored):
    curves: dict[str, Curve]
    baseline: dict[str, Any]


def store_free_runs(free: FreeRuns | None) -> dict[str, Any] | None:
    if free is None:
        return None
    return _FreeRuns(conversions.store_curves(free.curves), free.good_side.to_dict()).to_json()


def load_free_runs(stored: dict[str, Any] | None) -> FreeRuns | None:
    """Raises ValueError or KitError where it is damaged."""
    if stored is None:
        return None
    free = validated(stored, _FreeRuns)
    return FreeRuns(
        conversions.load_curves(free.curves), Baseline.from_dict(free.baseline, "Its free-running baseline")
    )
