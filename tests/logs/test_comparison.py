import csv
import io
import json
import math
import random
from pathlib import Path

import pytest

import repro_kit
from repro_kit.core.errors import KitError
from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.log_comparison.findings import GrossGap, NothingShared
from repro_kit.logs import read_file, read_text

SAMPLES = Path(__file__).parent / "samples"
NAN = math.nan
LSTM = "Namespace(model='lstm', bptt=35, nhid=None)\n"
GOOD = [1.65551, 3.3541, 2.86958, 2.53454, 2.13252, 1.3658, 1.00501, 0.82224, 0.54528, 0.53212]
BAD = [1.65551, 7.84039, 7.80324, 7.6926, 7.72376, 7.62214, 7.49625, 7.4741, 7.30681, 7.61227]


def log(values, metric="loss", digits=5, header=""):
    return header + "".join(f"\n[step {2 * n + 1}] {metric}={y:.{digits}f}" for n, y in enumerate(values))


def compare(*texts, against=0):
    return compare_runs(
        [run for name, text in zip("abc", texts, strict=False) for run in read_text(text, name)], against
    )


def outcome(comparison):
    return comparison.verdict, comparison.first_step, comparison.worse


def evidence(comparison):
    return comparison.findings[0].evidence


def test_a_gross_lasting_gap_diverges_where_it_opens():
    comparison = compare(log(GOOD), log(BAD))
    assert outcome(comparison) == ("diverges", 3, "b")
    found = evidence(comparison)
    assert isinstance(found, GrossGap)
    assert (found.gap.a, found.gap.b, found.gap.first_difference) == (tuple(GOOD), tuple(BAD), 1)


def test_the_first_run_of_a_paste_can_be_the_worse():
    assert outcome(compare((log(BAD) + log(GOOD)).replace("\n", " "))) == ("diverges", 3, "a (run 1)")


@pytest.mark.parametrize(
    ("metric", "a", "b", "wanted"),
    [
        ("loss", [8.02, 6.85, 6.61], [NAN, 7.27, 7.26], ("diverges", 1, "b")),
        ("loss", [3, 2, NAN], [3, 2], ("diverges", 5, "a")),
        ("loss", [3, 2, NAN], [3, NAN, NAN], ("diverges", 3, "b")),
        ("loss", [3, NAN], [3, NAN], ("matches", None, None)),
        ("loss", [8.3, 7.1, 6.4, 6.0, 5.8], [8.3, 7.9, 7.7, 7.6, 7.5], ("diverges", 3, "b")),
        ("loss", GOOD * 4, GOOD * 3 + GOOD[:6] + [90] * 4, ("diverges", 73, "b")),
        ("loss", GOOD, [*GOOD[:4], 50, *GOOD[5:]], ("cannot-tell", 9, None)),
        ("loss", GOOD, [y * 1.05 for y in GOOD], ("cannot-tell", 1, "b")),
        ("loss", [2.3, 0.5, 0.01, 0.001, 0.001], [2.3, 0.5, 0.02, 0.004, 0.004], ("cannot-tell", 5, "b")),
        ("loss", [0.5], [5.0], ("cannot-tell", 1, "b")),
        ("loss", [2.3, 0.8, 0.4], [2.3, 1.3, 0.7], ("cannot-tell", 3, "b")),
        ("loss", GOOD[:4], [*BAD[:3], 9], ("diverges", 3, "b")),
        ("ppl", [1264, 83, 55, 33, 21, 12.6], [1086, 240, 211, 171, 147, 111.2], ("diverges", 3, "b")),
        ("ppl", [math.inf, 900, 300], [math.inf, 910, 305], ("cannot-tell", 3, "b")),
        ("acc", [0.3, 0.6, 0.8, 0.9], [0.3, 0.31, 0.3, 0.32], ("diverges", 3, "b")),
        ("acc", [30, 60, 80, 90], [30, 62, 83, 92], ("cannot-tell", 3, "a")),
        ("acc", [0.3, 0.6, 0.8, 0.9], [30, 60, 80, 90], ("cannot-tell", 1, None)),
    ],
)
def test_the_rule(metric, a, b, wanted):
    assert outcome(compare(log(a, metric), log(b, metric))) == wanted


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_other_seeds_of_one_run_never_diverge(noise):
    def seeded(seed):
        draw = random.Random(seed)
        return log([(0.3 + 2 * math.exp(-n / 8)) * draw.lognormvariate(0, noise) for n in range(30)])

    assert {compare(seeded(seed), seeded(seed + 100)).verdict for seed in range(20)} == {"cannot-tell"}


