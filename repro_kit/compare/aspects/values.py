"""The arrays that a script reads, line by line. For a script with no optimizer, also the numbers that it prints."""

import math
from collections.abc import Iterator, Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.aspects import curves
from repro_kit.compare.tolerance import Level
from repro_kit.compare.value_gaps import ValueGap, most_telling, value_gaps
from repro_kit.record.baseline import Noise
from repro_kit.record.trace import Reading, Trace


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    arrays = [gap for gap in aligned.values if not gap.expected.is_printed]
    if aligned.basis is Basis.UPDATES:
        yield from _divergence(aligned, arrays)
        yield from _behind_the_chaos(aligned)
        if not (aligned.is_cut or aligned.turns_chaotic or any(gap.expected.has_nan for gap in arrays)):
            yield from (each for each in _other_paths(aligned) if isinstance(each, diff.NaNOnAnotherPath))
    elif aligned.basis is Basis.LOOP and (lost := _nan_on_both_sides(aligned)):
        yield from _divergence(aligned, [gap for gap in aligned.values if not gap.is_nonfinite])
        yield diff.BothDifferentiateNaN(lost)
    elif aligned.basis in (Basis.LOOP, Basis.SNIPPET):
        yield from _divergence(aligned, aligned.values)
        if noisy := most_telling(arrays, Level.NOISY):
            yield diff.NoisyValue(noisy)
        if not aligned.is_cut:
            yield from _other_paths(aligned)
        if small := most_telling(aligned.values, Level.SMALL):
            yield diff.OtherWords(small) if small.is_in_words and arrays else diff.ValueDrifts(small)


def _divergence(aligned: Alignment, gaps: Sequence[ValueGap]) -> Iterator[diff.ValueDiverges]:
    """Once training drifts or is too noisy, a prediction may flip for that reason alone. It cannot turn NaN."""
    if aligned.basis is not Basis.SNIPPET and _curves_are_unclear(aligned):
        gaps = [gap for gap in gaps if gap.is_nonfinite]
    if wrong := most_telling(gaps, Level.LARGE):
        yield diff.ValueDiverges(wrong)


def _behind_the_chaos(aligned: Alignment) -> Iterator[diff.NoisyValue]:
    """Chaotic reruns would excuse any value. They do not, if the two sides themselves never parted."""
    if not aligned.turns_chaotic and any(point.is_noisy for point in aligned.curves.losses):
        gaps = value_gaps(aligned.run.trace, aligned.baseline.trace, Noise({}), in_training=True)
        if wrong := most_telling((gap for gap in gaps if not gap.expected.is_printed), Level.LARGE):
            yield diff.NoisyValue(wrong)


def _curves_are_unclear(aligned: Alignment) -> bool:
    """In the steps that the values are from."""
    calm = aligned.curves.until(aligned.last_calm_step)
    if aligned.turns_chaotic:
        return not aligned.calm_updates or any(point.is_outside for point in calm.points)
    clear = diff.CurveDiverges | diff.BlowsUpLater
    return any(not isinstance(difference, clear) for difference in curves.differences(aligned))


def _nan_on_both_sides(aligned: Alignment) -> Reading | None:
    """The baseline's first loss that is NaN, if the run has one too."""
    ours, theirs = (
        next((value for value in side.trace.values if value.kind == "differentiated" and value.has_nan), None)
        for side in (aligned.run, aligned.baseline)
    )
    return ours and theirs


def _other_paths(aligned: Alignment) -> Iterator[diff.Difference]:
    """Lines that only one side reached."""
    run, good, noise = aligned.run.trace, aligned.baseline.trace, aligned.baseline.noise
    ours, theirs = _with_numbers(run), _with_numbers(good)
    # A line that the baseline's own reruns did not all reach has infinite noise.
    missing = [
        value for key, value in theirs.items() if key not in ours and noise.values.get(key) != math.inf
    ]
    extra = [value for key, value in ours.items() if key not in theirs]

    went_another_way = bool(missing) or _places(run) != _places(good)
    caught = [place for place in run.error_places if place not in good.error_places]
    if caught and went_another_way:
        yield diff.CaughtError(caught[0])
    if with_nan := next((value for value in extra if value.has_nan), None):
        yield diff.NaNOnAnotherPath(with_nan)
    if missing:
        yield diff.OneSidedValue(missing[0], is_the_baselines=True)
    elif extra:
        yield diff.OneSidedValue(extra[0], is_the_baselines=False)


def _with_numbers(trace: Trace) -> dict[str, Reading]:
    return {value.key: value for value in trace.values if not value.is_only_words and value.kind != "timed"}


def _places(trace: Trace) -> list[str]:
    return [value.place for value in trace.values if value.kind != "timed"]
