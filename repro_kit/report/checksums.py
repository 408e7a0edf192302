"""The checksum by which a replay knows a file that stayed behind, and which must not give that file away."""

import hashlib
import os
from pathlib import Path

from repro_kit.io.storage import file_hash, json_hash

# A checksum confirms a guess. Every guess at a few bytes can be tried, however slow the hash.
_LEAST_BYTES = 16
_SLOW_UNDER = 1024


def checksum_of(sha256: str, size: int) -> str | None:
    """A small file gets a salted, slow one, and a tiny file none."""
    if size < _LEAST_BYTES:
        return None
    return _slow(sha256, os.urandom(8).hex()) if size < _SLOW_UNDER else f"sha256:{sha256}"


def folder_checksum(folder: Path) -> str:
    """Of its files' names and sizes, since it may hold far more than the run read."""
    sizes = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in folder.rglob("*")
        if file.is_file()
    }
    return f"listing:{json_hash(sizes)}"


def has_checksum(path: Path, checksum: str) -> bool:
    if path.is_dir():
        return folder_checksum(path) == checksum
    match checksum.split(":"):
        case ["scrypt", salt, _]:
            return _slow(file_hash(path), salt) == checksum
        case _:
            return f"sha256:{file_hash(path)}" == checksum


def _slow(sha256: str, salt: str) -> str:
    digest = hashlib.scrypt(sha256.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return f"scrypt:{salt}:{digest.hex()}"
