"""Another order of the data is chance. Whether it is shuffled at all is not, and leaving it in order hides that."""

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Basis
from repro_kit.compare.value_gaps import value_distance
from repro_kit.compare.verdict import Verdict


def other_shuffling(free: Verdict, in_order: Verdict) -> diff.OtherShuffling | None:
    """For two sides that diverge, and agree once neither shuffles."""
    aligned = free.aligned
    sides = aligned.run.trace, aligned.baseline.trace
    ours, theirs = (len((side.until(aligned.updates) if aligned.is_cut else side).shuffles) for side in sides)
    if free.name != "diverges" or ours == theirs:
        return None
    # Releases shuffle at other moments, and that alone only gives another order.
    is_a_finding = not (ours and theirs) or _shows_no_shuffling(free, in_order)
    return diff.OtherShuffling(ours, theirs) if is_a_finding else None


def _shows_no_shuffling(free: Verdict, in_order: Verdict) -> bool:
    """Whether one side of a snippet gives the very value that it gives when nothing is shuffled."""
    if free.aligned.basis is not Basis.SNIPPET or not isinstance(free.decisive, diff.ValueDiverges):
        return False
    gap = free.decisive.gap
    unshuffled = (value for value in in_order.aligned.run.trace.values if value.key == gap.expected.key)
    return any(value_distance(value, side) == 0 for value in unshuffled for side in (gap.found, gap.expected))
