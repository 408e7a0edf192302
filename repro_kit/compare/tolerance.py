"""How far apart two numbers are, and how far they may be. Every threshold of the verdict is in the table here."""

import math
from enum import IntEnum
from typing import NamedTuple

from repro_kit.record.trace import Sketch

# --- Measuring noise ---

# A nudge changes each weight in its last bit.
NUDGE = {"float32": 2.0**-23, "float16": 2.0**-10}
NUDGED_RERUNS = 3
# A release's rounding can flip a ReLU or a max where a few nudges of one last bit did not. So some reruns of a
# script get a much larger nudge, which flips them sooner, and only a share of their gaps counts.
COARSE_NUDGE = 2.0**-16
COARSE_SHARE = 1 / 16
# No nudge moves a weight that is zero. If its first gradient is under this share of the loss, that gradient may be
# what is left of terms that cancel, so the coarse nudge moves such a weight too.
CANCELLING_SHARE = 1e-3
# Nudged runs can be identical where healthy releases are not, so noise is at least this share of a value.
ROUNDING = {"float32": 1e-6, "float16": 2.0**-10}
# A loss or an element is often a sum of terms of about 1, and keeps their rounding however small it is itself.
LEAST_SIZE = 1.0
# A norm has only its own rounding. These merely keep a tolerance above zero.
LEAST_NORM = 1e-12
LEAST_TENSOR_NORM = 1e-20
# Rounding noise grows by degrees. A leap by this factor is chance, which a few reruns may have missed before it.
SUDDEN_GROWTH = 1000
# Where only the judged build can measure a card's noise, a fault of randomness in it must not excuse itself.
MOST_WIDENING_ON_A_CARD = 10

# --- Speed and memory ---

# A run diverges if it clearly costs over this many times as much. Builds differ by less for no fault of theirs.
COSTLIER = 1.2
CONFIDENCE = 0.95
# A few repeats can agree by luck, so an interval is at least this share of its ratio wide on either side.
LEAST_MARGIN = 0.02
# A shared core has fast and slow spells, up to this far apart. Three rounds of one side can all fall in one by luck,
# so a smaller slowdown takes more rounds.
SPELLS_APART = 2.0
ROUNDS_FOR_A_SMALL_SLOWDOWN = 5
# A loop of fewer steps has none to spare for warming up. A longer one spares a tenth of them, up to this many.
LEAST_TIMED_LOOP = 5
LONGEST_WARM_UP = 10
# Less than this is a few of the scheduler's time slices.
LEAST_TIMED_SECONDS = 0.02
# Python's and MXNet's first allocations differ by several MB between releases.
LEAST_PEAK_MB = 16.0
# From one quarter of a run to the next. The allocator takes memory in pieces of up to this size.
LEAST_RISE_MB = 1.0

# --- Any number, mostly in multiples of its noise ---

# Healthy losses reach 9.2 times their noise in 20 steps.
MATCHING = 10
# Healthy norms reach 26 times their noise in 20 steps. The smallest real bug is at 3,664.
DIVERGING = 100
# A release rounds more coarsely than a nudge, and chaos amplifies both.
DIVERGING_IN_CHAOS = 1000
# Printing may round each side the other way. In units of the last digit.
PRINTED_DIGITS = 1.5
# To diverge, a gap must also pass this share of a loss's range, or of a number that a snippet reads.
# It lies between an approximate GELU (0.001) and the smallest real bug (0.004).
DIVERGING_SHARE = 0.002

# --- Curves ---

# A short or flat curve has next to no range, so this share of its size stands in.
LEAST_RANGE = 0.1
# Of the whole model's gradient norm or update norm. Healthy norms stray further than losses do.
DIVERGING_SHARE_OF_NORM = 0.005
# Where a diverging gap would have to pass this share of a value, agreement proves nothing.
TOO_NOISY_SHARE = 0.01
# Noise that has grown by this factor is being amplified by training.
GROWN_NOISE = 10
# Backward passes or printed losses, from which a script with no optimizer counts as training by hand.
LEAST_LOOP = 3
# A metric that is only shown, such as an accuracy, is worth a remark beyond this many last digits, and this share.
SHOWN_DIGITS = 2
SHOWN_SHARE = 1e-4

# --- One tensor. A fault in a large one also moves the norms above, which may diverge first. ---

