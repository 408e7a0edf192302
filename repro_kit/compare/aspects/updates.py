"""A script's updates: how many there are, and each gradient and weight in the first few."""

from collections.abc import Iterator

from repro_kit.compare import differences as found
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.tolerance import Level


def differences(sides: Alignment) -> Iterator[found.Difference]:
    if sides.basis is not Basis.UPDATES:
        return
    if not sides.updates:
        yield found.CutBeforeAnUpdate() if sides.is_cut else found.OtherNumberOfUpdates()
        return
    # Early stopping may come at another step once training is chaotic, or where a nudge was seen to move it.
    may_end_elsewhere = sides.is_cut or sides.turns_chaotic or sides.baseline.noise.updates > 0
    if sides.run.trace.updates != sides.baseline.trace.updates and not may_end_elsewhere:
        yield found.OtherNumberOfUpdates()

    gaps = [gap for update in sides.tensors for gap in update if gap.phase != "forward"]
    if large := next((gap for gap in gaps if gap.level == Level.LARGE), None):
        yield found.TensorDiverges(large, step=sides.step_of(large.update))
    elif small := next((gap for gap in gaps if gap.level == Level.SMALL), None):
        yield found.TensorDrifts(small)
