"""Whether the weights or the gradients had been growing before the first NaN."""

from collections.abc import Sequence
from typing import NamedTuple

from repro_kit.investigate.explain.findings import FirstNaN

_GROWN = 10  # times its first norm


class Series(NamedTuple):
    name: str
    updates: Sequence[int]
    norms: Sequence[float]

    @property
    def has_grown(self) -> bool:
        return len(self.norms) > 1 and self.norms[-1] >= _GROWN * self.norms[0]


def series_of(found: FirstNaN) -> list[Series]:
    """A norm of 0 says nothing of growth. The last gradients are left out, since they are the spoiled ones."""
    weights = {each.update: each.weights for each in found.sizes}
    gradients = {each.update: each.gradients for each in found.sizes if each.update != found.update}
    series = []
    for name, norms in (("weights", weights), ("gradients", gradients)):
        shown = {update: float(f"{norm:.3g}") for update, norm in norms.items() if 0 < norm < float("inf")}
        series.append(Series(name, list(shown), list(shown.values())))
    return series


def chart_data(found: FirstNaN) -> dict[str, Sequence[float]]:
    """Empty where nothing grew."""
    series = series_of(found)
    if not any(each.has_grown for each in series):
        return {}
    norms = {each.name: each.norms for each in series}
    return norms | {f"updates of {each.name}": each.updates for each in series}
