"""The files that a script's run depended on."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from repro_kit import paths
from repro_kit.spec import Spec
from repro_kit.storage import file_hash

SCRIPT = "<script>"


def script_inputs(spec: Spec, opened: Iterable[str], stack: Iterable[Path], started: float) -> dict[str, str]:
    """Hashes by path: relative to the run's folder where inside it. What the run wrote is not an input."""
    script, folder = Path(spec.workload), Path(str(spec.directory))
    # MXNet's own readers bypass Python's open(), so any name in the source or the arguments counts too.
    quoted = re.findall(r"""(?<=['"])[^'"\n\0]{1,255}(?=['"])""", script.read_text(errors="replace"))
    named = {*quoted, *(word.rpartition("=")[2] for word in spec.args or ())}
    candidates = {os.path.abspath(base / name) for name in named for base in (folder, script.parent)}
    skipped = (*stack, paths.WORKER_DIR)
    hashes = {SCRIPT: file_hash(script)}
    for name in sorted(candidates.union(opened) - {str(script)}):
        path = Path(name)
        if _is_older_file(name, started) and not any(map(path.is_relative_to, skipped)):
            hashes[str(path.relative_to(folder) if path.is_relative_to(folder) else path)] = file_hash(path)
    return hashes


def _is_older_file(name: str, started: float) -> bool:
    is_data = not name.startswith(("/proc/", "/sys/", "/dev/")) and os.path.isfile(name)
    return is_data and os.access(name, os.R_OK) and os.stat(name).st_ctime < started


def still_current(spec: Spec, inputs: Mapping[str, str]) -> bool:
    files = {n: Path(spec.workload) if n == SCRIPT else Path(str(spec.directory), n) for n in inputs}
    return all(path.is_file() and file_hash(path) == inputs[name] for name, path in files.items())
