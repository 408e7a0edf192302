"""How chance is taken out of a run, so that two releases with different random numbers can be compared."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Determinism:
    """In a script, the data stays in order, and NumPy makes the draws. Dropout is off unless it is kept."""

    # Each of a script's weights is drawn from a stream of its own, which its name or its size chooses.
    weights_by: Literal["name", "size"] | None = None
    pins_seeds: bool = False  # those that the script sets, such as one from the clock
    keeps_dropout: bool = False  # with MXNet seeded again before each mask
