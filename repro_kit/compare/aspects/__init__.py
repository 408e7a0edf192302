"""The ways in which a run can differ from its baseline. Each is a pure function of the two sides' alignment."""

from collections.abc import Callable, Iterable

from repro_kit.compare.align import Alignment
from repro_kit.compare.aspects import curves, edits, ending, format_1, hooks, printed, start, updates, values
from repro_kit.compare.differences import Difference

# Their order means nothing. `verdict.RANKING` says which difference decides.
ASPECTS: tuple[Callable[[Alignment], Iterable[Difference]], ...] = (
    ending.differences,
    start.differences,
    edits.differences,
    curves.differences,
    updates.differences,
    values.differences,
    printed.differences,
    format_1.differences,
    hooks.differences,
)
