"""Lesson 7: the student's rule for telling a slowdown from a busy machine, tried on stored real timings."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from repro_kit.core.events import Listener
from repro_kit.exercises.feedback import NotYet, yes_or_no
from repro_kit.gallery.measurements import measurements

_ROUNDS = 3  # that the rule sees at a time


def check(listener: Listener, is_slower: Callable[[np.ndarray, np.ndarray], bool]) -> str:
    trials = 0
    for measured in measurements("norm_slow"):
        rounds = measured.rounds
        ours, theirs = (
            np.array([rounds.durations(laps) for laps in side]) for side in (rounds.run, rounds.baseline)
        )
        for first in range(len(ours) - _ROUNDS + 1):
            run, baseline = (side[first : first + _ROUNDS] for side in (ours, theirs))
            if (is_called_slower := _says_slower(is_slower, run, baseline)) != measured.has_the_fault:
                flaw = "raises a false alarm on" if is_called_slower else "misses the real slowdown of"
                raise NotYet(f"Your rule {flaw} {measured}.")
            if _says_slower(is_slower, baseline, run):
                raise NotYet(f"With the two sides swapped, your rule raises a false alarm on {measured}.")
            trials += 1
    return f"Your rule is right on all {trials} sets of real timings, from a quiet machine and a busy one."


def _says_slower(rule: Callable[..., object], run: np.ndarray, baseline: np.ndarray) -> bool:
    return yes_or_no(rule, run.copy(), baseline.copy())
