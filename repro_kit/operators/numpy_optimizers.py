"""A few updates in NumPy, as each optimizer's paper defines them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from repro_kit.operators.graph import Tensor
from repro_kit.operators.updates import Updates

Steps = Iterator[tuple[float, Tensor]]  # the learning rate and the gradient of each update
Rule = Callable[..., Iterator[Any]]  # gives what each update takes off the weight
_NO_MATHS = ("lazy_update", "multi_precision", "use_fused_step")


def _sgd(steps: Steps, momentum: float = 0.0) -> Iterator[Any]:
    velocity: Any = 0.0
    for rate, gradient in steps:
        velocity = momentum * velocity + rate * gradient
        yield velocity


def _nag(steps: Steps, momentum: float = 0.0) -> Iterator[Any]:
    velocity: Any = 0.0
    for rate, gradient in steps:
        velocity = momentum * velocity + rate * gradient
        yield momentum * velocity + rate * gradient


def _adam(steps: Steps, beta1: float = 0.9, beta2: float = 0.999) -> Iterator[Any]:
    mean: Any = 0.0
    square: Any = 0.0
    for turn, (rate, gradient) in enumerate(steps, 1):
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        yield rate * mean / (1 - beta1**turn) / np.sqrt(square / (1 - beta2**turn))


def _adamax(steps: Steps, beta1: float = 0.9, beta2: float = 0.999) -> Iterator[Any]:
    mean: Any = 0.0
    peak: Any = 0.0
    for turn, (rate, gradient) in enumerate(steps, 1):
        mean = beta1 * mean + (1 - beta1) * gradient
        peak = np.maximum(beta2 * peak, np.abs(gradient))
        yield rate * mean / (1 - beta1**turn) / peak


def _adagrad(steps: Steps) -> Iterator[Any]:
    total: Any = 0.0
    for rate, gradient in steps:
        total = total + gradient**2
        yield rate * gradient / np.sqrt(total)


def _rmsprop(steps: Steps, gamma1: float = 0.9) -> Iterator[Any]:
    square: Any = 0.0
    for rate, gradient in steps:
        square = gamma1 * square + (1 - gamma1) * gradient**2
        yield rate * gradient / np.sqrt(square)


_RULES: dict[str, Rule] = {
    "SGD": _sgd,
    "NAG": _nag,
    "Adam": _adam,
    "Adamax": _adamax,
    "AdaGrad": _adagrad,
    "RMSProp": _rmsprop,
}


def numpy_updates(case: Updates) -> Tensor | None:
    """The weight after them. None where libraries differ by convention.

    They do over weight decay, over where epsilon goes, and over momentum under a changing rate.
    """
    settings = {name: value for name, value in case.settings.items() if name not in _NO_MATHS}
    gradients = np.array(case.gradients) * settings.pop("rescale_grad", 1.0)
    if limit := settings.pop("clip_gradient", None):
        gradients = np.clip(gradients, -limit, limit)
    has_momentum = bool(settings.get("momentum"))
    epsilon_matters = np.abs(gradients).min() < 0.05
    if epsilon_matters or (has_momentum and case.has_changing_rate):
        return None
    try:
        moves = list(_RULES[case.optimizer](zip(case.rates, gradients, strict=True), **settings))
    except (KeyError, TypeError):  # another optimizer, or a setting that the rule does not take
        return None
    return np.asarray(np.array(case.start) - np.sum(moves, axis=0))
