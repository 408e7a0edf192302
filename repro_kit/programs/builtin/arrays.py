"""What a workload hands to the worker, and how it is written down."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro_kit.inputs.batching import Batch, share_out


@dataclass(frozen=True)
class Arrays:
    model: dict[str, Any]  # "module" is the worker's module that builds it
    weights: dict[str, NDArray[Any]]
    train: list[Batch]
    evaluation: list[Batch]

    def save(self, folder: Path) -> None:
        for batch in self.train:
            share_out([batch])
        share_out(self.evaluation)
        named: dict[str, Any] = {f"weights/{name}": array for name, array in self.weights.items()}
        for split, batches in (("train", self.train), ("eval", self.evaluation)):
            for index, batch in enumerate(batches):
                named |= {f"{split}/{index}/{field}": array for field, array in batch.items()}
        model = self.model | {
            "weights": list(self.weights),
            "fields": list(self.train[0]),
            "eval_batches": len(self.evaluation),
        }
        digest = hashlib.sha256(json.dumps(model, sort_keys=True).encode())
        for name, array in named.items():
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        np.savez(folder / "inputs.npz", **named)
        (folder / "inputs.json").write_text(
            json.dumps({"format": 1, "model": model, "hash": digest.hexdigest()})
        )
