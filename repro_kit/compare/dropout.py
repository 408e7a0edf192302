"""Whether the two sides drop alike. Other masks are chance, but all else about dropout is compared first."""

import math
from collections.abc import Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment
from repro_kit.record.baseline import Streams
from repro_kit.record.trace import Dropout, stretch_of

BothStreams = tuple[Streams, Streams]  # the run's and the baseline's


def other_sites(aligned: Alignment, *, has_the_same_batches: bool) -> diff.OtherDropout | None:
    """By the size of each rate's masks in all, which does not depend on how a model lays out or splits them."""
    ours, theirs = _in_shared_steps(aligned)
    is_whole = aligned.updates > 0 or not aligned.is_cut
    for rate in sorted({each.rate for each in (*ours, *theirs) if each.rate}):
        found, expected = ([each for each in side if each.rate == rate] for side in (ours, theirs))
        if not (found and expected):
            return diff.OtherDropout(rate, _numbers_in(found), _numbers_in(expected))
        counts = _numbers_in(found), _numbers_in(expected)
        if has_the_same_batches and is_whole and None not in counts and counts[0] != counts[1]:
            return diff.OtherDropout(rate, *counts)
    return None


def other_rule(aligned: Alignment, streams: BothStreams) -> diff.Difference | None:
    """What the probes show of the kinds of dropout that the run applied."""
    for kind in sorted({each.kind for each in aligned.run.trace.dropouts or () if each.rate}):
        ours, theirs = (side.get(f"{kind} rule", "lacking") for side in streams)
        if ours == theirs or "lacking" in (ours, theirs):
            continue
        if kind == "dropout":
            return diff.OtherDropoutRule()
        return diff.DropoutIgnored(kind, by_the_baseline=theirs == "ignores")
    return None


def fall_on_the_same_numbers(aligned: Alignment) -> bool:
    """Whether one stream of masks, seeded again for each pass, drops the same numbers on both sides."""
    ours, theirs = _in_shared_steps(aligned)
    has_one_library = aligned.run.spec.gluonnlp == aligned.baseline.spec.gluonnlp
    # GluonNLP's releases differ in whether time or the batch comes first, which a square shape would not show.
    shows_its_layout = all(len(each.shape) < 3 or each.shape[0] != each.shape[1] for each in ours)
    is_known = all(each.shape and each.rate for each in ours)
    return bool(ours) and ours == theirs and is_known and (has_one_library or shows_its_layout)


def _in_shared_steps(aligned: Alignment) -> tuple[list[Dropout], list[Dropout]]:
    """Both are empty beside a baseline from before dropouts were recorded."""
    ours, theirs = aligned.run.trace.dropouts, aligned.baseline.trace.dropouts
    if ours is None or theirs is None:
        return [], []
    end_together = not aligned.is_cut and aligned.run.trace.updates == aligned.baseline.trace.updates
    steps = math.inf if end_together else max(1, stretch_of(aligned.updates))
    return [each for each in ours if each.step < steps], [each for each in theirs if each.step < steps]


def _numbers_in(dropouts: Sequence[Dropout]) -> int | None:
    """None where that is not known, as inside a fused RNN."""
    if any(each.kind != "dropout" or not each.shape for each in dropouts):
        return None
    return sum(math.prod(each.shape) for each in dropouts)
