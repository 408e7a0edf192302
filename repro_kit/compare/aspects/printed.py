"""What a training script prints. The kit has its updates to judge by, so this is at most a drift."""

from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.aspects.curves import curve_difference
from repro_kit.compare.tolerance import Level, size_of, training_distance
from repro_kit.compare.value_gaps import most_telling
from repro_kit.core.curves import Curve


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    if aligned.basis is not Basis.UPDATES or aligned.turns_chaotic:
        return
    how = curve_difference(aligned.printed)
    if isinstance(how, diff.CurveDiverges | diff.CurveDrifts | diff.BlowsUpLater):
        yield diff.PrintedLossDiffers(how, step=how.step)

    run, baseline = aligned.run, aligned.baseline
    shown = [name for name in baseline.curves if name in run.curves and name not in baseline.bands]
    lines = (gap for gap in aligned.values if gap.expected.is_printed)
    if names := [name for name in shown if _differ(run.curves[name], baseline.curves[name])]:
        yield diff.PrintedMetricsDiffer(tuple(names))
    elif line := most_telling(lines, Level.LARGE):
        yield diff.PrintedLineDiffers(line)


def _differ(run: Curve, good: Curve) -> bool:
    """For a metric that is only shown, such as an accuracy, and so has no band."""
    values = dict(zip(run.x, run.y, strict=True))
    for step, expected, digit in zip(good.x, good.y, good.last_digit, strict=False):
        allowed = tolerance.SHOWN_DIGITS * digit + tolerance.SHOWN_SHARE * size_of(expected)
        if step in values and training_distance(values[step], expected) > allowed:
            return True
    return False
