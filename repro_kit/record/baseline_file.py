"""Reading a saved baseline, with the paths and arguments that it leaves to this machine's cache."""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path

from repro_kit.core.advice import Command
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.io.storage import json_hash, write_atomically
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Hashes

MAX_BYTES = 50_000_000


def load_baseline(path: str | Path) -> Baseline:
    file = Path(os.path.expanduser(path))
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError("it is over 50 MB")
        stored = json.loads(file.read_bytes())  # bytes, so that json finds UTF-16 and a BOM itself
    except UnicodeDecodeError:
        raise KitError(
            f"Cannot read the baseline {path}: it is not text. {Command('baseline')} makes one."
        ) from None
    except (OSError, ValueError, RecursionError) as error:
        raise KitError(
            f"Cannot read the baseline {path}: {error}. {Command('baseline')} makes one."
        ) from None
    return with_local_parts(Baseline.from_dict(stored, path))


def keep_local_parts(saved: Baseline, whole: Spec, inputs: Hashes) -> None:
    """What a saved baseline leaves out stays on this machine, so that here it works from any folder."""
    file = _local_spec_file(saved)
    stored = {"kind": "local spec", "format": 2, "spec": whole.to_dict(), "inputs": dict(inputs)}
    with contextlib.suppress(KitError, OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, json.dumps(stored))


def with_local_parts(saved: Baseline) -> Baseline:
    """Unless the project has moved since, which leaves its whole paths stale."""
    try:
        stored = json.loads(_local_spec_file(saved).read_bytes())
        spec = Spec.from_dict(stored["spec"])
    except (OSError, ValueError, KeyError, KitError):
        return saved
    has_moved = spec.directory and not os.path.isdir(spec.directory)
    inputs = stored.get("inputs", saved.inputs)  # format 1 had none
    return replace(saved, spec=saved.spec if has_moved else spec, inputs=inputs)


def _local_spec_file(saved: Baseline) -> Path:
    key = json_hash([saved.spec.to_dict(), dict(saved.inputs), saved.stack.get("identity")])
    return paths.home() / "baselines" / f"{key}.json"
