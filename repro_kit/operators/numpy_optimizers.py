"""A few updates in NumPy, as MXNet documents each optimizer.

Its releases differ in a few details, none of which is a fault. So the updates are computed under each convention,
and there is a right answer only where all of them agree. A rule takes only the settings that it knows.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from repro_kit.operators.graph import Tensor
from repro_kit.operators.mismatch import CLEARLY_WRONG, distances, largest
from repro_kit.operators.updates import Updates

_NO_MATHS = ("lazy_update", "multi_precision", "use_fused_step")  # for a dense weight in float32
_SHARES = ("momentum", "beta1", "beta2", "gamma1", "gamma2", "rho")
_LIMITS = ("clip_gradient", "clip_weights")
# Only MXNet's kernels say that a limit of 0 or less is none, and every release uses a kernel for these.
_ALWAYS_IN_A_KERNEL = ("SGD", "Adam", "RMSProp")
_DECAY_HAS_CHANGED = ("NAG", "AdaGrad")


class _Convention(NamedTuple):
    decays_before_clipping: bool
    epsilon_under_root: bool
    rate_inside_momentum: bool
    is_float32: bool


@dataclass(frozen=True)
class _Step:
    turn: int  # from 1
    rate: float
    gradient: Tensor  # rescaled, clipped and with its weight decay
    state: defaultdict[str, Any]
    convention: _Convention

    def average(self, name: str, kept: float, value: Any) -> Any:
        kept = self.gradient.dtype.type(kept)  # as a kernel rounds it, which matters next to 1
        self.state[name] = kept * self.state[name] + (1 - kept) * value
        return self.state[name]

    def velocity(self, momentum: float, push: Any) -> Any:
        self.state["velocity"] = momentum * self.state["velocity"] + push
        return self.state["velocity"]

    def root(self, square: Any, epsilon: float) -> Any:
        return np.sqrt(square + epsilon) if self.convention.epsilon_under_root else np.sqrt(square) + epsilon


def _sgd(step: _Step, momentum: float = 0.0) -> Any:
    return step.velocity(momentum, step.rate * step.gradient)


def _nag(step: _Step, momentum: float) -> Any:
    """Its default momentum is 0 before MXNet 2, and 0.9 from then on."""
    inside, outside = (step.rate, 1) if step.convention.rate_inside_momentum else (1, step.rate)
    return outside * momentum * step.velocity(momentum, inside * step.gradient) + step.rate * step.gradient


def _adam(step: _Step, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8) -> Any:
    mean, square = step.average("mean", beta1, step.gradient), step.average("square", beta2, step.gradient**2)
    rate = step.rate * np.sqrt(1 - beta2**step.turn) / (1 - beta1**step.turn)
    return rate * mean / (np.sqrt(square) + epsilon)


def _adamax(step: _Step, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8) -> Any:
    step.state["peak"] = np.maximum(beta2 * step.state["peak"], np.abs(step.gradient))
    mean = step.average("mean", beta1, step.gradient) / (1 - beta1**step.turn)
    return step.rate * mean / step.root(step.state["peak"] ** 2, epsilon)


def _adagrad(step: _Step, epsilon: float = 1e-6) -> Any:
    step.state["total"] += step.gradient**2
    return step.rate * step.gradient / step.root(step.state["total"], epsilon)


def _rmsprop(
    step: _Step, gamma1: float = 0.9, gamma2: float = 0.9, epsilon: float = 1e-8, centered: bool = False
) -> Any:
    square = step.average("square", gamma1, step.gradient**2)
    if not centered:
        return step.rate * step.gradient / step.root(square, epsilon)
    variance = square - step.average("mean", gamma1, step.gradient) ** 2
    return step.velocity(gamma2, step.rate * step.gradient / step.root(variance, epsilon))


RULES: dict[str, Callable[..., Any]] = {  # each gives what one update takes off the weight
    "SGD": _sgd,
    "NAG": _nag,
    "Adam": _adam,
    "Adamax": _adamax,
    "AdaGrad": _adagrad,
    "RMSProp": _rmsprop,
}
_OLDER_NAMES = {"RMSProp": {"rho": "gamma1", "momentum": "gamma2"}, "AdaGrad": {"eps": "epsilon"}}


def numpy_updates(case: Updates) -> Tensor | None:
    """The weight after them. None for an optimizer, a setting or a value of one that has no single meaning."""
    if not _has_one_meaning(case):
        return None
    conventions = itertools.starmap(_Convention, itertools.product((False, True), repeat=4))
    try:
        with np.errstate(all="ignore"):
            weight, *others = (_updated(case, convention) for convention in conventions)
    except (KeyError, TypeError, ZeroDivisionError):  # another optimizer, or a setting that its rule lacks
        return None
    allowed = CLEARLY_WRONG / 4 * largest(weight - case.start)
    is_settled = all(distances(weight, other).max() <= allowed for other in others)
    return weight if is_settled and np.isfinite(weight).all() else None


def _has_one_meaning(case: Updates) -> bool:
    settings = case.settings
    if settings.get("wd") and case.optimizer in _DECAY_HAS_CHANGED:
        return False
    is_in_a_kernel = case.optimizer in _ALWAYS_IN_A_KERNEL and settings.get("use_fused_step", True)
    if not is_in_a_kernel and any(settings.get(name) is not None and settings[name] <= 0 for name in _LIMITS):
        return False
    return all(0 <= settings.get(name, 0) < 1 for name in _SHARES)


def _updated(case: Updates, convention: _Convention) -> Tensor:
    number = np.float32 if convention.is_float32 else np.float64
    renamed = _OLDER_NAMES.get(case.optimizer, {})
    settings = {
        renamed.get(name, name): value for name, value in case.settings.items() if name not in _NO_MATHS
    }
    rescale, decay = settings.pop("rescale_grad", 1), settings.pop("wd", 0)
    gradient_limit, weight_limit = (settings.pop(name, None) for name in _LIMITS)
    decays_first = convention.decays_before_clipping and case.optimizer != "SGD"
    weight, state = np.array(case.start, number), defaultdict[str, Any](float)
    for turn, (rate, given) in enumerate(zip(case.rates, case.gradients, strict=True), 1):
        rescaled = rescale * np.array(given, number)
        if decays_first:
            gradient = _clipped(rescaled + decay * weight, gradient_limit)
        else:
            gradient = _clipped(rescaled, gradient_limit) + decay * weight
        move = RULES[case.optimizer](_Step(turn, rate, gradient, state, convention), **settings)
        weight = _clipped((weight - move).astype(number), weight_limit)
    return weight


def _clipped(values: Tensor, limit: float | None) -> Tensor:
    return np.clip(values, -limit, limit) if limit is not None and limit > 0 else values
