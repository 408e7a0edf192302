"""Which of the run's switches its baseline gets."""

import pytest

from repro_kit import Listener, Spec
from repro_kit.experiment.sides import plan_sides

SWITCHES = {"MXNET_MKLDNN_ENABLED": "0", "MXNET_ENGINE_TYPE": "NaiveEngine"}


@pytest.mark.parametrize(
    ("against", "names", "is_refused"),
    [
        ({"mxnet": "1.8.0"}, set(SWITCHES), False),
        ({"mxnet": "1.6.0"}, {"MXNET_ENGINE_TYPE"}, False),
        ({"mxnet": "1.6.0", "env.MXNET_MKLDNN_ENABLED": "1"}, set(SWITCHES), True),
    ],
)
def test_one_that_its_release_lacks_is_left_out_unless_it_was_asked_for(against, names, is_refused):
    baseline = plan_sides(Spec("ptb-lm", mxnet="1.9.1", device="cpu", env=SWITCHES), against, Listener()).good
    assert (set(baseline.spec.env), bool(baseline.refusal)) == (names, is_refused)
