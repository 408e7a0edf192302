"""Shapes of log beyond the samples. Each case lists every series, as metric -> {x: y}."""

import math

import pytest

from repro_kit.logs import metric_kind, read_text

INF = math.inf

CASES = {
    "script with an unnumbered validation line": (
        "step 1 loss=0.9\nmean validation output 0.12\nstep 2 loss=0.8\nmean validation output -0.3\n"
        "step 3 loss=-inf",
        {"loss": {1: 0.9, 2: 0.8, 3: -INF}, "eval mean validation output": {1: 0.12, 2: -0.3}},
    ),
    "newlines removed without a space": (
        "step 1 loss=0.9step 2 loss=0.8INFO:root:step 3 loss=0.7",
        {"loss": {1: 0.9, 2: 0.8, 3: 0.7}},
    ),
    "Sockeye 2": (
        "[2020-01-01:10:00:00:INFO:sockeye.training:__call__] E=0 B=50\ts/sec=71.1 u/sec=1.2\tppl=29.6\n"
        "[INFO:sockeye.training] Checkpoint [1]\tUpdates=50 Epoch=0 Samples=6330 Time-cost=6.8\n"
        "[INFO:sockeye.training] Checkpoint [1]\tValidation-perplexity=30.1\n"
        "[INFO:sockeye.training] Validation-perplexity has not improved, best so far: 29.3",
        {"ppl": {50: 29.6}, "eval Validation-perplexity": {50: 30.1}},
    ),
    "Gluon tutorial": (
        "training on gpu(0)\nepoch 1, loss 2.31, train acc 0.102, test acc 0.100, time 1.9 sec",
        {"loss": {1: 2.31}, "train acc": {1: 0.102}, "eval test acc": {1: 0.1}},
    ),
    "name before the counter": (
        "Loss after epoch 1: 0.5\nLoss after epoch 2: 0.4\nValidation accuracy at epoch 2 is 0.9",
        {"Loss": {1: 0.5, 2: 0.4}, "eval Validation accuracy": {2: 0.9}},
    ),
    "GluonCV ImageNet": (
        "Epoch[0] Batch [49]\tSpeed: 900.1 samples/sec\taccuracy=0.01\tlr=0.1\n"
        "Epoch[0] Batch [99]\tSpeed: 900.1 samples/sec\taccuracy=0.02\tlr=0.1\n"
        "[Epoch 0] training: accuracy=0.05\n[Epoch 0] speed: 900 samples/sec\ttime cost: 1234.5\n"
        "[Epoch 0] validation: err-top1=0.9 err-top5=0.7\n"
        "Epoch[1] Batch [49]\tSpeed: 900.1 samples/sec\taccuracy=0.1\tlr=0.1",
        {
            "accuracy": {49: 0.01, 99: 0.02, 149: 0.1},
            "accuracy (summary)": {0: 0.05},
            "eval err-top1": {0: 0.9},
            "eval err-top5": {0: 0.7},
        },
    ),
    "GluonCV COCO": (
        "[Epoch 0][Batch 99], LR: 1.00E-03, ObjLoss=100.1\n[Epoch 0] Validation: \n"
        " Average Precision  (AP) @[ IoU=0.50      | area=   all | maxDets=100 ] = 0.223\n"
        "~~~~ MeanAP @ IoU=[0.50,0.95] ~~~~\n=12.3",
        {"ObjLoss": {99: 100.1}, "eval AP@0.50_all_100": {0: 0.223}, "eval MeanAP": {0: 12.3}},
    ),
    "Keras bar": (
        "Epoch 1/2\n\r 1/50 [>.....] - ETA: 3s - loss: 2.3\b\b\r50/50 [======] - 2s 40ms/step - loss: 0.51"
        " - val_loss: 0.4\nEpoch 2/2\n50/50 [======] - 2s 40ms/step - loss: 0.31 - val_loss: 0.3",
        {"loss": {1: 0.51, 2: 0.31}, "eval val_loss": {1: 0.4, 2: 0.3}},
    ),
    "carriage returns with no bar": ("step 1 loss=0.5\rstep 2 loss=0.4\r", {"loss": {1: 0.5, 2: 0.4}}),
    "dict reprs with the split last": (
        "{'step': 1, 'loss': np.float32(0.69), 'split': 'train'}\n{'step': 1, 'loss': 0.79, 'split': 'val'}",
        {"loss": {1: 0.69}, "eval loss": {1: 0.79}},
    ),
    "metric.get() tuples": (
        "Epoch 0, Training ('accuracy', 0.78)\nEpoch 0, Validation (['accuracy', 'loss'], [0.8, 0.4])",
        {"accuracy": {0: 0.78}, "eval accuracy": {0: 0.8}, "eval loss": {0: 0.4}},
    ),
    "unnamed counters": (
        "[1,  2000] loss: 2.2\n[1,  4000] loss: 1.8\n[2,  2000] loss: 1.4\nTest: [0/79] loss 1.5",
        {"loss": {2000: 2.2, 4000: 1.8, 6000: 1.4}, "eval test loss": {0: 1.5}},
    ),
    "batches that start again with no epoch": (
        "Batch [50] acc=0.1\nBatch [100] acc=0.2\nBatch [50] acc=0.3\nBatch [100] acc=0.4",
        {"acc": {50: 0.1, 100: 0.2, 150: 0.3, 200: 0.4}},
    ),
    "a clock inside the line": ("step 3, eta 0:10:00, loss 0.5 min 0.1", {"loss": {3: 0.5}}),
    "digit grouping": (
        "Iter 1,000: Loss = 1,234.5\nIter 2,000: Loss = 0,5",
        {"Loss": {1000: 1234.5, 2000: 0.5}},
    ),
    "every line logged twice": (
        "step 1 loss=0.5\nINFO:root:step 1 loss=0.5\nstep 2 loss=0.4\nINFO:root:step 2 loss=0.4",
        {"loss": {1: 0.5, 2: 0.4}},
    ),
    "a worker that lags": (
        "".join(f"step {step} loss=0.{n}\n" for n, step in enumerate([1, 1, 2, 3, 2, 3], 1)),
        {"loss": {1: 0.1, 1.5: 0.2, 2: 0.3, 2.5: 0.5, 3: 0.4, 3.5: 0.6}},
    ),
    "an announced evaluation that prints nothing": (
        "Loading validation data\nstep 1 loss=0.5\nEvaluating...\nstep 2 loss=0.4",
        {"loss": {1: 0.5, 2: 0.4}},
    ),
    "an evaluation longer than the training": (
        "step 1 loss=0.5\nstep 2 loss=0.4\nEvaluating\nstep 1 loss=0.6\nstep 2 loss=0.7\nstep 3 loss=0.8",
        {"loss": {1: 0.5, 2: 0.4}, "eval loss": {1: 0.6, 2: 0.7, 3: 0.8}},
    ),
    "JSON Lines, nested and cut off": (
        '{"step":1,"train":{"loss":0.5},"lr":0.1}\nwarning\n{"step":2,"val":{"loss":"inf"},"f1":null}\n'
        '{"step":3,"train":{"loss":0.',
        {"train loss": {1: 0.5}, "eval val loss": {2: INF}},
    ),
    "JSON history": ('{\n "loss": [0.5, 0.4],\n "lr": [0.1, 0.1]\n}', {"loss": {1: 0.5, 2: 0.4}}),
    "long JSON rows": (
        '[{"step":1,"metric":"loss","value":0.5},{"step":1,"metric":"lr","value":0.4}]',
        {"loss": {1: 0.5}},
    ),
    "JSON logger": ('{"level": "info", "message": "step 4 loss=0.5"}', {"loss": {4: 0.5}}),
    "semicolons and decimal commas": (
        "My run\n\nstep;loss\n1.000;0,5\n2.000;0,45\nMean;0,475",
        {"loss": {1000: 0.5, 2000: 0.45}},
    ),
    "tabs with an empty cell": (
        "epoch\tloss\tval_acc\n1\t0.5\t\n2\t0.4\t91%",
        {"loss": {1: 0.5, 2: 0.4}, "eval val_acc": {2: 91}},
    ),
    "CSV with a split column": (
        'step,phase,loss\n1,train,"0,5"\n1,val,0.6',
        {"loss": {1: 0.5}, "eval loss": {1: 0.6}},
    ),
    "a closing line that repeats the last epoch": (
        "epoch 4 loss=0.512\nepoch 5 loss=0.437\nFinished: epoch 5 loss=0.44",
        {"loss": {4: 0.512, 5: 0.437}},
    ),
    "a closing line with a value of its own": (
        "epoch 4 loss=0.5\nepoch 5 loss=0.4\nDone. epoch 5 loss=0.1",
        {"loss": {4: 0.5, 5: 0.4}, "final loss": {5: 0.1}},
    ),
    "a closing line with no number": (
        "Epoch 1\nloss: 0.5\nEpoch 2\nloss: 0.4\nResult:\nloss: 0.4",
        {"loss": {1: 0.5, 2: 0.4}},
    ),
    "a last line on which only the accuracy repeats": (
        "epoch 1 loss 0.9 acc 0.5\nepoch 2 loss 0.8 acc 0.7\nepoch 2 loss 0.6 acc 0.7",
        {"loss": {1: 0.9, 2: 0.8}, "acc": {1: 0.5, 2: 0.7}, "final loss": {2: 0.6}, "final acc": {2: 0.7}},
    ),
    "two lines an epoch, with the same accuracy": (
        "epoch 1 loss 0.9 acc 0.5\nepoch 1 loss 0.8 acc 0.5\nepoch 2 loss 0.7 acc 0.7\nepoch 2 loss 0.6 acc 0.7",
        {"loss": {1: 0.9, 1.5: 0.8, 2: 0.7, 2.5: 0.6}, "acc": {1: 0.5, 1.5: 0.5, 2: 0.7, 2.5: 0.7}},
    ),
    "a name that a line repeats for its evaluation": (
        "epoch 1 acc 0.5 val_loss 0.9 acc 0.4\nepoch 2 acc 0.7 val_loss 0.8 acc 0.6",
        {"acc": {1: 0.5, 2: 0.7}, "eval val_loss": {1: 0.9, 2: 0.8}, "eval acc": {1: 0.4, 2: 0.6}},
    ),
    "a closing score under the name of a validation curve": (
        "step 10 loss=0.9 val_acc=0.5\nstep 20 loss=0.8 val_acc=0.6\nval_acc=0.71",
        {"loss": {10: 0.9, 20: 0.8}, "eval val_acc": {10: 0.5, 20: 0.6}, "eval final val_acc": {20: 0.71}},
    ),
    "closing scores after batches that start again": (
        "Epoch[0] Batch [10] accuracy=0.1\nEpoch[0] Batch [20] accuracy=0.2\nEpoch[1] Batch [10] accuracy=0.3\n"
        "Epoch[1] Batch [20] accuracy=0.4\n[('accuracy', 0.97)]\ntest f1: 0.91",
        {
            "accuracy": {10: 0.1, 20: 0.2, 30: 0.3, 40: 0.4},
            "final accuracy": {40: 0.97},
            "eval test f1": {40: 0.91},
        },
    ),
    "a closing score after batches that start again with no epoch": (
        "Batch [50] acc=0.1\nBatch [100] acc=0.2\nBatch [50] acc=0.3\nBatch [100] acc=0.4\ntest acc=0.5",
        {"acc": {50: 0.1, 100: 0.2, 150: 0.3, 200: 0.4}, "eval test acc": {200: 0.5}},
    ),
    "a closing score after an evaluation that names the step": (
        "step 10 loss=0.9\nstep 20 loss=0.8\nstep 25 val_acc=0.6\ntest acc=0.5",
        {"loss": {10: 0.9, 20: 0.8}, "eval val_acc": {25: 0.6}, "eval test acc": {25: 0.5}},
    ),
    "evaluations that begin in a later epoch": (
        "Epoch 0 Batch 1 loss=0.9\nEpoch 0 Batch 2 loss=0.8\nEpoch 1 Batch 1 loss=0.7\nval acc 0.3\n"
        "Epoch 1 Batch 2 loss=0.6\nval acc 0.4",
        {"loss": {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}, "eval val acc": {3: 0.3, 4: 0.4}},
    ),
    "a closing line after one epoch": ("epoch 1 acc=0.5\nFinal: epoch 1 acc=0.5", {"acc": {1: 0.5}}),
    "workers that agree at the end": (
        "step 1 loss=0.5\nstep 1 loss=0.6\nstep 2 loss=0.4\nstep 2 loss=0.4",
        {"loss": {1: 0.5, 1.5: 0.6, 2: 0.4, 2.5: 0.4}},
    ),
    "a checkpoint that repeats its step": (
        "step 1 loss=0.5\nstep 2 loss=0.4\nSaved: step 2 loss=0.4\nstep 3 loss=0.3",
        {"loss": {1: 0.5, 2: 0.4, 3: 0.3}},
    ),
    "one metric on two sets": (
        "[Epoch 1][news] val acc=0.5\n[Epoch 1][wiki] val acc=0.6\n[Epoch 2][news] val acc=0.7",
        {"eval news val acc": {1: 0.5, 2: 0.7}, "eval wiki val acc": {1: 0.6}},
    ),
    "a tag that tells nothing apart": ("[main] epoch 1 val acc=0.5", {"eval val acc": {1: 0.5}}),
    "a cost among timings": (
        "iter_0batch_1cost=0.5\niter_0batch_1forward_cost=0.01\niter_0batch_2cost=0.4",
        {"cost": {1: 0.5, 2: 0.4}},
    ),
    "counters padded like octal": (
        "Batch #010 loss=0.5\nBatch #011 loss=0.4\nBatch#012: loss=0.3",
        {"loss": {10: 0.5, 11: 0.4, 12: 0.3}},
    ),
    "a table with octal tabs": ("epoch#011loss#0121#0110.5#0122#0110.4", {"loss": {1: 0.5, 2: 0.4}}),
    "SageMaker's thread number": (
        "".join(
            f"[03/04/2020 09:12:45 INFO 139700000000064] Epoch[{n}] Train-accuracy=0.{n}\n" for n in (1, 2)
        ),
        {"Train-accuracy": {1: 0.1, 2: 0.2}},
    ),
    "SageMaker's timers": (
        "".join(
            f'step {n} loss=0.{n}\n#metrics {{"Metrics": {{"update.time": {{"max": {n}.5}}}}}}\n'
            for n in (1, 2)
        ),
        {"loss": {1: 0.1, 2: 0.2}},
    ),
    "an earlier epoch that is restored": (
        "epoch 1 loss=0.5\nepoch 2 loss=0.6\nRestored weights from epoch 1 loss=0.5",
        {"loss": {1: 0.5, 2: 0.6}},
    ),
    "printed data frame": ("   step  loss\n0    10   0.5\n1    20   0.4", {"loss": {10: 0.5, 20: 0.4}}),
}


