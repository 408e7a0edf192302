"""What in a stranger's report could run code or read this machine's files."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Container, Iterator, Mapping
from typing import Any

from repro_kit.core.advice import UNPACKING, Option
from repro_kit.core.spec import Spec
from repro_kit.inputs.datasets import local_inputs
from repro_kit.inputs.hub import GOOGLES_OWN, is_hub_name
from repro_kit.report.contents import Attachment, Contents, script_name
from repro_kit.report.markdown import as_lines, visible
from repro_kit.stacks import catalog

# Named one by one: MXNET_LIBRARY_PATH loads a library, and others name files, folders or servers.
_SWITCHES = """
    BACKWARD_DO_MIRROR CPU_PRIORITY_NTHREADS CPU_WORKER_NTHREADS CUDA_ALLOW_TENSOR_CORE
    CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION CUDNN_AUTOTUNE_DEFAULT ELIMINATE_COMMON_EXPR ENABLE_GPU_P2P
    ENFORCE_DETERMINISM ENGINE_TYPE EXEC_BULK_EXEC_INFERENCE EXEC_BULK_EXEC_MAX_NODE_TRAIN
    EXEC_BULK_EXEC_MAX_NODE_TRAIN_BWD EXEC_BULK_EXEC_MAX_NODE_TRAIN_FWD EXEC_BULK_EXEC_TRAIN EXEC_ENABLE_ADDTO
    EXEC_ENABLE_INPLACE EXEC_INPLACE_GRAD_SUM_CAP EXEC_NUM_TEMP FC_TRUE_FP16 GPU_MEM_POOL_RESERVE
    GPU_MEM_POOL_TYPE GPU_WORKER_NTHREADS KVSTORE_BIGARRAY_BOUND KVSTORE_USETREE MEMORY_OPT MKLDNN_CACHE_NUM
    MKLDNN_ENABLED OPTIMIZER_AGGREGATION_SIZE SAFE_ACCUMULATION SUBGRAPH_BACKEND UPDATE_ON_KVSTORE USE_FUSION
    USE_OPERATOR_TUNING
"""
SAFE_SWITCHES = frozenset(f"MXNET_{name}" for name in _SWITCHES.split())
_LINES_SHOWN = 200


def is_safe_switch(name: str, value: str) -> bool:
    return name in SAFE_SWITCHES and bool(re.fullmatch(r"[A-Za-z0-9_]{1,32}", value))


def local_paths(settings: Mapping[str, Any], files: Container[str]) -> dict[str, str]:
    """The settings that point at something which the report does not hold."""
    local = local_inputs(settings)
    if "dataset" in local and posixpath.normpath(local["dataset"]) in files:
        del local["dataset"]
    builds = {axis: settings.get(axis) for axis in catalog.REPOSITORIES}
    return {
        axis: name for axis, name in builds.items() if name and not catalog.is_release(axis, name)
    } | local


def risks(spec: Spec, against: Mapping[str, Any], files: Container[str]) -> list[str]:
    """A line for each thing that needs trust, on either side of the comparison."""
    found = [risk for side in (spec, spec.changed(against)) for risk in _risks_of(side, files)]
    return [visible(risk).replace("\n", "\\n") for risk in dict.fromkeys(found)]


def _risks_of(spec: Spec, files: Container[str]) -> Iterator[str]:
    if spec.is_script:
        what = "module" if spec.module else "script"
        yield f"run the {what} {shlex.join([spec.module or spec.workload, *(spec.args or ())])}"
    if spec.directory:
        yield f"work in the folder {spec.directory}"
    for package in spec.packages or ():
        yield f"install the package {package}"
    for name, value in (spec.env or {}).items():
        if not is_safe_switch(name, value):
            yield f"set the variable {name}={value}"
    for name, path in local_paths(spec.settings(), files).items():
        deed = f"run the {catalog.title(name)}" if name in catalog.REPOSITORIES else f"read the {name}"
        yield f"{deed} at {path}, on this machine"
    if spec.weights and is_hub_name(spec.weights) and not spec.weights.startswith(GOOGLES_OWN):
        yield f"download the weights {spec.weights} from Hugging Face"


def needs_trust(contents: Contents) -> bool:
    """Even once whoever replays it has supplied what could not travel."""
    result = contents.result
    own = dict.fromkeys([*local_paths(result.spec.settings(), {}), *local_paths(result.against, {})])
    return bool(risks(result.spec.changed(own), {**result.against, **own}, contents.names))


def untrusted_message(source: object, found: list[str], spec: Spec, files: Mapping[str, Attachment]) -> str:
    lines = [f"{source} was not replayed, because it would:", *(f"  - {risk}" for risk in found)]
    script = script_name(spec, files)
    if spec.is_script and script and script in files:
        source_lines = as_lines(files[script].content.decode(errors="replace").replace("\x1b", "\\x1b"))
        lines += ["", f"{script}:", *(f"  | {_clipped(line)}" for line in source_lines[:_LINES_SHOWN])]
        if len(source_lines) > _LINES_SHOWN:
            lines.append(f"  ... and {len(source_lines) - _LINES_SHOWN} more lines")
        if others := [name for name in files if name != script]:
            lines.append(f"It comes with {', '.join(others)}.")
    reading = f" `{UNPACKING}` writes its files out for reading." if files else ""
    return "\n".join(
        [*lines, "", f"If you trust all of that, add {Option('trust')} (in Python, trust=True).{reading}"]
    )


def _clipped(line: str) -> str:
    return line if len(line) <= 300 else f"{line[:300]} ... and {len(line) - 300} more characters"
