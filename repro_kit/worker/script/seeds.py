"""The seeds that a script sets. A deterministic run can pin them, so that one from the clock repeats."""

import numbers
import random
from typing import Any, Callable, Optional

import numpy as np

from ..protocol import SeedSet
from .callers import user_behind
from .recorder import Recorder


def hook_seed(
    module: Any, recorder: Recorder, pinned: Any, then: Callable[[int], None] = lambda seed: None
) -> None:
    """With `pinned`, that stands in for the first seed that the script sets."""
    plain = module.seed

    def seeding(*args: Any, **kwargs: Any) -> None:
        if not user_behind(lambda frame: False):
            return plain(*args, **kwargs)
        given = next(iter([*args, *kwargs.values()]), None)
        if recorder.count("seeds") <= 20:
            recorder.send(SeedSet(_spelled(given)))
        if pinned is None:
            plain(*args, **kwargs)
            return then(int(given) if isinstance(given, numbers.Integral) else 0)
        # Equal seeds stay equal, and different ones different.
        seed = pinned + recorder.rank(repr(given))
        plain(seed)
        then(seed)

    module.seed = seeding


def _spelled(seed: Any) -> Optional[str]:
    if seed is None:
        return None
    return str(seed) if isinstance(seed, (numbers.Real, str)) else "other"


def seed_python(recorder: Recorder, seed: int, is_pinned: bool) -> None:
    for module in (random, np.random):
        module.seed(seed)
        hook_seed(module, recorder, seed if is_pinned else None)
