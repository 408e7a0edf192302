"""A workload's batches and starting weights: made once, so that every stack gets the same bytes."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.inputs.datasets import dataset_files, weight_files
from repro_kit.io import paths
from repro_kit.io.folders import ensure_folder
from repro_kit.io.storage import json_hash, source_hash

# The settings that decide what is in the arrays.
INPUT_SETTINGS = (
    "dataset",
    "weights",
    "steps",
    "batch_size",
    "seed",
    "layers",
    "buckets",
    "epochs",
    "max_len",
    "hidden",
)


@dataclass(frozen=True)
class Prepared:
    arrays: Path
    model: dict[str, Any]  # sizes and names, for the worker
    hashes: dict[str, str]  # of the arrays, under "arrays", and of each file that they came from


def prepare(spec: Spec, listener: Listener) -> Prepared:
    """For a spec whose defaults are filled in."""
    workload = WORKLOADS[spec.workload]
    data, weights = dataset_files(str(spec.dataset), workload.builtin), weight_files(spec.weights, listener)
    sources = data.hashes() | weights.hashes()
    code = source_hash("io/encoding.py", "core/workloads.py", "inputs", "programs/builtin")
    key = json_hash([spec.workload, [getattr(spec, name) for name in INPUT_SETTINGS], sources, code])

    def build(folder: Path, scratch: Path) -> None:
        files = data.paths(listener), weights.paths(listener)
        listener.progress("prepare", "Making the batches and the starting weights")
        module = importlib.import_module(f"repro_kit.programs.builtin.recipes.{workload.recipe}")
        module.make_arrays(spec, *files).save(folder)

    folder = ensure_folder(paths.home() / "inputs" / f"{spec.workload}-{key[:16]}", build, listener)
    stored = json.loads((folder / "inputs.json").read_bytes())
    return Prepared(folder / "inputs.npz", stored["model"], {"arrays": stored["hash"], **sources})