def test_matches_means_the_printed_digits():
    assert compare(log(GOOD), log(GOOD[:5], digits=2)).verdict == "matches"
    assert [gap.x for gap in evidence(compare(log(GOOD), log(GOOD[:5]))).gaps] == [(1, 3, 5, 7, 9)]
    assert outcome(compare(log([0.5, 0.4], digits=4), log([0.5, 0.4001], digits=4)))[:2] == ("cannot-tell", 3)


def test_a_dropped_trailing_zero_does_not_widen_the_match():
    assert (
        compare("loss: 0.612\nloss: 0.5\nloss: 0.437", "loss: 0.612\nloss: 0.54\nloss: 0.437").first_step == 2
    )


def test_runs_align_by_epoch_and_batch_and_by_meaning():
    def epochs(name, *numbers):
        return "".join(f"Epoch[{e}] Batch [{b}] {name}=0.{e}{b}\n" for e in numbers for b in (10, 20))

    comparison = compare(epochs("Train-accuracy", 0, 1, 2), epochs("acc", 2))
    assert comparison.verdict == "matches"
    assert comparison.runs[1].series[0].x == (50, 60)
    assert comparison.runs[1].series[0].positions == ((2, 10), (2, 20))


@pytest.mark.parametrize(("other", "missing"), [("step 1 acc=0.5", "metric"), ("step 2 loss=0.5", "step")])
def test_nothing_in_common_cannot_tell(other, missing):
    comparison = compare("step 1 loss=0.5", other)
    assert (comparison.verdict, evidence(comparison)) == ("cannot-tell", NothingShared(missing))


def test_the_gravest_of_several_runs_decides():
    assert outcome(compare(log(GOOD), log(GOOD), log(BAD))) == ("diverges", 3, "c")
    findings = compare(log(GOOD), log(GOOD), log(BAD), against=2).findings
    assert [(each.run.name, each.baseline.name) for each in findings] == [("a", "c"), ("b", "c")]
    with pytest.raises(KitError, match="no run 3"):
        compare(log(GOOD), log(GOOD), against=2)


def test_only_the_samples_with_a_real_nan_raise_an_alarm():
    paths = [path for path in SAMPLES.glob("*.log") if path.stem != "timings-called-cost"]
    found = {path.stem: outcome(compare_runs(read_file(path)))[:2] for path in paths}
    assert {name: result for name, result in found.items() if result[0]} == {
        "ssd-nan-per-class": ("diverges", 399),
        "two-runs-one-paste": ("diverges", 99),
        "value-and-running-mean": ("diverges", 400),
    }


def test_only_a_nan_that_follows_speedometers_reset_is_harmless():
    speedometer = "Epoch[0] Batch [{0}] Speed: 9.5 samples/sec mse={1}\n"
    echoed = speedometer + "epoch 0 batch {0} Train-mse=nan\n"
    assert compare(echoed.format(1, 0.5) + echoed.format(2, 0.4)).verdict is None
    assert outcome(compare(echoed.format(1, 0.5) + echoed.format(2, NAN))) == ("diverges", 2, "a")
    assert compare(speedometer.format(1, 0.5) + speedometer.format(1, NAN)).verdict == "diverges"


def test_a_nan_score_or_an_overflowing_norm_is_no_alarm():
    assert (
        compare("step 1 loss=0.5 f1=nan grad_norm=inf\nstep 2 loss=0.4 f1=0.1 grad_norm=2.5").verdict is None
    )


