"""A ratio with its interval. As for values, only the baseline's own repeats say what the noise is."""

import math
import statistics
from collections.abc import Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.record.cost import Cost


def margin(repeats: Sequence[float]) -> float:
    """Half the interval of a difference between two means, each of as many repeats with this spread."""
    from scipy.special import stdtrit  # Student's t

    count = len(repeats)
    quantile = float(stdtrit(count - 1, (1 + tolerance.CONFIDENCE) / 2))
    return quantile * statistics.stdev(repeats) * math.sqrt(2 / count)


def ratio_and_interval(ours: float, theirs: float, repeats: Sequence[float]) -> tuple[float, float, float]:
    ratio = ours / theirs
    spread = math.exp(max(tolerance.LEAST_MARGIN, margin([math.log(each) for each in repeats])))
    return ratio, ratio / spread, ratio * spread


def difference_of(cost: Cost) -> diff.Difference:
    if cost.low > tolerance.COSTLIER:
        return diff.CostsMore(cost)
    if cost.high <= tolerance.COSTLIER:
        return diff.CostsNoMore(cost)
    is_near_the_limit = cost.low > 1 and cost.high < tolerance.COSTLIER**2
    return diff.CostsALittleMore(cost) if is_near_the_limit else diff.CostUnclear(cost)
