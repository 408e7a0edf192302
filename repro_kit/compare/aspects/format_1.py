"""For a baseline of format 1 alone: whether other random numbers would explain a gap in the curves.

A later baseline holds a deterministic run to settle that. This one holds its first data orders, and how far
other seeds moved it.
"""

from collections.abc import Iterator, Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.align import Alignment
from repro_kit.compare.aspects.curves import curve_difference

_SHUFFLES_KEPT = 3


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    run, baseline, kept = aligned.run, aligned.baseline, aligned.baseline.from_format_1
    if not (kept and kept.seed_spread):
        return
    gap = curve_difference(aligned.curves)
    if not isinstance(gap, diff.CurveDiverges | diff.BlowsUpLater | diff.CurveDrifts):
        return
    shuffles = tuple(shuffle.checksum for shuffle in run.trace.shuffles[:_SHUFFLES_KEPT])
    is_another_build = run.stack.get("identity") != baseline.stack.get("identity")
    spread = kept.seed_spread.get(str(aligned.curves.main))
    if shuffles != kept.shuffles:
        yield diff.Format1OtherDataOrder()
        return
    if not (is_another_build and spread and isinstance(gap, diff.CurveDiverges)):
        return
    if _is_within(spread, aligned, gap.first.step):
        yield diff.Format1WithinSeedSpread(max(spread))


def _is_within(spread: Sequence[float], aligned: Alignment, first_step: float) -> bool:
    main = str(aligned.curves.main)
    at = dict(zip(aligned.baseline.curves[main].x, spread, strict=True))
    points = aligned.curves.by_metric[main]
    if not any(at[point.step] > point.tolerance for point in points):
        return False  # the curve does not depend on MXNet's random numbers
    before = (point for point in points if point.step < first_step)
    if any(at[point.step] > tolerance.MATCHING * point.tolerance for point in before):
        return False  # it agreed where another stream would not have, so the stream is shared
    is_short = len(points) < tolerance.FEW_STEPS
    spreads = tolerance.SEED_SPREADS_IN_FEW_STEPS if is_short else tolerance.SEED_SPREADS
    return all(point.gap <= spreads * max(spread) for point in points)
