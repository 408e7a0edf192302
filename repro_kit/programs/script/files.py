"""The files that a script's run depended on, and the proof that they have not changed since."""

import functools
import hashlib
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.io.storage import file_hash, json_hash, write_atomically
from repro_kit.programs.script.source import import_root, main_file, stored_code

SCRIPT, THE_SCRIPT = "<script>", "the script"  # among a run's inputs, and in a sentence
_WORTH_KEEPING = 32 << 20  # bytes
_CLOCK_TICK = 20_000_000  # nanoseconds; a file's times are coarser than the clock


def is_code(name: str) -> bool:
    """Of one of a run's inputs."""
    return name == SCRIPT or name.endswith(".py")


def script_hash(spec: Spec) -> dict[str, str]:
    main = main_file(spec)
    return {SCRIPT: hashlib.sha256(stored_code(main)).hexdigest()} if main else {}


def hashes_of(spec: Spec, files: Iterable[str], root: str = "") -> dict[str, str]:
    """By path, which is relative to the run's folder for a file inside it. No name keeps a commit's `root`."""
    folder, main, hashes = Path(str(spec.directory).removeprefix(root)), main_file(spec), {}
    main = main if main and main.exists() else None
    tops = folder, folder.resolve()
    for path in map(Path, sorted(set(files))):
        if os.path.isfile(path) and os.access(path, os.R_OK) and not (main and path.samefile(main)):
            real = Path(str(path).removeprefix(root))
            name = next((real.relative_to(top) for top in tops if real.is_relative_to(top)), real)
            hashes[str(name)] = _hash_once(path, _state("read", str(path)))
    return hashes


@functools.lru_cache(maxsize=100_000)
def _hash_once(path: Path, state: str) -> str:
    """A dataset's checksum is kept in the cache, or each command would begin by reading all of it."""
    if path.stat().st_size < _WORTH_KEEPING or _has_changed_since(time.time_ns(), "read", str(path)):
        return file_hash(path)
    entry = paths.home() / "runs" / f"{json_hash([str(path), state])}.sha256"
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", kept := entry.read_text()):
            return kept
    checksum = file_hash(path)
    with suppress(KitError):
        write_atomically(entry, checksum)
    return checksum


def files_named(spec: Spec) -> list[str]:
    """The paths in its source and arguments, for a script that has not run."""
    main = main_file(spec)
    source = stored_code(main).decode(errors="replace") if main else ""
    quoted = re.findall(r"""(?<=['"])[^'"\n\0\\]{1,255}(?=\\?['"])""", source)
    named = {*quoted, *(word.rpartition("=")[2] for word in spec.args or ())}
    folders = (Path(str(spec.directory)), import_root(spec))
    return [os.path.abspath(folder / name) for name in named for folder in folders]


def proof_of(seen: Iterable[tuple[str, str]], started: int) -> dict[str, str] | None:
    """The state of everything that a run read, listed or looked for. None if any changed while it ran."""
    proof = {}
    for what, path in set(seen):
        if what == "alias" and os.path.isdir(path):  # its files may have been read under other names
            return None
        used = _modules_at(path) if what == "module" else [path]
        if any(_has_changed_since(started, what, each) for each in used):
            return None
        proof[f"{what} {path}"] = _state(what, path)
    return proof


def _has_changed_since(started: int, what: str, path: str) -> bool:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return False
    is_open_to_change = what == "list" or not stat.S_ISDIR(facts.st_mode)
    return is_open_to_change and facts.st_ctime_ns > started - _CLOCK_TICK


def _modules_at(stem: str) -> list[str]:
    """What an import of that name could find there, for any Python, or else the archive that stands in its way."""
    folder, name = os.path.split(stem)
    if not os.path.isdir(folder):
        return [str(above) for above in Path(stem).parents if os.path.isfile(above)]
    found = [f"{folder}/{file}" for file in _module_files(folder).get(name, ())]
    if os.path.isdir(stem):
        found += [stem, *(f"{stem}/{file}" for file in _module_files(stem).get("__init__", ()))]
    return found


def _module_files(folder: str) -> Mapping[str, list[str]]:
    try:
        changed = os.stat(folder).st_ctime_ns
        # A folder that has changed within the clock's last tick may change again, and keep its time.
        is_settled = changed < time.time_ns() - _CLOCK_TICK
        return _list_modules(folder, changed if is_settled else time.time_ns())
    except OSError:
        return {}


@functools.lru_cache(maxsize=100)
def _list_modules(folder: str, state: int) -> Mapping[str, list[str]]:
    by_name = defaultdict(list)
    for file in sorted(os.listdir(folder)):
        if file.endswith((".py", ".pyc", ".so")):
            by_name[file.partition(".")[0]].append(file)
    return by_name


def still_holds(proof: Mapping[str, str]) -> bool:
    return all(_state(*seen.split(" ", 1)) == state for seen, state in proof.items())


def _state(what: str, path: str) -> str:
    if what == "module":
        return " ".join(_modules_at(path))
    try:
        facts = os.stat(path)
        if not stat.S_ISDIR(facts.st_mode):  # no program can set a ctime back
            return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        return "a folder" if what == "look" else json_hash(sorted(os.listdir(path)))
    except (OSError, ValueError):
        return "absent"
