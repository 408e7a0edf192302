"""The arrays that a script reads, line by line. For a script with no optimizer, also the numbers that it prints."""

import math
from collections.abc import Iterator, Sequence

from repro_kit.compare import differences as found
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.aspects import curves
from repro_kit.compare.tolerance import Level
from repro_kit.compare.value_gaps import ValueGap, most_telling
from repro_kit.record.trace import Reading, Trace


def differences(sides: Alignment) -> Iterator[found.Difference]:
    arrays = [gap for gap in sides.values if not gap.expected.is_printed]
    if sides.basis is Basis.UPDATES and not sides.is_chaotic_from_the_start:
        yield from _divergence(sides, arrays)
    elif sides.basis in (Basis.LOOP, Basis.SNIPPET):
        yield from _divergence(sides, sides.values)
        if noisy := most_telling(arrays, Level.NOISY):
            yield found.NoisyValue(noisy)
        if not sides.is_cut:
            yield from _other_paths(sides)
        if small := most_telling(sides.values, Level.SMALL):
            yield found.OtherWords(small) if small.is_in_words and arrays else found.ValueDrifts(small)


def _divergence(sides: Alignment, gaps: Sequence[ValueGap]) -> Iterator[found.ValueDiverges]:
    """Once training drifts or is too noisy, a prediction may flip for that reason alone. It cannot turn NaN."""
    if sides.basis is not Basis.SNIPPET and _curves_are_unclear(sides):
        gaps = [gap for gap in gaps if gap.is_nonfinite]
    if wrong := most_telling(gaps, Level.LARGE):
        yield found.ValueDiverges(wrong)


def _curves_are_unclear(sides: Alignment) -> bool:
    clear = found.CurveDiverges | found.BlowsUpLater
    return any(not isinstance(difference, clear) for difference in curves.differences(sides))


def _other_paths(sides: Alignment) -> Iterator[found.Difference]:
    """Lines that only one side reached."""
    run, good, noise = sides.run.trace, sides.baseline.trace, sides.baseline.noise
    ours, theirs = _with_numbers(run), _with_numbers(good)
    # A line that the baseline's own reruns did not all reach has infinite noise.
    missing = [
        value for key, value in theirs.items() if key not in ours and noise.values.get(key) != math.inf
    ]
    extra = [value for key, value in ours.items() if key not in theirs]

    went_another_way = bool(missing) or _places(run) != _places(good)
    caught = [place for place in run.error_places if place not in good.error_places]
    if caught and went_another_way:
        yield found.CaughtError(caught[0])
    if with_nan := next((value for value in extra if value.has_nan), None):
        yield found.NewNaN(with_nan)
    if missing:
        yield found.OneSidedValue(missing[0], is_the_baselines=True)
    elif extra:
        yield found.OneSidedValue(extra[0], is_the_baselines=False)


def _with_numbers(trace: Trace) -> dict[str, Reading]:
    return {value.key: value for value in trace.values if not value.is_only_words}


def _places(trace: Trace) -> list[str]:
    return [value.place for value in trace.values]
