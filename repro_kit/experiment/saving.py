"""Making a baseline to pass on: with no whole path, secret argument, printed text or variable but MXNet's."""

from dataclasses import replace
from pathlib import Path

from repro_kit.compare.chance import determinism_for, random_sources
from repro_kit.core.curves import Curve
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.experiment.baselines import BaselineRuns
from repro_kit.experiment.comparison import mention_ignored_variables
from repro_kit.experiment.device import settle_device
from repro_kit.experiment.saved_maths import portable_word
from repro_kit.experiment.sides import require_support
from repro_kit.experiment.streams import streams_of
from repro_kit.io.encoding import decode
from repro_kit.io.outputs import BASELINE, Output
from repro_kit.io.paths import portable_path
from repro_kit.logs import metric_kind
from repro_kit.programs.script.source import code_or_nothing, main_file, own_modules
from repro_kit.record.baseline import Baseline
from repro_kit.record.baseline_file import keep_local_spec
from repro_kit.record.recording import Variation
from repro_kit.redact.arguments import flag_names, without_secret_arguments
from repro_kit.runs.plan import make_plan
from repro_kit.stacks.machine import require_linux

SAVED_VARIABLES = ("MXNET", "OMP", "MKL", "KMP")


def save_baseline(spec: Spec, out: Path, listener: Listener) -> Baseline:
    """The spec's own run as a baseline that needs nothing else to be judged against."""
    require_linux()
    Output.at(out, BASELINE)
    mention_ignored_variables(spec, listener)
    plan = require_support(make_plan(spec))
    plan = plan.changed({"device": settle_device([plan], listener)[0]})
    runs, program = BaselineRuns(listener, cached=True), plan.program
    made = runs.baseline(plan)
    if random_sources(made):
        determinism = determinism_for([made], made)
        variation = Variation(determinism=determinism if spec.is_script else None)
        deterministic = runs.baseline(replace(plan, spec=program.without_chance(plan.spec)), variation)
        made = replace(
            made,
            streams=streams_of(plan, listener),
            deterministic=replace(deterministic, determinism=determinism),
        )
    portable = _portable(made)
    portable.save(out)
    keep_local_spec(portable, program.anchored(made.spec))
    return portable


def _portable(baseline: Baseline) -> Baseline:
    curves = baseline.curves
    if baseline.spec.is_script:
        curves = {name: curve for name, curve in curves.items() if _is_a_metric(name, curve)}
    return replace(
        baseline.without_text(),
        spec=_portable_spec(baseline.spec),
        inputs={portable_path(name): digest for name, digest in baseline.inputs.items()},
        curves=curves,
        deterministic=baseline.deterministic and _portable(baseline.deterministic),
    )


def _is_a_metric(name: str, curve: Curve) -> bool:
    """The log reader takes any printed word or path that a number follows for one. An accuracy is worth its chart."""
    is_a_path = name.count("/") > 1
    return curve.role != "shown" or (metric_kind(name) != "other" and not is_a_path)


def _portable_spec(spec: Spec) -> Spec:
    changes: dict[str, object] = {}
    for name, value in spec.settings().items():
        if name == "env":
            saved = (variable for variable in value if variable.startswith(SAVED_VARIABLES))
            changes[name] = {variable: portable_word(value[variable]) for variable in saved}
        elif isinstance(value, str):
            changes[name] = portable_path(value)
        elif isinstance(value, tuple):
            changes[name] = tuple(map(portable_word, value))
    changes["args"] = tuple(map(portable_word, _without_secrets(spec)))
    return replace(spec.changed(changes), workload=portable_path(spec.workload))


def _without_secrets(spec: Spec) -> list[str]:
    """Its arguments. The script's own code says whether a flag such as `-p` stands for a password."""
    if not spec.args:
        return []
    files = filter(None, [main_file(spec), *own_modules(spec)])
    names = flag_names(decode(code_or_nothing(file)) for file in files)
    return without_secret_arguments(spec.args, names)