def test_settings_come_first_and_shape_the_suggestion():
    header = "mxnet-cu101=={}\nNamespace(lr={}, optimizer='bertadam', batch_size=32, seed=None)"
    comparison = compare(
        log(BAD, "nsp_acc=0.5 mlm_loss", header=header.format("1.5.0", "2e-05")),
        log(GOOD, "nsp_acc=0.5 mlm_loss", header=header.format("1.4.1", "0.001")),
    )
    assert comparison.settings_differences == {"mxnet": ("1.5.0", "1.4.1"), "lr": ("2e-05", "0.001")}
    assert comparison.suggestion == (
        "repro-kit run bert-pretrain --mxnet 1.5.0 --lr 2e-05 --batch-size 32 --against mxnet=1.4.1"
    )
    assert "optimizer" in comparison.dropped  # since 1.4.1 has no bertadam
    text = comparison.describe()
    places = [
        text.index(part)
        for part in ("lr: 2e-05 in a, 0.001 in b", "the baseline: a", "10 values", "repro-kit", "diverges:")
    ]
    assert places == sorted(places)


def test_the_suggestion_takes_only_values_that_the_kit_knows():
    text = log(
        GOOD,
        "ppl",
        header="Namespace(bptt=35, nhid=None, optimizer='ftml', lr='1; echo hi', dtype='$(id)', seed=7)",
    )
    assert compare(text).suggestion == "repro-kit run ptb-lm --seed 7"


@pytest.mark.parametrize(
    ("metric", "header", "command"),
    [
        ("ppl", LSTM + "Namespace(batch_size=4096, lr=1e4, seed=7)", "ptb-lm --seed 7"),
        ("ppl", LSTM + "Namespace(hybridize=False, static_alloc=True)", "ptb-lm --no-hybridize"),
        ("ppl", LSTM + "mxnet==1.5.7\nNamespace(batch_size=256)", "ptb-lm --batch-size 256"),
        (
            "ppl",
            LSTM + "mxnet==1.2.0\nNamespace(optimizer='lamb', static_alloc=True)",
            "ptb-lm --mxnet 1.2.0",
        ),
        ("bleu", "Namespace(encoder='rnn', decoder='rnn', hybridize=True, dtype='float16')", "nmt"),
        ("nsp_acc=0.5 mlm_loss", "mxnet==1.1.0", "bert-pretrain"),
        ("loss", "Namespace(bert_model='bert_12_768_12', task_name='RTE')", "bert-rte --dataset rte"),
    ],
)
def test_the_suggestion_is_a_command_that_run_accepts(metric, header, command):
    assert compare(log(GOOD, metric, header=header)).suggestion == f"repro-kit run {command}"


@pytest.mark.parametrize(
    "pasted",
    [
        log(GOOD, "accuracy=0.5 loss", header="Namespace(network='mlp', lr=0.1)"),
        log(GOOD),
        log(GOOD, "ppl"),
        log(GOOD, "bleu"),
        log(GOOD, "ppl", header="Namespace(model='gru', bptt=35, nhid=200)"),
        log(GOOD, header="Namespace(model_name='xlnet', task_name='RTE')"),
        "python train_imagenet.py --network resnet --lr 0.1",
        "python pretrain_autoencoder.py --lr 0.1",
        "python lstm_ocr_train.py --lr 0.1",
        "python -m sockeye.train --encoder transformer",
    ],
)
def test_a_log_of_another_model_is_offered_no_workload(pasted):
    comparison = repro_kit.compare_logs(pasted)
    assert (comparison.suggestion, comparison.dropped) == ("", ())
    assert "`repro-kit run SCRIPT --mxnet VERSION --against mxnet=OTHER`" in comparison.describe()


