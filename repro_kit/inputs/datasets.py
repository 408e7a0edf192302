"""Which files a dataset's name means."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.inputs.hub import fetch_model, is_hub_name
from repro_kit.inputs.pinned import fetch, pinned_hash
from repro_kit.io import paths
from repro_kit.io.storage import file_hash

MAX_BYTES = 50_000_000
DATASETS = {
    "builtin": (),
    "sample": ("sample_text.txt",),
    "ptb": ("ptb.valid.txt", "ptb.test.txt"),
    "rte": ("RTE/train.tsv", "RTE/dev.tsv"),
    "multi30k": ("val.lc.norm.tok.en", "val.lc.norm.tok.de"),
}
WEIGHT_FILES = ("config.json", "vocab.txt", "model.safetensors")


@dataclass(frozen=True)
class Files:
    """Pinned downloads or files on disk. Their hashes are known without fetching anything."""

    pinned: tuple[str, ...] = ()
    local: tuple[Path, ...] = ()

    def hashes(self) -> dict[str, str]:
        return {name: pinned_hash(name) for name in self.pinned} | {p.name: file_hash(p) for p in self.local}

    def paths(self, listener: Listener) -> list[Path]:
        return [*(fetch(name, listener) for name in self.pinned), *self.local]


def local_inputs(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `dataset` and the `weights`, where they are paths."""
    names = {"dataset": DATASETS, "weights": ("pretrained", "random")}
    given = {name: path for name in names if (path := settings.get(name)) and path not in names[name]}
    return {name: path for name, path in given.items() if name == "dataset" or not is_hub_name(path)}


def dataset_files(dataset: str, builtin: str) -> Files:
    if dataset == "builtin":
        return Files(local=(paths.data_dir() / "samples" / builtin,))
    if dataset in DATASETS:
        return Files(pinned=DATASETS[dataset])
    path = Path(dataset).expanduser()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise KitError(
            f"The dataset {dataset} {problem}. Give one text file or .npz, or one of {', '.join(DATASETS)}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise KitError(f"{dataset} is over the limit of 50 MB. Give a part of it: a short run reads little.")
    return Files(local=(path,))


def weight_files(weights: str | None, listener: Listener) -> Files:
    if weights is None or weights == "random":
        return Files()
    if weights == "pretrained":
        return Files(pinned=tuple(f"bert-tiny/{name}" for name in WEIGHT_FILES))
    folder = (
        fetch_model(weights, WEIGHT_FILES, listener) if is_hub_name(weights) else Path(weights).expanduser()
    )
    files = tuple(folder / name for name in WEIGHT_FILES)
    if missing := [file.name for file in files if not file.is_file()]:
        raise KitError(
            f"{weights} has no {', '.join(missing)}. Weights are pretrained, random, a Hugging Face name such as "
            f"bert-base-uncased, or a folder with a BERT's {', '.join(WEIGHT_FILES)}."
        )
    return Files(local=files)
