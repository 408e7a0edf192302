"""For a baseline of format 1 alone: whether other random numbers would explain a gap in the curves.

A later baseline holds a deterministic run to settle that. This one holds its first data orders, and how far
other seeds moved it.
"""

from collections.abc import Iterator, Sequence

from repro_kit.compare import differences as found
from repro_kit.compare import tolerance
from repro_kit.compare.align import Alignment
from repro_kit.compare.aspects.curves import curve_difference

_SHUFFLES_KEPT = 3


def differences(sides: Alignment) -> Iterator[found.Difference]:
    run, baseline, kept = sides.run, sides.baseline, sides.baseline.from_format_1
    if not (kept and kept.seed_spread):
        return
    gap = curve_difference(sides.curves)
    if not isinstance(gap, found.CurveDiverges | found.BlowsUpLater | found.CurveDrifts):
        return
    shuffles = tuple(shuffle.checksum for shuffle in run.trace.shuffles[:_SHUFFLES_KEPT])
    is_another_build = run.stack.get("identity") != baseline.stack.get("identity")
    spread = kept.seed_spread.get(str(sides.curves.main))
    if shuffles != kept.shuffles:
        yield found.Format1OtherDataOrder()
        return
    if not (is_another_build and spread and isinstance(gap, found.CurveDiverges)):
        return
    if _is_within(spread, sides, gap.first.step):
        yield found.Format1WithinSeedSpread(max(spread))


def _is_within(spread: Sequence[float], sides: Alignment, first_step: float) -> bool:
    main = str(sides.curves.main)
    at = dict(zip(sides.baseline.curves[main].x, spread, strict=True))
    points = sides.curves.by_metric[main]
    if not any(at[point.step] > point.tolerance for point in points):
        return False  # the curve does not depend on MXNet's random numbers
    before = (point for point in points if point.step < first_step)
    if any(at[point.step] > tolerance.MATCHING * point.tolerance for point in before):
        return False  # it agreed where another stream would not have, so the stream is shared
    is_short = len(points) < tolerance.FEW_STEPS
    spreads = tolerance.SEED_SPREADS_IN_FEW_STEPS if is_short else tolerance.SEED_SPREADS
    return all(point.gap <= spreads * max(spread) for point in points)
