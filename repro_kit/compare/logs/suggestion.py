"""The `repro-kit run` command that is nearest to what a log shows."""

import re
import shlex
from collections.abc import Mapping

from repro_kit import values
from repro_kit.errors import KitError
from repro_kit.logs.model import LogRun
from repro_kit.logs.names import metric_kind, name_parts
from repro_kit.plan import Plan, make_plan
from repro_kit.spec import MODE_FLAGS, SETTINGS, Spec, flag
from repro_kit.stacks.catalog import is_own_build
from repro_kit.workloads import WORKLOADS

# Each setting, and the names that scripts print it under. Nothing else from a log reaches the command.
_PRINTED_AS = {
    "mxnet": ("mxnet",),
    "gluonnlp": ("gluonnlp",),
    "optimizer": ("optimizer", "optim", "opt"),
    "lr": ("lr", "learning_rate", "initial_learning_rate"),
    "batch_size": ("batch_size", "batchsize"),
    "seed": ("seed", "random_seed"),
    "dtype": ("dtype",),
    **{name: (name,) for name in MODE_FLAGS},
}


def suggest(reference: LogRun, suspect: LogRun) -> str:
    """Runs the suspect's settings, against the first thing that should not have changed the result."""
    printed, guess = _settings(suspect.settings), _workload(suspect)
    version = {"mxnet": printed.get("mxnet")}
    workload = next((name for name in (guess, *WORKLOADS) if _would_run(name, version)), guess)
    command, ours = ["repro-kit", "run", workload], dict[str, str]()
    for name, value in printed.items():
        if not _would_run(workload, ours | {name: value}):
            continue
        ours[name] = value
        if name in MODE_FLAGS:
            command.append(flag(name if values.switch(value) else f"no_{name}"))
        else:
            command += ["--env", f"{name[4:]}={value}"] if name.startswith("env.") else [flag(name), value]
    for name, value in _settings(reference.settings).items():
        is_execution = name not in SETTINGS or not SETTINGS[name].maths
        if is_execution and ours.get(name, value) != value and _plan(workload, {name: value}):
            return shlex.join([*command, "--against", f"{name}={value}"])
    return shlex.join(command)


def _plan(workload: str, settings: Mapping[str, str | None]) -> Plan | None:
    """Asked of the code that `run` asks, so that the two cannot disagree."""
    try:
        return make_plan(Spec(workload).changed(settings))
    except KitError:
        return None


def _would_run(workload: str, settings: Mapping[str, str | None]) -> bool:
    return (plan := _plan(workload, settings)) is not None and not plan.refusal


def _settings(printed: Mapping[str, str]) -> dict[str, str]:
    plain = {name.lower().replace("-", "_"): value.lower() for name, value in printed.items()}
    found = {}
    for setting, names in _PRINTED_AS.items():
        value = next((plain[name] for name in names if name in plain), "")
        # A stranger's log must not lead the kit to a path.
        if re.fullmatch(r"[0-9a-z.-]{1,39}", value) and not (setting == "mxnet" and is_own_build(value)):
            found[setting] = value
    for name, value in printed.items():
        if re.fullmatch(r"MXNET_[A-Z0-9_]+", name) and re.fullmatch(r"[0-9]{1,9}", value):
            found[f"env.{name}"] = value
    return found


def _workload(run: LogRun) -> str:
    said = {word for series in run.series for word in name_parts(series.metric)}
    said.update(word for name in run.settings for word in name_parts(name))
    if said & {"mlm", "nsp"}:
        return "bert-pretrain"
    if said & {"bleu", "chrf", "tgt", "beam"}:
        return "nmt"
    kinds = {metric_kind(series.metric) for series in run.series}
    if "perplexity" in kinds:
        # Sockeye and the Module API spell it out; the language-model scripts print `ppl`.
        return "nmt" if "perplexity" in said and "bptt" not in said else "ptb-lm"
    return "bert-rte" if "score" in kinds else "bert-pretrain"
