"""Temporary folders in the cache. What a killed command leaves, a later one sweeps away."""

import fcntl
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from repro_kit.io import paths
from repro_kit.io.claims import claim_entry, claim_file, remove_tree, remove_unless_used
from repro_kit.io.storage import writing_to

Temporary = Literal["temporary", "scratch"]
_SHORT = "repro-kit-"


def temporary_dir(kind: Temporary = "temporary") -> Path:
    """A script's run can write in "temporary", and cannot see "scratch", where each run has its own files."""
    return paths.home() / kind


@contextmanager
def temporary_folder(kind: Temporary = "temporary") -> Iterator[Path]:
    """An empty, private folder in the cache. If this process is killed, a later command sweeps it away."""
    folder = temporary_dir(kind).resolve() / uuid.uuid4().hex[:12]
    with writing_to(folder):
        claim = claim_entry(folder, fcntl.LOCK_SH)
        folder.mkdir(mode=0o700)
    with claim:
        try:
            yield folder
        finally:
            _remove_temporary(folder)
            claim_file(folder).unlink(missing_ok=True)


def short_folder(owner: Path) -> Path:
    """One in the system's temporary folder, which goes with the temporary folder `owner`."""
    name = f"{_SHORT}{uuid.uuid4().hex[:8]}"
    folder = Path(tempfile.gettempdir()).resolve() / name
    (owner / name).symlink_to(folder)  # first, so that a sweep can always find it
    folder.mkdir(mode=0o700)
    return folder


def sweep_temporary_folders() -> None:
    """Those whose command was killed."""
    for kind in get_args(Temporary):
        for claim in temporary_dir(kind).glob(".*.used"):
            remove_unless_used(claim.with_name(claim.stem[1:]), _remove_temporary)


def _remove_temporary(folder: Path) -> None:
    for link in folder.glob(f"{_SHORT}*"):
        if link.is_symlink() and link.readlink().name == link.name:
            remove_tree(link.readlink())
    remove_tree(folder)
