"""What the two sides started from: their inputs, their random numbers and their first weights."""

import math
from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.edits.files import differing_files
from repro_kit.compare.weights import changed_first_weights
from repro_kit.record.trace import Draw


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    run, baseline = aligned.run, aligned.baseline
    if names := [name for name in differing_files(run, baseline) if name not in aligned.edited_files]:
        yield diff.OtherInputs(tuple(names))
    elif run.spec.seed != baseline.spec.seed:
        yield diff.OtherInputs(("the seed",))

    for ours, theirs in zip(run.trace.draws, baseline.trace.draws, strict=False):
        if _follow_two_distributions(ours, theirs):
            yield diff.OtherDistribution(ours, theirs)
            break

    if aligned.basis is Basis.UPDATES and aligned.updates:
        changed = changed_first_weights(run.trace, baseline.trace)
        if steady := [name for name in changed if name not in baseline.noise.first_weights]:
            yield diff.OtherFirstWeights(tuple(steady), step=aligned.step_of(1))


def _follow_two_distributions(ours: Draw, theirs: Draw) -> bool:
    is_one_call = (ours.call, ours.size) == (theirs.call, theirs.size)
    if not is_one_call or ours.size < tolerance.LEAST_DRAWS or not math.isfinite(theirs.mean):
        return False
    standard_error = max(ours.spread, theirs.spread) * math.sqrt(2 / ours.size)
    gaps = [ours.mean - theirs.mean]
    if ours.call.startswith(("uniform", "normal")):  # a heavy tail makes the spread itself noisy
        gaps.append(ours.spread - theirs.spread)
    return not all(abs(gap) <= tolerance.STANDARD_ERRORS * standard_error for gap in gaps)
