"""Each setting changes what MXNet does. Maths settings move the curve, and execution settings must not."""

import pytest
from conclusions import deciding
from support import trained

import repro_kit
from repro_kit import KitError, Listener, Spec
from repro_kit.compare.differences import OtherInputs, Refused
from repro_kit.io import paths
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train
from repro_kit.stacks import catalog

QUICK = {"mxnet": "1.0.0.post4", "steps": 3}  # the build that imports fastest


@pytest.mark.parametrize(
    ("workload", "setting"),
    [
        *(
            ("ptb-lm", each)
            for each in ({"layers": 3}, {"dropout": 0.5}, {"weight_decay": 0.1}, {"clip": 1e-6}, {"lr": 0.1})
        ),
        *(("nmt", each) for each in ({"layers": 2}, {"dropout": 0.5}, {"weight_decay": 0.1}, {"clip": 1e-6})),
    ],
    ids=str,
)
def test_a_maths_setting_moves_the_curve(workload, setting):
    plain, changed = (trained(workload, **QUICK, **extra).curves["loss"].y[-1] for extra in ({}, setting))
    assert abs(plain - changed) > 1e-4


def test_pretrained_weights_know_english_and_random_ones_do_not():
    pretrained, random = (
        trained("bert-pretrain", steps=1, weights=name, layers=depth)
        for name, depth in (("pretrained", 2), ("random", 3))
    )
    assert pretrained.curves["mlm_loss"].y[0] < 5 < random.curves["mlm_loss"].y[0]


@pytest.mark.parametrize(
    ("workload", "settings", "read_back"),
    [
        ("ptb-lm", {"accumulate": 3}, {"grad_req": "add", "passes": 3}),
        (
            "ptb-lm",
            {"devices": 3, "kvstore": "local", "update_on_kvstore": False},
            {"contexts": ["cpu(0)", "cpu(1)", "cpu(2)"], "kvstore": "local", "update_on_kvstore": False},
        ),
        ("ptb-lm", {"loss_scale": 512, "threads": 2}, {"loss_scale": 512}),
        (
            "nmt",
            {"devices": 2, "kvstore": "device"},
            {
                "contexts": ["cpu(0)", "cpu(1)"],
                "kvstore": "device",
                "module": "BucketingModule",
                "clip_gradient": 0.1,
            },
        ),
    ],
    ids=str,
)
def test_an_execution_setting_reaches_mxnet_and_leaves_the_curve(workload, settings, read_back):
    result = repro_kit.run(workload, mxnet="1.5.0", device="cpu", **settings)
    assert result.verdict == "matches"
    assert read_back.items() <= result.to_dict()["readback"].items()


@pytest.mark.full
def test_safe_accumulation_reaches_the_code_and_a_small_gap_would_have_been_seen():
    sides = {"env": "MXNET_SAFE_ACCUMULATION=1", "against": "env.MXNET_SAFE_ACCUMULATION=0"}
    result = repro_kit.run("ptb-lm", mxnet="1.5.0", device="cpu", devices=2, **sides)
    assert result.verdict == "matches"
    assert result.table()["tolerance"].max() == pytest.approx(7.6e-5, abs=5e-7)
    assert result.curves["grad_norm"] != result.baseline["grad_norm"]


def test_the_engine_and_mkldnn_switches_reach_the_library(tmp_path):
    (tmp_path / "dense.py").write_text(
        "import mxnet as mx\n"
        "mx.nd.FullyConnected(*[mx.nd.ones((8, 8))] * 2, no_bias=True, num_hidden=8).asnumpy()\n"
        "raise SystemExit('so that the output is kept')"
    )

    def output(**env):
        return train(
            make_plan(Spec("dense.py", mxnet="mkl-1.5.0", device="cpu", env=env | {"MKLDNN_VERBOSE": 1})),
            Listener(),
        ).details

    on, off = output(), output(MXNET_MKLDNN_ENABLED=0, MXNET_ENGINE_TYPE="NaiveEngine")
    assert "mkldnn_verbose,exec" in on and "mkldnn_verbose,exec" not in off
    assert "NaiveEngine" in off and "NaiveEngine" not in on


def test_a_switch_that_the_build_never_reads_is_refused():
    result = repro_kit.run("nmt", mxnet="1.6.0", device="cpu", env={"MXNET_SAFE_ACUMULATION": 1})
    assert (result.verdict, deciding(result)) == ("cannot-tell", Refused)
    assert "MXNET_SAFE_ACUMULATION" in result.recording.ending.detail


def test_the_users_own_variables_stay_out_and_are_mentioned(monkeypatch):
    class Notes(Listener):
        def note(self, text):
            notes.append(text)

    notes = []
    monkeypatch.setenv("MXNET_ENGINE_TYPE", "NoSuchEngine")
    result = repro_kit.run("nmt", mxnet="1.0.0.post4", device="cpu", listener=Notes())
    assert result.verdict == "matches" and result.to_dict()["readback"]["switches"] == {}
    assert "MXNET_ENGINE_TYPE" in notes[0]


def test_runs_whose_inputs_differ_are_not_compared():
    result = repro_kit.run("nmt", **QUICK, device="cpu", seed=1, against="seed=0")
    assert (result.verdict, deciding(result)) == ("cannot-tell", OtherInputs)


def test_a_saved_baseline_lends_its_maths_and_refuses_others():
    repro_kit.save_baseline("nmt", "mine.json", **QUICK, device="cpu")
    result = repro_kit.run("nmt", mxnet="1.5.0", device="cpu", baseline="mine.json")
    assert (result.verdict, len(result.curves["loss"])) == ("matches", 3)
    with pytest.raises(KitError, match="steps is 3 there and 4 here"):
        repro_kit.run("nmt", steps=4, baseline="mine.json")


@pytest.mark.full
@pytest.mark.parametrize("switch", paths.catalog_file("features")["switches"])
@pytest.mark.parametrize("kind", ["plain", "mkl"])
def test_the_catalog_knows_from_which_release_a_switch_exists(switch, kind):
    ladder = catalog.ladder("mxnet", mkl=kind == "mkl")
    first = next(index for index, release in enumerate(ladder) if not catalog.switch_missing(switch, release))
    value = "NaiveEngine" if switch == "MXNET_ENGINE_TYPE" else "1"
    for index in range(max(0, first - 1), first + 1):
        run = train(
            make_plan(Spec("nmt", mxnet=ladder[index].name, device="cpu", steps=1, env={switch: value})),
            Listener(),
        )
        assert run.status == ("finished" if index == first else "refused"), ladder[index].name