@pytest.mark.parametrize(("text", "wanted"), CASES.values(), ids=CASES)
def test_reads(text, wanted):
    (run,) = read_text(text)
    names = {"train": "{}", "eval": "eval {}"}
    assert {names[s.split].format(s.metric): dict(zip(s.x, s.y, strict=True)) for s in run.series} == wanted


@pytest.mark.parametrize(
    ("escape", "tab", "back"),
    [
        ("#033", "#011", "#015"),
        (r"\033", r"\011", r"\015"),
        (r"\x1b", r"\x09", r"\x0d"),
        (r"\e", r"\t", r"\r"),
        (r"\u001b", r"\t", r"\r"),
        ("^[", "^I", "^M"),
    ],
)
def test_control_characters_that_are_spelled_out(escape, tab, back):
    lines = (
        f"{escape}[34mEpoch[0] Batch [{n}]{tab}Speed: 9.5 samples/sec{tab}acc=0.{n}{tab}mse=2.{n}{back}{escape}[0m"
        for n in (1, 2)
    )
    (run,) = read_text("\n".join(lines))
    assert [(s.metric, s.x, s.y) for s in run.series] == [
        ("acc", (1, 2), (0.1, 0.2)),
        ("mse", (1, 2), (2.1, 2.2)),
    ]