def test_the_advice_for_a_script_takes_the_releases_that_the_logs_name():
    comparison = compare(log(GOOD, header="mxnet==1.4.1"), log(BAD, header="mxnet==1.5.0"))
    assert "run SCRIPT --mxnet 1.5.0 --against mxnet=1.4.1" in comparison.suggestion_notes[0]


def test_a_closing_score_keeps_its_step_beside_a_run_that_began_sooner():
    def epochs(*numbers):
        batches = (f"Epoch[{e}] Batch [{b}] loss=0.{e}{b}\n" for e in numbers for b in (10, 20))
        return "".join(batches) + "test acc=0.9"

    comparison = compare(epochs(0, 1, 2), epochs(1, 2))
    assert [series.x[-1] for run in comparison.runs for series in run.series] == [60] * 4


def test_json_is_strict():
    result = json.loads(json.dumps(compare(log([1, NAN, math.inf, -math.inf])).to_dict(), allow_nan=False))
    assert (result["verdict"], result["first_step"]) == ("diverges", 3)
    assert result["runs"][0]["series"][0]["y"] == [1, "nan", "inf", "-inf"]


@pytest.mark.parametrize(
    "text",
    ["step,=cmd(),<script>\n1,-0.5,0.1\n", "step 1 =cmd()=-0.5 <script>=0.1\nstep 2 =cmd()=0.4 <script>=0.2"],
)
def test_names_stay_text_in_a_spreadsheet(text):
    rows = list(csv.DictReader(io.StringIO(compare_runs(read_text(text, "@name")).to_csv())))
    assert {row["metric"] for row in rows} == {"'=cmd()", "<script>"}
    assert (rows[0]["run"], rows[0]["y"]) == ("'@name", "-0.5")


def test_control_characters_do_not_reach_the_terminal():
    runs = read_text('{"step": 1, "loss\\u001b]0;x\\u0007\\n\\u009b": NaN}', "a\x1b[2J")
    assert compare_runs(runs).describe().replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("pasted", "command", "dropped"),
    [
        (
            "$ python run_pretraining.py --gpus 0,1 --batch_size 8 --accumulate 4 \\\n  --warmup_ratio=0.5 "
            "--num_steps 20 --data '/mine/*.npz' --pretrained",
            "bert-pretrain --optimizer bertadam --batch-size 64 --accumulate 4 --devices 2 --steps 20 "
            "--warmup-ratio 0.5",
            ("data",),
        ),
        (
            "python3 finetune_classifier.py --task_name RTE --accumulate 2 --epochs 3 --max_len 80 --gpu 0",
            "bert-rte --optimizer bertadam --batch-size 64 --dataset rte --accumulate 2 --epochs 3 --max-len 80",
            ("gpu",),
        ),
        (
            "export MXNET_SAFE_ACCUMULATION=0\npython word_language_model.py --gpus 8 --nhid 650 --emsize 650 "
            "--epochs 40 --mode imperative",
            "ptb-lm --optimizer sgd --devices 8 --epochs 40 --hidden 650 --no-hybridize "
            "--env MXNET_SAFE_ACCUMULATION=0 --steps 2000",
            ("emsize",),
        ),
        (
            "python -m sockeye.train --num-layers 2 --encoder rnn --decoder rnn",
            "nmt --layers 2",
            ("encoder", "decoder"),
        ),
    ],
)
def test_a_command_line_alone_gives_the_kits_and_names_what_was_dropped(pasted, command, dropped):
    comparison = repro_kit.compare_logs(pasted)
    assert (comparison.suggestion, comparison.dropped) == (f"repro-kit run {command}", dropped)
    assert comparison.verdict is None and dropped[0] in comparison.notes_on_the_suggestion()[-1]


def test_a_nightly_leads_to_its_commit():
    assert (
        "--before=2019-04-26T23:59Z"
        in compare(log(GOOD, "ppl", header="mxnet-cu90==1.5.0b20190426")).describe()
    )
    with pytest.raises(KitError, match=r"nightlies are gone.*--repo CLONE"):
        repro_kit.run("nmt", mxnet="1.5.0b20190426")
