"""The rule for a tensor, which the verdict and `locate` share, on made-up ones."""

import math

import pytest
from made_up_runs import VALUES, snippet, verdict

from repro_kit.compare.tolerance import Level, tensor_distance
from repro_kit.worker.sketch import sketch


def update(**tensors):
    return tuple(sketch("backward", name, values) for name, values in tensors.items())


def gaps(*sides):
    """Each side is a list of updates: the run's, the baseline's, and those of its reruns."""
    return verdict(*(snippet(tensors=tuple(side)) for side in sides)).aligned.tensors


def differing(*sides):
    return [[gap.name for gap in each if gap.differs] for each in gaps(*sides)]


def test_one_wrong_value_shows_at_its_own_size():
    changed = VALUES.copy()
    changed[1234] += 0.5
    assert tensor_distance(*update(a=VALUES, b=changed)) == pytest.approx(0.5)


def test_a_gradient_that_is_all_rounding_is_not_blamed():
    good, bad = (update(big=VALUES, zero=sign * 1e-9 * VALUES) for sign in (1, -1))
    assert differing([bad], [good]) == [[]]


def test_each_tensor_has_its_own_noise():
    good, bad = update(calm=VALUES, jumpy=VALUES), update(calm=1.01 * VALUES, jumpy=1.01 * VALUES)
    nudged = update(calm=VALUES, jumpy=1.001 * VALUES)
    assert differing([bad], [good], [nudged]) == [["calm"]]
    assert differing([bad, good], [good, good], [good, nudged]) == [["calm", "jumpy"], []]


def test_nan_differs_only_from_a_number():
    nan = VALUES * math.nan
    assert differing([update(a=nan, b=nan)], [update(a=VALUES, b=nan)]) == [["a"]]


def test_renamed_tensors_are_paired_by_position():
    assert differing([update(weight_0=2 * VALUES)], [update(dense0_weight=VALUES)]) == [["dense0_weight"]]


@pytest.mark.parametrize(("factor", "level"), [(1.001, Level.SAME), (1.02, Level.SMALL), (1.1, Level.LARGE)])
def test_a_verdict_needs_more_than_locate_does(factor, level):
    ((gap,),) = gaps([update(a=factor * VALUES)], [update(a=VALUES)])
    assert gap.differs and gap.level == level
