"""Sentences on curves. They serve both for those that decide and for a script's printed loss."""

import math

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment
from repro_kit.compare.curve_gaps import Overlay, Point
from repro_kit.compare.wording.sides import Sides, sides_of
from repro_kit.core.curves import unit_of

_SPOKEN = {
    "grad_norm": "gradient norm",
    "update_norm": "update norm",
    "eval_loss": "evaluation loss",
    "dev_loss": "dev loss",
}


def spoken(metric: str) -> str:
    return _SPOKEN.get(metric, metric)


def as_judged(point: Point) -> str:
    return f"logarithm of {spoken(point.metric)}" if point.role == "perplexity" else spoken(point.metric)


def curves_agree(curves: Overlay) -> str:
    widest = curves.widest(str(curves.main))
    name = as_judged(widest)
    if widest.gap == 0:
        return f"The {name} is identical to the baseline's, to the last digit, at every step."
    return f"The {name} is within the tolerance at every step; the widest gap is {widest.gap:.2g}."


def curves_differ(
    how: diff.CurveDiverges | diff.CurveDrifts | diff.BlowsUpLater, curves: Overlay, aligned: Alignment
) -> str:
    sides = sides_of(aligned)
    if isinstance(how, diff.BlowsUpLater):
        good = curves.expected[how.metric]
        went_on = f"The run goes on after the baseline's last {unit_of(good, aligned.baseline.curves)}, {good.x[-1]:g}"
        return f"{went_on}, and its {spoken(how.metric)} is {how.value} at {how.step:g}."
    if isinstance(how, diff.CurveDrifts):
        size = f"The gap stays small, at most {how.widest.gap:.2g}, which does not prove it harmless."
        return f"{_departure(how.first, sides)} {size}"
    main = curves.by_metric[str(curves.main)]
    blown_up = next((p for p in main if math.isfinite(p.expected) and not math.isfinite(p.value)), None)
    sentences = [_departure(how.first, sides)]
    if blown_up and blown_up is not how.first:
        sentences.append(f"The {spoken(blown_up.metric)} is {blown_up.value} at {at(blown_up)}.")
    elif not how.first.diverges and math.isfinite(how.diverging.gap):  # the first gap alone would be a drift
        diverging = how.diverging
        sentences.append(f"At {at(diverging)} the {spoken(diverging.metric)} is off by {diverging.gap:.2g}.")
    if main and not aligned.is_in_lockstep:  # where the run ends on the baseline's weights
        sentences.append(_end(main[-1]))
    return " ".join(sentences)


def at(point: Point) -> str:
    return f"{point.unit} {point.step:g}"


def both_values(point: Point, sides: Sides) -> str:
    """With enough digits to show the gap."""
    numbers = point.value, point.expected
    is_a_size = 0 < point.gap < math.inf and max(map(abs, numbers)) > point.gap
    digits = 2 + math.ceil(math.log10(max(map(abs, numbers)) / point.gap)) if is_a_size else 0
    return sides.both(*(f"{number:.{max(4, digits)}g}" for number in numbers))


def _departure(first: Point, sides: Sides) -> str:
    opening = f"The {as_judged(first)} differs from the baseline from {at(first)}"
    values = f"at that {first.unit} it is {both_values(first, sides)}"
    if math.isinf(first.gap):
        return f"{opening}: {values}."
    return f"{opening}: {values}, where the tolerance is {first.tolerance:.2g}."


def _end(last: Point) -> str:
    if math.isnan(last.value) != math.isnan(last.expected):
        how = f"as {last.value:.6g}"
    elif not last.is_outside:
        how = "level with the baseline"
    else:
        how = "lower" if last.value < last.expected else "higher"
    by = f", by {last.gap:.2g}" if last.is_outside and math.isfinite(last.gap) else ""
    return f"The {spoken(last.metric)} ends {how}{by}."
