"""Lesson 7's check, which judges stored timings."""

import pytest

import repro_kit as kit


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (
            lambda run, baseline: run.min(axis=0).sum() > 2 * baseline.min(axis=0).sum(),
            "solved: Your rule is right on all 24",
        ),
        (
            lambda run, baseline: run.mean() > baseline.mean(),
            "false alarm on MXNet 1.1.0.post0 against itself",
        ),
        (lambda run, baseline: run.min() > 10 * baseline.min(), "misses the real slowdown of MXNet 1.2.0"),
        (lambda run, baseline: not 0.5 < run.min() / baseline.min() < 2, "With the two sides swapped"),
        (lambda run, baseline: run > baseline, "must return True or False"),
    ],
)
def test_only_a_sound_rule_solves_it(rule, words):
    assert words in str(kit.check_exercise(7, rule))