def test_values_with_no_step_are_counted_from_one():
    (series,) = read_text("batch: 32\nloss: 0.5\na warning\nloss: nan\nloss: 0.3")[0].series
    assert (series.axis, series.x) == ("line", (1, 2, 3))
    assert math.isnan(series.y[1])


def test_keeps_the_last_printed_digit_and_whole_steps():
    (series,) = read_text("step 1 loss=1.234\nstep 2 loss=1.234e-04\nstep 3 loss=12")[0].series
    assert series.last_digit == (0.001, 1e-7, 1)
    assert [type(x) for x in series.x] == [int, int, int]


@pytest.mark.parametrize(
    "text",
    [
        "step 1 loss=0.5\nstep 2 loss=0.4\nand now with 1.5:\nstep 1 loss=0.6\nstep 2 loss=0.7",
        "Epoch 1/2\nloss: 0.5\nEpoch 2/2\nloss: 0.4\nEpoch 1/2\nloss: 0.6\nEpoch 2/2\nloss: 0.7",
        "Namespace(a=1)\nloss: 0.5\nloss: 0.4\nNamespace(a=2)\nloss: 0.6\nloss: 0.7",
        "step,loss\n1,0.5\n2,0.4\nstep,loss\n1,0.6\n2,0.7",
        "run,step,loss\nold,1,0.5\nnew,1,0.6\nold,2,0.4\nnew,2,0.7",
    ],
)
def test_two_runs_in_one_paste(text):
    assert [run.series[0].y for run in read_text(text)] == [(0.5, 0.4), (0.6, 0.7)]


