import pytest
from support import CASES

from repro_kit import KitError, Spec
from repro_kit.plan import make_plan
from repro_kit.spec import SETTINGS
from repro_kit.ui.examples import examples_for
from repro_kit.ui.form import SpecForm
from repro_kit.workloads import WORKLOADS

SCRIPT = Spec(CASES / "kldiv_sum" / "train.py")


def form_for(spec, against=()):
    form = SpecForm(spec, dict(against), None, lambda: None)
    return form, {name: control.widget for name, control in form._controls.items()}


def test_every_setting_has_a_widget():
    assert {name for spec in (Spec("bert-pretrain"), SCRIPT) for name in form_for(spec)[1]} >= set(SETTINGS)


def test_what_an_old_release_lacks_is_disabled_with_the_reason():
    form, widgets = form_for(Spec("ptb-lm", static_alloc=True, static_shape=True, optimizer="lamb"))
    widgets["mxnet"].value = "1.0.0.post4"
    assert form.spec == Spec("ptb-lm", mxnet="1.0.0.post4")
    assert (
        widgets["static_alloc"].disabled
        and not widgets["static_alloc"].value
        and widgets["inline_limit"].disabled
    )
    assert "lamb" not in dict(widgets["optimizer"].options)
    for reason in ("static_alloc needs MXNet 1.3.0", "optimizer was reset: lamb needs MXNet 1.6.0"):
        assert reason in form._messages.value


def test_flags_follow_the_flag_that_they_need():
    form, widgets = form_for(Spec("ptb-lm", static_shape=True))
    widgets["hybridize"].value = False
    assert form.spec == Spec("ptb-lm", hybridize=False) and widgets["static_shape"].disabled
    widgets["hybridize"].value = True
    assert widgets["static_alloc"].value and not widgets["static_shape"].disabled


def test_the_rate_follows_the_optimizer_until_it_is_typed():
    _, widgets = form_for(Spec("ptb-lm"))
    widgets["optimizer"].value = "sgd"
    assert widgets["lr"].value == "0.5"
    widgets["lr"].value = "2e-1"
    widgets["optimizer"].value = "adam"
    assert widgets["lr"].value == "0.2"


def test_a_typo_blocks_the_run_and_stays_text_until_it_is_mended():
    form, widgets = form_for(Spec("nmt"))
    widgets["steps"].value = "<b>many"
    assert "&lt;b&gt;many" in form._messages.value
    with pytest.raises(KitError, match="whole number"):
        form.require_valid()
    widgets["steps"].value = "7"
    form.require_valid()
    assert form.spec.steps == 7


@pytest.mark.parametrize("spec", [*map(Spec, WORKLOADS), SCRIPT], ids=lambda spec: spec.workload[-13:])
def test_every_example_can_run_and_loads_unchanged(spec):
    for example in examples_for(spec):
        assert make_plan(example.spec).refusal is None
        assert form_for(example.spec, example.against)[0].spec == example.spec


def test_the_first_example_is_the_attention_bug():
    assert examples_for(Spec("bert-pretrain"))[0].spec == Spec(
        "bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1"
    )
