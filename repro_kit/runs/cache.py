"""Runs kept for searches and made baselines. A damaged entry is a miss."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from repro_kit import paths
from repro_kit.errors import KitError
from repro_kit.runs.record import Run, Variation
from repro_kit.spec import Spec
from repro_kit.storage import check_format, files_hash, json_hash, validated, write_atomically

FORMAT = 1


def entry_for(spec: Spec, variation: Variation, inputs: str, stack: str, machine: Mapping[str, str]) -> Path:
    worker = files_hash(paths.WORKER_DIR, paths.WORKER_DIR.glob("*.py"))
    settings = spec.changed({"timeout": None}).to_dict()
    return (
        paths.home()
        / "runs"
        / f"{json_hash([settings, asdict(variation), inputs, stack, worker, machine])}.json"
    )


def load(entry: Path) -> Run | None:
    try:
        stored = json.loads(entry.read_bytes())
        check_format(stored, "run", FORMAT, entry)
        return validated(stored["run"], Run) if json_hash(stored["run"]) == stored["sha256"] else None
    except (OSError, ValueError, KeyError, RecursionError, KitError):
        return None


def store(entry: Path, run: Run) -> None:
    content = run.to_dict()
    with contextlib.suppress(KitError):  # a full disk must not cost the result in hand
        write_atomically(
            entry, json.dumps({"kind": "run", "format": FORMAT, "sha256": json_hash(content), "run": content})
        )
