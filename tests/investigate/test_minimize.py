"""minimize on real faults."""

import shlex

import pytest
from support import CASES, kit_json

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.investigate.minimize.plainest import extras, script_options, without_defaults
from repro_kit.investigate.minimize.result import Minimized
from repro_kit.investigate.minimize.search import minimize
from repro_kit.investigate.minimize.wording import Checks, summary_sentences

SWITCHES = {"MXNET_ENGINE_TYPE": "NaiveEngine", "MXNET_EXEC_BULK_EXEC_TRAIN": "0"}


def exit_code(command):
    return kit_json(*shlex.split(command)[1:])[0]


@pytest.mark.full
def test_of_seven_settings_only_the_optimizer_stays(recorder, drawn):
    needless = {"hybridize": True, "devices": 2, "kvstore": "local", "env": SWITCHES | {"UNREAD": "1"}}
    found = minimize(
        "ptb-lm", mxnet="1.0.0.post4", optimizer="nag", layers=1, steps=1, listener=recorder, **needless
    )
    assert (found.needed, found.steps, found.layers, found.confirmed) == ({"optimizer": "nag"}, 1, 1, True)
    assert "--no-hybridize" in found.command and "--env" not in found.command
    assert "--optimizer" not in found.nearest_passing and "second fault" not in found.summary
    assert exit_code(found.command) == 1
    assert recorder.partial[0].keys() == found.to_dict().keys()
    assert "without optimizer" in drawn(found.to_dict())


def test_a_passing_run_is_refused():
    with pytest.raises(KitError, match="nothing to minimize"):
        minimize("ptb-lm", mxnet="1.0.0.post4")


def test_a_run_that_cannot_be_judged_exits_125():
    code, found = kit_json("minimize", "ptb-lm", "--mxnet", "1.5.0", "--optimizer", "lamb")
    assert (code, found["verdict"], found["tried"]) == (125, "cannot-tell", [])
    assert "1.6.0" in found["summary"]  # the release that brought lamb


def test_flags_that_are_on_by_default_count_and_default_values_do_not():
    spec = without_defaults(Spec("ptb-lm", optimizer="adam", lr=0.01, threads=1, devices=1, seed=3, steps=5))
    assert [extra.name for extra in extras(spec)] == ["seed", "hybridize", "static_alloc"]


def test_a_scripts_option_goes_with_its_values():
    words = ["data", "--sizes", "3", "-1", "--lr=0.1", "out", "-v"]
    assert script_options(words) == [["data"], ["--sizes", "3", "-1"], ["--lr=0.1"], ["out"], ["-v"]]


def test_the_summary_of_a_clear_case():
    found = Minimized("", "", {"optimizer": "nag"}, "diverges", steps=1, layers=2, confirmed=True)
    assert summary_sentences(found, "The finding.", Checks("diverges", cure={"devices": 1, "seed": 3})) == [
        "The failure needs optimizer=nag.",
        "It still diverges with 1 step and 2 layers.",
        "The finding.",
        "A fresh run confirmed it.",
        "It passes without devices, with seed=3.",
    ]


def test_the_summary_of_a_doubtful_case():
    checks = Checks("matches", unsure=["seed"], cure={"hybridize": False}, has_second_fault=True)
    assert summary_sentences(Minimized("", "", verdict="crashes"), "The finding.", checks) == [
        "The failure needs no setting: the plainest run shows it.",
        "It still crashes.",
        "The finding.",
        "A fresh run did not fail in the same way (matches), so the failure comes and goes and these settings "
        "may be wrong.",
        "Without seed the run failed in another way or could not be judged.",
        "It passes without hybridize.",
        "The run as given still fails without hybridize, which suggests a second fault.",
    ]


@pytest.mark.full
def test_the_attention_bug_needs_no_setting():
    needless = {
        "static_shape": True,
        "forward_bulk_size": 1,
        "accumulate": 2,
        "devices": 2,
        "optimizer": "sgd",
    }
    found = minimize("bert-pretrain", gluonnlp="0.9.1", env={"MXNET_SAFE_ACCUMULATION": "1"}, **needless)
    assert (found.needed, found.steps, found.layers) == ({}, 1, 1)
    assert (exit_code(found.command), exit_code(found.nearest_passing)) == (1, 0)


@pytest.mark.full
def test_adams_step_count_needs_two_devices_outside_the_kvstore():
    needless = {
        "static_shape": True,
        "forward_bulk_size": 1,
        "accumulate": 2,
        "kvstore": "local",
        "env": SWITCHES,
    }
    found = minimize("ptb-lm", mxnet="1.4.1", devices=4, update_on_kvstore=False, **needless)
    assert found.needed == {"devices": 2, "update_on_kvstore": False}
    assert (exit_code(found.command), exit_code(found.nearest_passing)) == (1, 0)


@pytest.mark.full
def test_a_scripts_own_flags_are_tried():
    script = str(CASES / "static_alloc_validation" / "train.py")
    found = minimize(script, mxnet="1.5.0", against="mxnet=1.6.0")
    assert found.needed == {"hybridize": True, "static_alloc": True}
    assert exit_code(f"{found.command} --steps {found.steps - 1}") == 0
    assert (exit_code(found.command), exit_code(found.nearest_passing)) == (1, 0)


@pytest.mark.full
def test_a_second_fault_is_mentioned():
    found = minimize("ptb-lm", mxnet="1.0.0.post4", optimizer="nag", accumulate=2)
    assert found.needed == {"hybridize": True, "accumulate": 2} and "second fault" in found.summary
