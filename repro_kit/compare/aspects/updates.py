"""The updates: how many a script makes, and each gradient and weight in the first few, or in lockstep in all."""

from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.tolerance import Level


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    gaps = list(aligned.strays)
    if aligned.basis is Basis.UPDATES:
        yield from _count(aligned)
        gaps += [gap for update in aligned.tensors for gap in update if gap.phase != "forward"]
    if large := next((gap for gap in gaps if gap.level == Level.LARGE), None):
        yield diff.TensorDiverges(large, step=aligned.step_of(large.update))
    elif small := next((gap for gap in gaps if gap.level == Level.SMALL), None):
        yield diff.TensorDrifts(small)


def _count(aligned: Alignment) -> Iterator[diff.Difference]:
    if not aligned.updates:
        yield diff.CutBeforeAnUpdate() if aligned.is_cut else diff.OtherNumberOfUpdates()
        return
    # Early stopping may come at another step once training is chaotic, or where a nudge was seen to move it.
    may_end_elsewhere = aligned.is_cut or aligned.turns_chaotic or aligned.baseline.noise.updates > 0
    if aligned.run.trace.updates != aligned.baseline.trace.updates and not may_end_elsewhere:
        yield diff.OtherNumberOfUpdates()
