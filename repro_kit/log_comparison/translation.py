"""From the settings that a script printed or was started with to the kit's own."""

import math
import re
from dataclasses import dataclass, field

from repro_kit.core.advice import Option
from repro_kit.core.spec import MODE_FLAGS
from repro_kit.log_comparison.models import Model
from repro_kit.logs.model import LogRun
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
_HYBRIDIZE_OF_MODE = {"imperative": "false", "hybrid": "true"}
_PARTS_OF_A_BATCH = {"accumulate": "accumulated passes", "devices": "GPUs"}


@dataclass
class Translation:
    settings: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the script's name for each of them
    notes: dict[str, str] = field(default_factory=dict)  # on a setting that was converted

    def add(self, setting: str, value: str, source: str) -> None:
        self.settings[setting] = value
        self.sources[setting] = source


def translated(run: LogRun, model: Model) -> Translation:
    found = Translation()
    _add_options(found, run, model)
    if hybridize := _HYBRIDIZE_OF_MODE.get(run.settings.get("mode", "")):
        found.add("hybridize", hybridize, source="mode")
    for name, value in run.settings.items():
        if re.fullmatch(r"MXNET_[A-Z0-9_]+", name) and re.fullmatch(r"[0-9]{1,9}", value):
            found.add(f"env.{name}", value, source=name)
    if found.sources.get("batch_size") != "total_batch_size":
        _to_the_whole_batch(found, is_per_device=model.workload == "bert-pretrain")
    return found


def release_in(run: LogRun) -> str:
    """The MXNet that the log names, or nothing."""
    release = run.settings.get("mxnet", "").lower()
    return release if _is_safe("mxnet", release) else ""


def _add_options(found: Translation, run: LogRun, model: Model) -> None:
    printed = {name.lower().replace("-", "_"): name for name in run.settings}
    defaults = model.defaults if run.script else {}
    for setting, names in _PRINTED_AS.items():
        source = next((printed[name] for name in names.split() if name in printed), "")
        value = run.settings.get(source, defaults.get(setting, "")).lower()
        if setting == "devices":
            value = _count_of_gpus(value, is_a_count=source != "gpus" or model.workload == "ptb-lm")
        if _is_safe(setting, value):
            found.add(setting, value, source)


def _is_safe(setting: str, value: str) -> bool:
    """A stranger's log must not lead the kit to a path."""
    if setting == "dataset":
        return value == "rte"
    if not re.fullmatch(r"[0-9a-z.-]{1,39}", value):
        return False
    return not (setting in ("mxnet", "gluonnlp") and is_own_build(value, setting))


def _count_of_gpus(value: str, *, is_a_count: bool) -> str:
    if not re.fullmatch(r"\d{1,3}(,\d{1,3})*", value):
        return ""
    if is_a_count and value.isdecimal():
        return str(max(1, int(value)))
    return str(value.count(",") + 1)  # a list of their ids


def _to_the_whole_batch(found: Translation, *, is_per_device: bool) -> None:
    """Upstream's accumulation adds batches together, and the kit's splits one up."""
    parts = ("accumulate", "devices") if is_per_device else ("accumulate",)
    counts = {}
    for setting in parts:
        count = found.settings.get(setting, "")
        if count.isdecimal() and int(count) > 1:
            counts[setting] = int(count)
    given = found.settings.get("batch_size", "")
    if counts and given.isdecimal():
        whole = int(given) * math.prod(counts.values())
        found.settings["batch_size"] = str(whole)
        factors = "".join(f" × {count} {_PARTS_OF_A_BATCH[setting]}" for setting, count in counts.items())
        found.notes["batch_size"] = (
            f"The kit's {Option('batch_size')} is the whole step: {given}{factors} = {whole}."
        )