@pytest.mark.parametrize(
    "header",
    [
        "INFO:root:Namespace(batch_size=32, gpus=[0, 1], note='a, b)', lr=0.1, loss_weight=0.5)",
        "$ python train.py --batch-size 32 --loss-type 4 --lr=0.1",
        "lr=0.1 batch_size=32 epochs=3 alpha=0.5",
        "batch_size: 32\nlr: 0.1",
        '{"config": {"batch_size": 32, "lr": 0.1}}',
    ],
)
def test_settings_are_not_metrics(header):
    (run,) = read_text(f"{header}\nstep 1 loss=0.5\nlr: 0.05\nstep 2 loss=0.4")
    assert (run.settings["batch_size"], run.settings["lr"]) == ("32", "0.1")
    assert [series.metric for series in run.series] == ["loss"]


def test_a_bug_report_has_no_metrics():
    report = (
        "I use MXNet 1.5.1 on Ubuntu 18.04 with CUDA 10.1. The loss went from 3.2 to 7.4.\n"
        'File "a.py", line 3, in <module>\nMXNetError: [10:00:00] src/a.cc:12: CUDA error: 77\nnumpy==1.16'
    )
    assert read_text(report) == []


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("loss", "mlm_loss nll Train-CrossEntropy SmoothL1 RPNL1Loss lossvalue err-top1 MAE"),
        ("perplexity", "ppl Validation-perplexity"),
        ("score", "nsp_acc top1 mAP f1 bleu-val mIoU pixAcc Train-top_k_accuracy_5"),
        ("other", "grad_norm l2_norm Value aeroplane"),
    ],
)
def test_metric_kinds(kind, names):
    assert {name: metric_kind(name) for name in names.split()} == dict.fromkeys(names.split(), kind)
