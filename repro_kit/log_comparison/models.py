"""Which built-in workload a log is of. A loss or an accuracy says nothing of the model, so most are of none."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from repro_kit.logs.model import LogRun
from repro_kit.logs.names import name_parts


class Model(NamedTuple):
    """A log is of it if upstream's script printed it, or if it has every word of one set of `marks`."""

    workload: str
    scripts: tuple[str, ...]
    marks: tuple[set[str], ...]  # the names of settings, words of the names of metrics, and `setting=value`
    family: str  # a pattern that any architecture which the log names must fit
    defaults: Mapping[str, str]  # those of upstream's script that the kit does not share


_MODELS = (
    Model(
        "bert-pretrain",
        ("run_pretraining.py", "run_pretraining_hvd.py"),
        ({"mlm", "nsp"},),
        "^bert",
        {"optimizer": "bertadam", "batch_size": "8"},
    ),
    Model(
        "bert-rte",
        ("finetune_classifier.py",),
        ({"bert_model", "task_name"},),
        "^bert",
        {"optimizer": "bertadam", "batch_size": "32"},
    ),
    Model(
        "ptb-lm",
        ("word_language_model.py", "lstm_bucketing.py"),
        ({"bptt", "nhid"},),
        "lstm",
        {"optimizer": "sgd"},  # upstream's language models have rates that are far too high for Adam
    ),
    Model("nmt", ("train_gnmt.py",), ({"encoder=rnn", "decoder=rnn"},), "rnn|lstm", {}),
)
_ARCHITECTURE_SETTINGS = ("model", "bert_model", "network", "encoder", "decoder")


def model_of(run: LogRun) -> Model | None:
    said = {word for series in run.series for word in name_parts(series.metric)}
    said.update(run.settings, (f"{name}={value}" for name, value in run.settings.items()))
    architectures = [run.settings[name].lower() for name in _ARCHITECTURE_SETTINGS if name in run.settings]
    for model in _MODELS:
        is_marked = run.script in model.scripts or any(marks <= said for marks in model.marks)
        if is_marked and all(re.search(model.family, each) for each in architectures):
            return model
    return None
