"""What the kit could not see or change under a script, through an error of its own."""

from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment
from repro_kit.compare.unseen import cost_of, failed_hooks


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    hooks = failed_hooks(aligned.run, aligned.baseline)
    if hooks:
        yield diff.HooksFailed(hooks)
    has_lost_results = any(cost_of(hook).curves or cost_of(hook).values for hook in hooks)
    if has_lost_results and not _has_compared_a_number(aligned):
        yield diff.NothingSeen()


def doubt(aligned: Alignment) -> diff.SidesMayBeUnlike | None:
    """On a gap. The policy asks last, since the reruns may yet show that gap to be rounding."""
    hooks = failed_hooks(aligned.run, aligned.baseline)
    determinism = aligned.run.determinism
    chance_is_in = determinism is None or determinism.keeps_dropout
    is_unsure = any(hook.is_a_change or (chance_is_in and cost_of(hook).is_chance) for hook in hooks)
    return diff.SidesMayBeUnlike() if is_unsure else None


def _has_compared_a_number(aligned: Alignment) -> bool:
    has_a_value = any(not gap.expected.is_only_words for gap in aligned.values)
    return has_a_value or bool(aligned.curves.points) or any(aligned.tensors)
