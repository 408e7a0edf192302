"""A hash of an own build that changes whenever what it would load does."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from repro_kit.core.errors import ChildDied
from repro_kit.io.storage import file_hash, json_hash

LIBRARY_FOLDERS = ("lib", "build", "build/Release")  # of a source tree, where mxnet/libinfo.py looks


def package_identity(package: Path) -> str:
    """Of the folder of mxnet/__init__.py, a source tree's libraries, and what those link to."""
    files = [path for path in package.rglob("*") if path.suffix == ".py" or ".so" in path.suffixes]
    for name in LIBRARY_FOLDERS:
        if any((folder := package.parent.parent / name).glob("libmxnet*.so")):
            files += folder.glob("*.so*")
    files = [path for path in files if path.is_file()]
    linked = {each for path in files if path.match("libmxnet*.so") for each in _linked_to(path)}
    # By size and time, since CUDA's are gigabytes.
    others = [
        (p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in linked - set(map(Path.resolve, files))
    ]
    return json_hash([{os.path.relpath(path, package): file_hash(path) for path in files}, sorted(others)])


def _linked_to(library: Path) -> list[Path]:
    """The loader's own answer, which follows the library's run path and the user's LD_LIBRARY_PATH."""
    if not shutil.which("ldd"):
        return []
    listed = subprocess.run(["ldd", library], capture_output=True, check=False)
    if listed.returncode < 0:
        raise ChildDied("ldd", listed.returncode)
    return [Path(os.fsdecode(path)).resolve() for path in re.findall(rb"=> (/.*) \(0x", listed.stdout)]
