"""How far each array that a script read, and each line that it printed, is from the baseline's."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

from repro_kit.compare import tolerance
from repro_kit.compare.tolerance import Level, distance, size_of
from repro_kit.record.baseline import Noise
from repro_kit.record.trace import Reading, Trace

# An array that the script read says most, and the value that it differentiated least.
_TELLING = {"read": 0, "predicted": 0, "printed": 1, "timed": 1, "differentiated": 2}


@dataclass(frozen=True)
class ValueGap:
    level: Level
    found: Reading
    expected: Reading
    at: int = 0  # the first element at this level, or one that is not finite
    is_nonfinite: bool = False  # NaN or infinite on one side only
    is_in_words: bool = False  # of a printed line, whose numbers then cannot be paired


def value_gaps(run: Trace, good: Trace, noise: Noise, *, in_training: bool) -> list[ValueGap]:
    """For the values that both sides have, in the baseline's order."""
    found = {value.key: value for value in run.values}
    # One flipped prediction moves an accuracy by a whole example, and a rerun may flip one at another step.
    widest: dict[tuple[str, str], float] = defaultdict(float)
    for value in good.values:
        widest[value.kind, value.place] = max(
            widest[value.kind, value.place], noise.values.get(value.key, 0.0)
        )
    gaps = []
    for value in (value for value in good.values if value.key in found):
        moves = widest[value.kind, value.place] if in_training else noise.values.get(value.key, 0.0)
        gaps.append(_gap(found[value.key], value, moves, in_training))
    return gaps


def value_distance(found: Reading, expected: Reading) -> float:
    if not _has_the_form(found, expected):
        return math.inf
    if expected.sketch:
        return math.dist(found.sketch, expected.sketch)
    return max(map(distance, found.numbers, expected.numbers), default=0.0)


def most_telling(gaps: Iterable[ValueGap], level: Level) -> ValueGap | None:
    at_that_level = (gap for gap in gaps if gap.level == level)
    return min(at_that_level, key=lambda gap: (gap.is_in_words, _TELLING[gap.expected.kind]), default=None)


def have_one_shape(found: Reading, expected: Reading) -> bool:
    is_one_number = math.prod(found.shape) == math.prod(expected.shape) == 1  # () in MXNet 2, and (1,) before
    return is_one_number or found.shape == expected.shape


def _has_the_form(found: Reading, expected: Reading) -> bool:
    if expected.is_printed:
        return found.dtype == expected.dtype and len(found.numbers) == len(expected.numbers)
    are_kept_alike = len(found.sketch) == len(expected.sketch)
    return have_one_shape(found, expected) and are_kept_alike and found.nonfinite == expected.nonfinite


def _gap(found: Reading, expected: Reading, noise: float, in_training: bool) -> ValueGap:
    if expected.is_condensed and found.shape == expected.shape:
        found = found.condensed()
    if expected.kind == "timed" and not all((*found.numbers, *expected.numbers)):
        return ValueGap(Level.SAME, found, expected)  # no faster clock moves a time that prints as 0
    changes_its_form = math.isinf(noise)  # from one rerun of the baseline to the next
    if found.words != expected.words:
        return ValueGap(Level.SAME if changes_its_form else Level.SMALL, found, expected, is_in_words=True)
    if not _has_the_form(found, expected):
        level = Level.NOISY if changes_its_form else Level.LARGE
        return ValueGap(level, found, expected, is_nonfinite=found.nonfinite != expected.nonfinite)
    if expected.checksummed:
        found = found.with_checksums(like=expected)
    if expected.sketch:
        levels = [_sketch_level(found, expected, noise, in_training)]
    else:
        levels = _element_levels(found, expected, noise, in_training)
    worst = max(levels, default=Level.SAME)
    if worst == Level.SAME:
        return ValueGap(Level.SAME if found.dtype == expected.dtype else Level.SMALL, found, expected)
    at_that_level = [at for at, level in enumerate(levels) if level == worst]
    for at in () if expected.sketch else at_that_level:
        if math.isinf(distance(found.numbers[at], expected.numbers[at])):
            return ValueGap(worst, found, expected, at, is_nonfinite=True)
    return ValueGap(worst, found, expected, at_that_level[0])


def _element_levels(found: Reading, expected: Reading, noise: float, in_training: bool) -> list[Level]:
    share = tolerance.DIVERGING_SHARE_IN_TRAINING if in_training else tolerance.DIVERGING_SHARE
    sizes = list(map(size_of, expected.numbers))
    # A sum that nearly cancels keeps the rounding of its terms, which its neighbours' size stands for.
    typical = median_low(sizes) if sizes and not expected.is_printed else 0.0
    levels = []
    for ours, theirs, own_size, digit in zip(
        found.numbers, expected.numbers, sizes, _last_digits(expected), strict=True
    ):
        gap, size = distance(ours, theirs), max(own_size, typical)
        if digit is None and ours.is_integer():
            levels.append(_whole_number_level(gap, noise))
        else:
            beyond_printing = max(0.0, gap - tolerance.PRINTED_DIGITS * (digit or 0.0))
            levels.append(_level(beyond_printing, size, noise, _rounding(expected), share * size))
    return levels


def _sketch_level(found: Reading, expected: Reading, noise: float, in_training: bool) -> Level:
    gap, norm = math.dist(found.sketch, expected.sketch), math.hypot(*expected.sketch)
    rounding = _rounding(expected)
    has_another_whole_number = gap > tolerance.HALF_A_UNIT + tolerance.DIVERGING * noise + rounding * norm
    if has_another_whole_number and not _holds_floats(expected):
        return Level.LARGE
    if in_training:
        least = tolerance.DIVERGING_SHARE_IN_TRAINING * max(norm, expected.largest)
    else:
        least = max(tolerance.DIVERGING_SHARE_OF_SKETCH * norm, tolerance.DIVERGING_SHARE * expected.largest)
    return _level(gap, norm, noise, rounding, least)


def _whole_number_level(gap: float, noise: float) -> Level:
    """A count or an index has no rounding."""
    if gap == 0:
        return Level.SAME
    return Level.LARGE if gap > tolerance.DIVERGING * noise else Level.NOISY


def _level(gap: float, size: float, noise: float, rounding: float, least_diverging: float) -> Level:
    """The usual rule, with two exceptions: a value that is too noisy to judge, and one that is tiny."""
    scale = max(tolerance.LEAST_SIZE, size)
    level = tolerance.limits(max(noise, rounding * scale), least_diverging).level(gap)
    if level == Level.LARGE:
        return level
    beyond_noise = tolerance.DIVERGING * noise
    if gap > tolerance.MATCHING * rounding * scale and beyond_noise > tolerance.TOO_NOISY_SHARE * scale:
        return Level.NOISY
    is_tiny = 0 < size < tolerance.DIVERGING * rounding
    if is_tiny and gap > max(tolerance.CHANGED_TINY_NUMBER * size, beyond_noise, tolerance.LEAST_TINY_GAP):
        is_steady = 0 < noise < tolerance.STEADY_SHARE * size
        return Level.LARGE if is_steady else Level.SMALL
    return level


def _holds_floats(array: Reading) -> bool:
    return array.dtype.startswith("float")


def _last_digits(value: Reading) -> tuple[float | None, ...]:
    """None stands for a whole number."""
    if value.is_printed:
        return value.last_digits
    return (0.0 if _holds_floats(value) else None,) * len(value.numbers)


def _rounding(value: Reading) -> float:
    is_half_precision = value.dtype == "float16" and not value.is_printed
    return tolerance.ROUNDING["float16" if is_half_precision else "float32"]