# A nudge can leave a small tensor untouched, hence a least share of its own norm. In units of ROUNDING.
TENSOR_ROUNDING = {"forward": 10, "backward": 10, "update": 1}
# A tensor whose true value is zero is what rounding left of larger ones, hence a share of its phase's largest.
TENSOR_ROUNDING_OF_LARGEST = {"forward": 0.01, "backward": 1, "update": 0}
# Of a gradient, or of how far a weight has moved. One flipped ReLU moves a gradient by up to 0.4%.
DRIFTING_SHARE_OF_TENSOR = 0.01
DIVERGING_SHARE_OF_TENSOR = 0.05
# Of the largest gradient. Below it lies rounding, which Adam turns into whole updates.
NEGLIGIBLE_GRADIENT = 1e-4
# Of a first weight's norm, and the least norm that counts. Initializers round differently, but far below this.
CHANGED_WEIGHT = 1e-3

# --- One tensor in lockstep ---

# Within this share, two tensors are the same: no gap is reported, and an optimizer's state is handed over.
SAME_IN_LOCKSTEP = 1e-3
# The nudged runs flip every ReLU that rounding could flip at that step, so their gap needs only a small margin.
BEYOND_THE_FLIPS = 3
# Of the whole model's largest gradient norm so far, for a gradient that is what rounding left of larger terms.
ROUNDING_OF_TERMS = 1e-5

# --- Arrays and printed numbers ---

# Rounding has had many steps to grow in what a training script reads.
DIVERGING_SHARE_IN_TRAINING = 0.02
# Of a large array's norm. It is less than DIVERGING_SHARE, since a fault may be in a few elements only.
DIVERGING_SHARE_OF_SKETCH = 0.001
# A tiny number may be what rounding left of larger ones. It is real if a nudge moves it by less than this share,
STEADY_SHARE = 0.001
# and then it differs beyond this share of itself.
CHANGED_TINY_NUMBER = 0.1
# Below this, releases differ in whether they flush a number to zero.
LEAST_TINY_GAP = 1e-30
# An array of whole numbers has no rounding, so its sums differ by 1 or more, or not at all.
HALF_A_UNIT = 0.5

# --- Chance ---

# Two draws are the same numbers within the rounding of the formula that shapes them.
SAME_DRAW = {"rel_tol": 1e-4, "abs_tol": 1e-6}
# Another stream gives other numbers, but not another mean or spread. That shows from this many numbers on,
LEAST_DRAWS = 100
# beyond this many standard errors, which chance does not reach in any number of runs.
STANDARD_ERRORS = 8
# A baseline of format 1 knows how far other seeds moved it. This many such spreads are put down to the seed,
SEED_SPREADS = 2
# or more of them where few steps sampled the spread poorly.
SEED_SPREADS_IN_FEW_STEPS = 6
FEW_STEPS = 10


class Level(IntEnum):
    SAME = 0
    SMALL = 1  # outside the tolerance, which alone is `drifts`
    NOISY = 2  # the baseline differs from itself too much to tell
    LARGE = 3  # `diverges`


class Limits(NamedTuple):
    """What a gap is held against."""

    matching: float
    diverging: float

    def level(self, gap: float) -> Level:
        if gap > self.diverging:
            return Level.LARGE
        return Level.SMALL if gap > self.matching else Level.SAME


def limits(noise: float, least_diverging: float, *, slack: float = 0.0, in_chaos: bool = False) -> Limits:
    """The usual rule. A gap matches within a few times the noise, and diverges beyond many times the noise.

    To diverge it must also be large enough to matter, which is `least_diverging`. `slack` is what printing
    may have rounded away. The three `*_gaps.py` modules apply it, and each states its exceptions.
    """
    times = DIVERGING_IN_CHAOS if in_chaos else DIVERGING
    return Limits(MATCHING * noise + slack, max(times * noise, least_diverging) + slack)


def distance(one: float, other: float) -> float:
    """NaN, inf and -inf are each equal to themselves, and infinitely far from all else."""
    if math.isfinite(one) and math.isfinite(other):
        return abs(one - other)
    are_alike = one == other or (math.isnan(one) and math.isnan(other))
    return 0.0 if are_alike else math.inf


def training_distance(one: float, other: float) -> float:
    """Once training has blown up, it is chance whether that shows as NaN or as infinity."""
    both_blew_up = not math.isfinite(one) and not math.isfinite(other)
    return 0.0 if both_blew_up else distance(one, other)


def tensor_distance(one: Sketch, other: Sketch) -> float:
    """An estimate of the norm of the two tensors' difference."""
    if not (math.isfinite(one.norm) and math.isfinite(other.norm)):
        return training_distance(one.norm, other.norm)
    return math.dist(one.sums, other.sums) if one.size == other.size else math.inf


def size_of(value: float) -> float:
    return abs(value) if math.isfinite(value) else 0.0
