"""Settling `auto` once, on a device that every stack of a comparison or search can use."""

from collections.abc import Sequence

from repro_kit.errors import Unsupported
from repro_kit.events import Listener
from repro_kit.plan import Plan
from repro_kit.runs.train import probe
from repro_kit.stacks.card import find_cards

_releases_that_computed: set[str] = set()


def settle_device(plans: Sequence[Plan], listener: Listener) -> tuple[str, str]:
    """`cpu` or `gpu` for these plans, and why. The first one's `device` says what was asked for."""
    asked = plans[0].spec.device or "auto"
    if asked == "cpu":
        return "cpu", "on the CPU"
    try:
        card = _fitting_card(plans)
        _try_computing(plans, card, listener)
    except Unsupported as why:
        if asked == "gpu":
            raise Unsupported(f"the GPU cannot be used, since {why}") from None
        return "cpu", f"on the CPU, since {why.cause.rstrip('.')}"
    return "gpu", f"on the GPU, since every stack here can use the {card}"


def likely_device(plan: Plan) -> str:
    """What `settle_device` will say if nothing fails."""
    try:
        return "gpu" if plan.spec.device != "cpu" and _fitting_card([plan]) else "cpu"
    except Unsupported:
        return "cpu"


def _fitting_card(plans: Sequence[Plan]) -> str:
    cards = find_cards()
    if (wanted := max(plan.spec.devices or 1 for plan in plans)) > len(cards):
        raise Unsupported(f"{wanted} devices were asked for, and the GPUs number {len(cards)}")
    for plan in plans:
        plan.build.require_fit(cards)
    return cards[0].name


def _try_computing(plans: Sequence[Plan], card: str, listener: Listener) -> None:
    own = [plan for plan in plans if plan.build.is_own]
    # The catalog speaks for the other releases, which saves gigabytes of downloads in a search.
    first_release = [plan for plan in plans if not plan.build.is_own][:1]
    for plan in own + [plan for plan in first_release if plan.build.name not in _releases_that_computed]:
        listener.progress("prepare", f"Checking that {plan.spec.stack_name} computes on the GPU")
        if problem := probe(plan.changed({"device": "gpu"}), listener)[1]:
            raise Unsupported(f"{plan.spec.stack_name} does not compute on the {card}: {problem}")
    _releases_that_computed.update(plan.build.name for plan in first_release)
