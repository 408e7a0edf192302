"""From the settings that a script printed or was started with to the kit's own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from repro_kit.logs.model import LogRun
from repro_kit.logs.names import metric_kind, name_parts
from repro_kit.spec import MODE_FLAGS
from repro_kit.stacks.catalog import is_own_build

# Each setting, and the names that scripts have for it. Nothing else from a log reaches the command.
_PRINTED_AS = {
    "mxnet": "mxnet",
    "gluonnlp": "gluonnlp",
    "optimizer": "optimizer optim opt",
    "lr": "lr learning_rate initial_learning_rate",
    "batch_size": "total_batch_size batch_size batchsize",
    "seed": "seed random_seed",
    "dtype": "dtype",
    **{name: name for name in MODE_FLAGS},
    "dataset": "task_name",
    "accumulate": "accumulate num_accumulated",
    "devices": "gpus num_gpus",
    "kvstore": "kvstore kv_store",
    "epochs": "epochs num_epochs num_epoch",
    "steps": "num_steps training_steps",
    "warmup_ratio": "warmup_ratio",
    "max_len": "max_len max_seq_length",
    "hidden": "nhid num_hidden",
    "layers": "nlayers num_layers",
    "buckets": "num_buckets",
    "dropout": "dropout",
    "clip": "clip clip_gradient",
    "weight_decay": "wd weight_decay",
}
# By a part of a script's name: its workload, and the defaults of upstream's script that the kit does not share.
_SCRIPTS = {
    "pretrain": ("bert-pretrain", {"optimizer": "bertadam", "batch_size": "8"}),
    "finetune_classifier": ("bert-rte", {"optimizer": "bertadam", "batch_size": "32"}),
    "language_model|word_lm|ptb|lstm": ("ptb-lm", {}),
    "nmt|translat|seq2seq|transformer|sockeye": ("nmt", {}),
}


@dataclass
class Translation:
    settings: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the script's name for each of them
    notes: dict[str, str] = field(default_factory=dict)  # on a setting that was converted


def translated(run: LogRun, workload: str) -> Translation:
    found, printed = Translation(), {name.lower().replace("-", "_"): name for name in run.settings}
    defaults = _known_script(run)[1]
    if (
        run.script and workload == "ptb-lm"
    ):  # upstream's language models, whose rates are far too high for Adam
        defaults = {"optimizer": "sgd"}
    if run.script and not _known_script(run)[0]:
        found.notes["workload"] = (
            f"{run.script} may be quite unlike {workload}, which is only a guess. To judge that script itself, "
            "give `repro-kit run` its path and --against mxnet=VERSION."
        )
    for setting, names in _PRINTED_AS.items():
        source = next((printed[name] for name in names.split() if name in printed), "")
        value = run.settings.get(source, defaults.get(setting, "")).lower()
        if setting == "devices":
            value = _count_of_gpus(value, is_a_count=source != "gpus" or workload == "ptb-lm")
        # A stranger's log must not lead the kit to a path.
        is_path = setting in ("mxnet", "gluonnlp") and value and is_own_build(value, setting)
        if re.fullmatch(r"rte" if setting == "dataset" else r"[0-9a-z.-]{1,39}", value) and not is_path:
            found.settings[setting], found.sources[setting] = value, source
    if mode := {"imperative": "false", "hybrid": "true"}.get(run.settings.get("mode", "")):
        found.settings["hybridize"], found.sources["hybridize"] = mode, "mode"
    for name, value in run.settings.items():
        if re.fullmatch(r"MXNET_[A-Z0-9_]+", name) and re.fullmatch(r"[0-9]{1,9}", value):
            found.settings[f"env.{name}"], found.sources[f"env.{name}"] = value, name
    if found.sources.get("batch_size") != "total_batch_size":
        _to_the_whole_batch(found, is_per_device=workload == "bert-pretrain")
    return found


def _count_of_gpus(value: str, *, is_a_count: bool) -> str:
    if not re.fullmatch(r"\d{1,3}(,\d{1,3})*", value):
        return ""
    return str(max(1, int(value)) if is_a_count and value.isdecimal() else value.count(",") + 1)


def _to_the_whole_batch(found: Translation, *, is_per_device: bool) -> None:
    """Upstream's accumulation adds batches together, and the kit's splits one up."""
    parts = {"accumulate": "accumulated passes"} | ({"devices": "GPUs"} if is_per_device else {})
    counts = {noun: int(n) for name, noun in parts.items() if (n := found.settings.get(name, "")).isdecimal()}
    counts = {noun: count for noun, count in counts.items() if count > 1}
    if counts and (given := found.settings.get("batch_size", "")).isdecimal():
        whole = int(given)
        for count in counts.values():
            whole *= count
        found.settings["batch_size"] = str(whole)
        factors = "".join(f" × {count} {noun}" for noun, count in counts.items())
        found.notes["batch_size"] = f"The kit's --batch-size is the whole step: {given}{factors} = {whole}."


def _known_script(run: LogRun) -> tuple[str, Mapping[str, str]]:
    return next((known for part, known in _SCRIPTS.items() if re.search(part, run.script.lower())), ("", {}))


def likely_workload(run: LogRun) -> str:
    if workload := _known_script(run)[0]:
        return workload
    said = {word for series in run.series for word in name_parts(series.metric)}
    said.update(word for name in run.settings for word in name_parts(name))
    if said & {"mlm", "nsp"}:
        return "bert-pretrain"
    if said & {"bleu", "chrf", "tgt", "beam"}:
        return "nmt"
    kinds = {metric_kind(series.metric) for series in run.series}
    if "perplexity" in kinds or said & {"bptt", "nhid"}:
        # Sockeye and the Module API spell it out; the language-model scripts print `ppl`.
        return "nmt" if "perplexity" in said and "bptt" not in said else "ptb-lm"
    return "bert-rte" if "score" in kinds or "task_name" in run.settings else "bert-pretrain"
