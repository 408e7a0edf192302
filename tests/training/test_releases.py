"""Real releases against the stored baselines."""

import itertools

import pytest
from conclusions import run_and_conclusion
from support import home_with, kit, kit_json

import repro_kit
from repro_kit import Spec
from repro_kit.compare.differences import Chance
from repro_kit.experiment.result import Origin

FLAGS = {
    "--no-hybridize": (False, {}),
    "--no-static-alloc": (True, {}),
    "--static-alloc": (True, {"static_alloc": True}),
    "--static-shape": (True, {"static_alloc": True, "static_shape": True}),
}


@pytest.fixture(scope="module")
def only_1_6(tmp_path_factory):
    stacks = [Spec("any", mxnet="1.6.0", gluonnlp=name) for name in ("0.8.3", "0.9.1", "0.10.0")]
    folder = tmp_path_factory.mktemp("home")
    yield home_with(folder, *stacks)
    assert [path.name for path in folder.glob("stacks/mxnet*")] == ["mxnet-1.6.0"]


def test_the_readmes_example(only_1_6, tmp_path):
    done = kit(
        "run", "bert-pretrain", "--mxnet", "1.6.0", "--gluonnlp", "0.9.1", "--device", "cpu", env=only_1_6
    )
    assert done.returncode == 1
    *above, verdict = done.stdout.splitlines()
    assert verdict.startswith("diverges: ") and "from step 1" in verdict
    assert [line for line in above if "repro-kit " in line] == [
        "To find the cause: repro-kit explain bert-pretrain --mxnet 1.6.0 --gluonnlp 0.9.1 --device cpu"
    ]
    assert (tmp_path / "repro-out" / "bert-pretrain.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("gluonnlp", "flag"),
    [
        pytest.param(*case, marks=[pytest.mark.full] * (case != ("0.8.3", "--static-shape")))
        for case in itertools.product(["0.8.3", "0.10.0"], FLAGS)
    ],
)
def test_its_neighbours_match_under_every_flag(only_1_6, gluonnlp, flag):
    code, found = kit_json(
        "run",
        "bert-pretrain",
        "--mxnet",
        "1.6.0",
        "--gluonnlp",
        gluonnlp,
        flag,
        "--device",
        "cpu",
        env=only_1_6,
    )
    assert (code, found["verdict"]) == (0, "matches") and str(Origin("stored")) in found["reason"]
    assert (found["readback"]["hybridize"], found["readback"]["flags"]) == FLAGS[flag]
    assert found["stack"]["gluonnlp_version"] == gluonnlp
    assert {
        "mlm_loss",
        "mlm_accuracy",
        "nsp_loss",
        "nsp_accuracy",
        "grad_norm",
        "update_norm",
        "eval_loss",
    } < set(found["curves"])


@pytest.mark.parametrize(
    ("mxnet", "version", "optimizer", "flags"),
    [
        ("1.0.0.post4", "1.0.0", "adam", {}),
        ("1.5.0", "1.5.0", "rmsprop", {"static_alloc": True, "static_shape": True}),
        (
            "1.9.1",
            "1.9.1",
            "lamb",
            {"static_alloc": False, "inline_limit": 0, "forward_bulk_size": 3, "backward_bulk_size": 4},
        ),
    ],
)
def test_ptb_matches_and_mxnet_reads_back_the_spec(mxnet, version, optimizer, flags):
    found = repro_kit.run("ptb-lm", mxnet=mxnet, optimizer=optimizer, device="cpu", **flags).to_dict()
    assert (found["verdict"], found["stack"]["mxnet_version"]) == ("matches", version)
    read = found["readback"]
    assert (read["optimizer"], read["hybridize"], read["flags"], read["contexts"]) == (
        optimizer,
        True,
        {name: value for name, value in flags.items() if value is not False},
        ["cpu(0)"],
    )
    assert len(found["curves"]["perplexity"]) == 20


@pytest.mark.full
def test_a_cached_op_of_1_0_loses_accumulated_gradients():
    verdicts = [
        repro_kit.run("ptb-lm", mxnet="1.0.0.post4", accumulate=2, hybridize=on, device="cpu").verdict
        for on in (True, False)
    ]
    assert verdicts == ["diverges", "matches"]


@pytest.mark.full
def test_dropout_does_not_blame_another_random_stream():
    healthy, conclusion = run_and_conclusion("bert-pretrain", mxnet="mkl-1.5.0", dropout=0.1, device="cpu")
    assert (healthy.verdict, conclusion.made_deterministic_for) == ("matches", (Chance.DROPOUT_MASKS,))
    assert (healthy.recording.spec.dropout, healthy.recording.spec.mxnet) == (0, "mkl-1.5.0")
    assert healthy.to_dict()["evened"]


@pytest.mark.full
def test_dropout_does_not_clear_a_bug():
    buggy = repro_kit.run("bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1", dropout=0.1, device="cpu")
    assert buggy.verdict == "diverges"


@pytest.mark.full
def test_a_chaotic_rate_is_judged_from_the_same_weights():
    result = repro_kit.run("ptb-lm", mxnet="1.5.0", optimizer="sgd", lr=20, clip=0, device="cpu")
    assert (result.verdict, len(result.curves["loss"])) == ("matches", 20), result.reason
    assert abs(result.free_runs.curves["loss"].y[-1] - result.free_runs.good_side.curves["loss"].y[-1]) > 0.01
