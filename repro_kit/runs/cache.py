"""Runs kept for searches and made baselines. A damaged entry is a miss."""

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.io.claims import keep
from repro_kit.io.storage import check_format, json_hash, source_hash, write_atomically
from repro_kit.record.formats.run import FORMAT
from repro_kit.record.recording import Hashes, Recording, Variation

# All the code that shapes a recording. Its curves are kept as they were read, so that includes the log reader.
_MADE_BY = "worker runs programs record logs stacks/stack.py core/workloads.py core/curves.py"


def entry_for(
    spec: Spec, variation: Variation, inputs: Hashes, stack: str, machine: Mapping[str, str]
) -> Path:
    key = [spec.changed({"timeout": None}).to_dict(), asdict(variation), inputs, stack, machine]
    return paths.home() / "runs" / f"{json_hash([*key, source_hash(*_MADE_BY.split())])}.json"


def load(entry: Path, still_holds: Callable[[Mapping[str, str]], bool]) -> Recording | None:
    try:
        stored = json.loads(entry.read_bytes())
        check_format(stored, "run", FORMAT, entry)
        is_sound = json_hash([stored["run"], stored["proof"]]) == stored["sha256"]
        if not (is_sound and still_holds(stored["proof"])):
            return None
        run = Recording.from_dict(stored["run"])
    except (OSError, ValueError, KeyError, RecursionError, KitError):
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)  # the least recently used are pruned first
    if os.path.isdir(run.outputs):
        keep(Path(run.outputs))
        return run
    return replace(run, outputs="")


def store(entry: Path, run: Recording, proof: Mapping[str, str]) -> None:
    """`proof` is the state of the files that the run depended on."""
    content = {"run": run.to_dict(), "proof": dict(proof)}
    header = {"kind": "run", "format": FORMAT, "sha256": json_hash(list(content.values()))}
    with contextlib.suppress(KitError):  # a full disk must not cost the result in hand
        write_atomically(entry, json.dumps(header | content))
