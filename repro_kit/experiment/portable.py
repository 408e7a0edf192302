"""A baseline as it is saved, to be passed on: with no whole path, secret argument or variable but MXNet's."""

import re
from dataclasses import replace

from repro_kit.compare.baseline import Baseline
from repro_kit.paths import portable_path
from repro_kit.redact.arguments import without_secret_arguments
from repro_kit.spec import Spec

_PRINTED_PATH = re.compile(r"(?<![\w.])/[\w.-]+/\S*")  # which no comparison of two lines looks at
SAVED_VARIABLES = ("MXNET", "OMP", "MKL", "KMP")


def without_local_paths(baseline: Baseline) -> Baseline:
    computed = baseline.computed
    if computed:
        values = (replace(each, text=_PRINTED_PATH.sub("/a/path", each.text)) for each in computed.values)
        computed = replace(computed, values=tuple(values))
    return replace(
        baseline,
        spec=_portable(baseline.spec),
        inputs={portable_path(name): digest for name, digest in baseline.inputs.items()},
        # The reader takes a printed path that a number follows for a metric.
        curves={name: c for name, c in baseline.curves.items() if c.role != "shown" or name.count("/") < 2},
        computed=computed,
        without_chance=baseline.without_chance and without_local_paths(baseline.without_chance),
    )


def _portable(spec: Spec) -> Spec:
    def word(text: str) -> str:
        return "=".join(map(portable_path, text.split("=")))

    changes: dict[str, object] = {}
    for name, value in spec.settings().items():
        if name == "env":
            changes[name] = {
                each: word(text) for each, text in value.items() if each.startswith(SAVED_VARIABLES)
            }
        elif isinstance(value, str | tuple):
            changes[name] = portable_path(value) if isinstance(value, str) else tuple(map(word, value))
    changes["args"] = tuple(map(word, without_secret_arguments(spec.args or ())))
    return replace(spec.changed(changes), workload=portable_path(spec.workload))
