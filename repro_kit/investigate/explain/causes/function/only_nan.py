"""The one thing that decides between two versions of a function: only one of them turns finite values into NaN."""

import math
from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.curve_gaps import Point, overlay
from repro_kit.experiment.result import Result
from repro_kit.investigate.explain.causes.function.findings import OnlyNaN
from repro_kit.investigate.explain.session import Tapes
from repro_kit.investigate.explain.tape_format import NONFINITE_NORM
from repro_kit.investigate.reading import parts_by_chaos


def only_nan(judged: Result, tapes: Tapes) -> OnlyNaN | None:
    """None where the sides first part by a finite gap, after which either may blow up by itself.

    None too where the finite side was given a NaN, since to hide one is no better than to pass it on.
    """
    firsts = list(_first_departures(judged))
    if parts_by_chaos(judged) or not firsts or None in firsts or not (found := firsts[0]):
        return None
    finite = tapes.get("good" if found.side == "run" else "run")
    if not finite or any(NONFINITE_NORM in each.entry.inputs for each in finite.passes):
        return None
    return found if all(each and each.side == found.side for each in firsts) else None


def _first_departures(judged: Result) -> Iterator[OnlyNaN | None]:
    """Of each axis of the curves, of the tensors and of the arrays that were read. None stands for a finite gap."""
    assert judged.recording and judged.good_side
    points = overlay(judged.recording.curves, judged.good_side, judged.good_side.bands).points
    outside = [point for point in points if point.is_outside]
    for split in dict.fromkeys(point.split for point in outside):
        on_this_axis = [point for point in outside if point.split == split]
        first_step = min(point.step for point in on_this_axis)
        yield from (_of_point(point) for point in on_this_axis if point.step == first_step)
    for each in judged.differences:
        match each:
            case diff.TensorDiverges(gap) if math.isfinite(gap.distance):
                yield None
            case diff.ValueDiverges(gap) if gap.found.has_nan == gap.expected.has_nan or not gap.is_nonfinite:
                yield None
            case diff.ValueDiverges(gap):
                yield OnlyNaN("run" if gap.found.has_nan else "good", f"value at {gap.expected.place}")


def _of_point(point: Point) -> OnlyNaN | None:
    if math.isnan(point.value) and math.isfinite(point.expected):
        return OnlyNaN("run", point.metric)
    if math.isnan(point.expected) and math.isfinite(point.value):
        return OnlyNaN("good", point.metric)
    return None
