"""What one log shows by itself: where it jumps or stalls."""

from statistics import median

from repro_kit.log_comparison import thresholds
from repro_kit.log_comparison.findings import Course, Jump, PrintedValue, Stall
from repro_kit.log_comparison.shapes import Shape
from repro_kit.logs.model import LogRun, Series
from repro_kit.logs.names import metric_kind
from repro_kit.logs.tracks import is_behind


def symptom_or_course(run: LogRun, curves: list[Series]) -> Jump | Stall | Course | None:
    """`curves` has the most telling first. An evaluation worsens by overfitting, so it counts only alone."""
    shapes = [Shape(series) for series in curves if series.judged and metric_kind(series.metric) != "other"]
    shapes = [shape for shape in shapes if len(shape.y) > 1]
    watched = [shape for shape in shapes if shape.series.split == "train"] or shapes
    if not watched:
        return None
    if symptom := _jump(run, watched, shapes) or _stall(run, watched, shapes):
        return symptom
    main = watched[0]
    levels_off = 0 if main.is_flat() else main.plateau()
    return Course(main.series, levels_off)


def _jump(run: LogRun, watched: list[Shape], shapes: list[Shape]) -> Jump | None:
    for shape in watched:
        found = shape.jump(thresholds.FEWEST_BEFORE_JUMP) or _early_jump(shape, watched)
        if found is None:
            continue
        before, after = (PrintedValue(run, shape.series, at) for at in found)
        if not _learning_goes_on(after, shapes):
            return Jump(before, after)
    return None


def _early_jump(shape: Shape, shapes: list[Shape]) -> tuple[int, int] | None:
    """A first value or two may be a fluke, so a loss and a score must both jump from them."""
    found = shape.jump(1)
    others = (other for other in shapes if other.is_score != shape.is_score)
    return found if found and any(other.jump(1) == found for other in others) else None


def _learning_goes_on(value: PrintedValue, shapes: list[Shape]) -> bool:
    """Another curve gets clearly better than it was before. One part of a loss may give way, as in a GAN."""
    for shape in shapes:
        if shape.series is not value.series and shape.learns(since=_last_before(shape.series, value)):
            return True
    return False


def _last_before(series: Series, value: PrintedValue) -> int:
    if "line" in (series.axis, value.series.axis):  # only the order of the values is known
        return max(0, value.index * len(series.y) // len(value.series.y) - 1)
    position = value.series.positions[value.index]
    return max(0, sum(is_behind(each, position) for each in series.positions) - 1)


def _stall(run: LogRun, watched: list[Shape], shapes: list[Shape]) -> Stall | None:
    for shape in watched:
        if (at := shape.freeze()) is not None:
            frozen = PrintedValue(run, shape.series, at)
            if not _learning_goes_on(frozen, shapes):
                return Stall(frozen)
    main = watched[0]
    is_stuck = main.is_flat() and _shows_the_start(main.series) and not any(map(_may_have_converged, watched))
    if is_stuck and not any(shape.learns() for shape in shapes):
        return Stall(PrintedValue(run, main.series, 0))
    return None


def _shows_the_start(series: Series) -> bool:
    """Any healthy run looks flat in a short piece from its middle, and many do while their rate warms up."""
    (first_epoch, first_step), (last_epoch, _) = series.positions[0], series.positions[-1]
    is_first_print = first_step is None or first_step <= 2 * (series.x[1] - series.x[0])
    if first_epoch is None or last_epoch is None:
        return is_first_print
    return is_first_print and first_epoch <= 1 and last_epoch - first_epoch >= thresholds.FEWEST_FLAT_EPOCHS


def _may_have_converged(shape: Shape) -> bool:
    """A run that starts from trained weights is flat too, but at a good level."""
    level = median(shape.y)
    if shape.is_score:
        return level > thresholds.POOR_SCORE * shape.full_scale
    return level < thresholds.POOR_LOSS
