"""The run's own values, for a reproducer that shows its fault on no others."""

import hashlib
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from repro_kit.io.outputs import VALUES, Output
from repro_kit.operators.graph import Tensors


@dataclass(frozen=True)
class DataFile:
    content: bytes = field(repr=False)

    @classmethod
    def of(cls, arrays: Tensors) -> Self:
        archive = io.BytesIO()
        np.savez_compressed(archive, allow_pickle=False, **arrays)
        return cls(archive.getvalue())

    @property
    def name(self) -> str:
        """It says whose values these are. With the checksum, the script finds them whatever it is called."""
        return f"your-own-values-{hashlib.sha256(self.content).hexdigest()[:8]}.npz"

    def write_beside(self, script: str | os.PathLike[str]) -> Path:
        output = Output.at(Path(script).with_name(self.name), VALUES)
        output.write(self.content)
        return output.path
