"""Settling `auto` once, on a device that every stack of a comparison or search can use."""

from collections.abc import Sequence

from repro_kit.core.errors import KitError, Stopped, Unsupported
from repro_kit.core.events import Listener
from repro_kit.runs.plan import Plan
from repro_kit.runs.train import probe
from repro_kit.stacks.card import look_for_room, nvidia_smi
from repro_kit.stacks.cuda import cards_in_use

_releases_that_computed: set[str] = set()


def settle_device(plans: Sequence[Plan], listener: Listener) -> tuple[str, str]:
    """`cpu` or `gpu` for these plans, and why. The first one's `device` says what was asked for."""
    asked = plans[0].spec.device or "auto"
    if asked == "cpu" or (asked == "auto" and not nvidia_smi()):
        return "cpu", "on the CPU"
    try:
        look_for_room()
        card = _fitting_card(plans)
        _try_computing(plans, card, listener)
    except Unsupported as why:
        if asked == "gpu":
            raise Unsupported(f"the GPU cannot be used, since {why.clause}") from None
        return "cpu", f"on the CPU, since {why.cause}"
    return "gpu", f"on the GPU ({card})"


def likely_device(plan: Plan) -> str:
    """What `settle_device` will say if nothing fails."""
    try:
        return "gpu" if plan.spec.device != "cpu" and _fitting_card([plan]) else "cpu"
    except Unsupported:
        return "cpu"


def _fitting_card(plans: Sequence[Plan]) -> str:
    cards, first = cards_in_use(), plans[0]
    if first.spec.device != "gpu" and not first.program.may_use_a_card(first.spec):
        raise Unsupported("the script never names a GPU")
    if (wanted := max(plan.spec.devices or 1 for plan in plans)) > len(cards):
        raise Unsupported(f"{wanted} devices were asked for, and the usable GPUs number {len(cards)}")
    for plan in plans:
        plan.build.require_fit(cards)
    return cards[0].name


def _try_computing(plans: Sequence[Plan], card: str, listener: Listener) -> None:
    by_build = {plan.build.name: plan.changed({"device": "gpu"}) for plan in plans}.values()
    own = [plan for plan in by_build if plan.build.is_own]
    # Both sides of a comparison. The catalog speaks for the rest of a search, which saves gigabytes.
    releases = [plan for plan in by_build if not plan.build.is_own][:2]
    for plan in own + [plan for plan in releases if plan.build.name not in _releases_that_computed]:
        if not plan.build.is_own:
            _install_for_the_card(plan, listener)
        listener.progress("prepare", f"Checking that {plan.spec.stack_name} computes on the GPU")
        if problem := probe(plan, listener)[1]:
            raise Unsupported(f"{plan.spec.stack_name} does not compute on the {card}: {problem}")
    _releases_that_computed.update(plan.build.name for plan in releases)


def _install_for_the_card(plan: Plan, listener: Listener) -> None:
    try:
        plan.build.install("gpu", listener)
    except Stopped:
        raise
    except KitError as error:
        raise Unsupported(f"the CUDA build of MXNet {plan.build.name} was not installed ({error})") from None
