"""What can differ only where the two sides ran different versions of the user's code."""

import os
from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment
from repro_kit.compare.edits.weights import unpaired_weights
from repro_kit.compare.tolerance import Level
from repro_kit.compare.unseen import failed_hooks
from repro_kit.compare.value_gaps import most_telling
from repro_kit.record.trace import Adaptation, Trace
from repro_kit.worker import protocol

_FOR_THIS_MACHINE = (protocol.GPU_AS_CPU, protocol.NO_SCREEN, protocol.NOTEBOOK_3)


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    if not aligned.edited_files:
        return
    run, baseline = aligned.run, aligned.baseline
    # An edit that loses an import breaks a script, though the kit would supply that to a pasted one.
    is_one_script = os.path.basename(run.spec.workload) == os.path.basename(baseline.spec.workload)
    if is_one_script and (mended := _mended(run.trace)) and not _mended(baseline.trace):
        yield diff.RunsOnlyAdapted(mended)

    has_seen_the_weights = all(hook.what != protocol.WEIGHTS for hook in failed_hooks(run, baseline))
    if run.trace.first_weights and baseline.trace.first_weights and has_seen_the_weights:
        added, removed = unpaired_weights(run.trace, baseline.trace)
        if added or removed:
            yield diff.OtherModel(added, removed, step=aligned.step_of(1))

    if gap := most_telling(
        (gap for gap in aligned.edited_values if not gap.expected.is_printed), Level.LARGE
    ):
        yield diff.EditedValue(gap)


def _mended(trace: Trace) -> tuple[Adaptation, ...]:
    return tuple(each for each in trace.adaptations if each.kind not in _FOR_THIS_MACHINE)
