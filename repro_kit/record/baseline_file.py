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
    return with_local_spec(Baseline.from_dict(stored, path))


def keep_local_spec(saved: Baseline, whole: Spec) -> None:
    """The paths that a saved baseline leaves out stay on this machine, so that here it works from any folder."""
    file = _local_spec_file(saved)
    with contextlib.suppress(KitError, OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, json.dumps({"kind": "local spec", "format": 1, "spec": whole.to_dict()}))


def with_local_spec(saved: Baseline) -> Baseline:
    with contextlib.suppress(OSError, ValueError, KeyError, KitError):
        return replace(saved, spec=Spec.from_dict(json.loads(_local_spec_file(saved).read_bytes())["spec"]))
    return saved


def _local_spec_file(saved: Baseline) -> Path:
    key = json_hash([saved.spec.to_dict(), dict(saved.inputs), saved.stack.get("identity")])
    return paths.home() / "baselines" / f"{key}.json"
