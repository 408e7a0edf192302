"""The seeds that a script sets. A deterministic run can pin them, so that one from the clock repeats."""

import numbers
import random
from typing import Any, Callable, Optional

import numpy as np

from ..protocol import SEEDS, SeedSet
from ..wrapping import replace
from .callers import user_behind
from .recorder import Recorder

_NAMES_OF_THE_SEED = ("a", "seed", "seed_state")  # in Python, NumPy and MXNet


def hook_seed(
    module: Any, recorder: Recorder, pinned: Any, then: Callable[[int], None] = lambda seed: None
) -> None:
    """With `pinned`, that stands in for the first seed that the script sets."""
    plain = module.seed

    def seeding(*args: Any, **kwargs: Any) -> Any:
        result = plain(*args, **kwargs)
        with recorder.guard(SEEDS, is_a_change=pinned is not None):
            if user_behind(lambda frame: False):
                named = [kwargs.pop(name) for name in _NAMES_OF_THE_SEED if name in kwargs]
                given = next(iter([*args, *named]), None)
                if recorder.count("seeds") <= 20:
                    recorder.send(SeedSet(_spelled(given)))
                if pinned is not None:  # equal seeds stay equal, and different ones different
                    given = pinned + recorder.rank(repr(given))
                    plain(given, *args[1:], **kwargs)
                then(int(given) if isinstance(given, numbers.Integral) else 0)
        return result

    replace(module, "seed", seeding)


def _spelled(seed: Any) -> Optional[str]:
    if seed is None:
        return None
    return str(seed) if isinstance(seed, (numbers.Real, str)) else "other"


def seed_python(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def hook_python_seeds(recorder: Recorder, pinned: Optional[int]) -> None:
    for module in (random, np.random):
        hook_seed(module, recorder, pinned)
