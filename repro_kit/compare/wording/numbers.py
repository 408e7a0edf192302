"""Two sides' arrays, printed lines and tensors, as a clause that shows where they differ."""

import math
import operator
from collections.abc import Sequence
from itertools import takewhile

from repro_kit.compare.align import Alignment
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.compare.value_gaps import ValueGap, have_one_shape
from repro_kit.compare.wording.sides import Sides
from repro_kit.core.curves import unit_of
from repro_kit.core.text import clipped
from repro_kit.record.trace import Reading

_NUMBERS_SHOWN = 8
_CHARACTERS_SHOWN = 100


def tensor_differs(gap: TensorGap, aligned: Alignment) -> str:
    what = "gradient" if gap.phase == "backward" else "update"
    if math.isinf(gap.share):
        size = "is not finite"
    elif gap.share >= 10:
        size = f"is off by {gap.share:.2g} times its size"
    else:
        size = f"is off by {100 * gap.share:.{0 if gap.share >= 0.01 else 1}f}%"
    unit = unit_of(aligned.update_axis, aligned.baseline.curves)
    return f"the {what} of {gap.name} {size} at {unit} {aligned.step_of(gap.update):g}"


def place_and_values(gap: ValueGap, sides: Sides) -> str:
    """Such as `line 8: [0 0 1] on MXNet 1.0.0 against [0 0 3] on MXNet 1.9.1`."""
    found, expected = gap.found, gap.expected
    nth = f" (value {expected.nth} there)" if expected.nth > 1 else ""
    both = (
        sides.both(*_both_lines(gap)) if expected.is_printed else _both_arrays(found, expected, gap.at, sides)
    )
    return f"{expected.place}{nth}: {both}"


def _both_lines(gap: ValueGap) -> tuple[str, str]:
    ours, theirs = (" ".join(line.text.split()) for line in (gap.found, gap.expected))
    shared = sum(takewhile(bool, map(operator.eq, ours, theirs)))
    start = max(0, shared - _CHARACTERS_SHOWN // 2)

    def quoted(text: str) -> str:
        return f"“{'...' if start else ''}{clipped(text[start:], _CHARACTERS_SHOWN)}”"

    if theirs:
        return quoted(ours), quoted(theirs)
    # A saved baseline keeps no text.
    if gap.is_in_words or gap.found.dtype != gap.expected.dtype:
        return quoted(ours), "a line with other words"
    if gap.expected.checksummed:
        return quoted(ours), "a line with other numbers"
    numbers = gap.expected.numbers
    return (quoted(ours), f"a line with {_row(numbers[:_NUMBERS_SHOWN], len(numbers) > _NUMBERS_SHOWN)}")


def _both_arrays(found: Reading, expected: Reading, at: int, sides: Sides) -> str:
    if not have_one_shape(found, expected):
        return sides.both(f"the shape {found.shape}", str(expected.shape))
    if found.sketch or expected.sketch:
        return _both_large_arrays(found, expected, sides)
    if found.dtype != expected.dtype and _row(found.numbers, False) == _row(expected.numbers, False):
        return sides.both(found.dtype, expected.dtype)
    width = expected.shape[-1] if expected.shape else 1
    row, column = divmod(at, width)
    start = row * width + max(0, min(column - _NUMBERS_SHOWN // 2, width - _NUMBERS_SHOWN))
    row_end = (row + 1) * width
    end = min(start + _NUMBERS_SHOWN, row_end)
    shown = sides.both(*(_row(side.numbers[start:end], end < row_end) for side in (found, expected)))
    if len(expected.numbers) == end - start:
        return shown
    part = f"from element {start}" if end - start < width else f"in row {row}"
    return f"{shown}, {part} of an array of {_size(expected)}"


def _both_large_arrays(found: Reading, expected: Reading, sides: Sides) -> str:
    array = f"an array of {_size(expected)}"
    if found.nonfinite != expected.nonfinite:
        counts = sides.both(str(sum(found.nonfinite)), str(sum(expected.nonfinite)))
        return f"the NaNs and infinities in {array} number {counts}"
    if len(found.sketch) != len(expected.sketch):
        return f"{array} that one side read in training, and the other before it"
    share = math.dist(found.sketch, expected.sketch) / (math.hypot(*expected.sketch) or 1.0)
    # A saved baseline keeps only the sketch.
    starts = [_row(side.numbers, True) for side in (found, expected) if side.numbers]
    how_far = f"{array} that is off by about {float(f'{100 * share:.2g}'):g}% of its norm"
    return f"{sides.both(*starts)}, {how_far}" if len(set(starts)) == 2 else how_far


def _size(array: Reading) -> str:
    return "×".join(map(str, array.shape))


def _row(numbers: Sequence[float], goes_on: bool) -> str:
    text = " ".join(f"{number:.7g}" for number in numbers)
    if goes_on:
        text += " ..."
    return text if len(numbers) == 1 else f"[{text}]"
