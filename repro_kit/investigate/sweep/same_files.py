"""A Dask worker reads the user's files by their paths, and may find an older copy there."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.inputs.datasets import local_inputs
from repro_kit.io.storage import file_hash
from repro_kit.programs.script.source import main_file, own_modules
from repro_kit.stacks.requirements import local_source, source_files


def hashes_of(spec: Spec) -> dict[str, str]:
    """Of the files on this machine that a spec with whole paths is known to use before it runs."""
    return {str(file): file_hash(file) for file in _files_of(spec) if file.is_file()}


def require_same(hashes: Mapping[str, str]) -> None:
    for name, expected in hashes.items():
        if not Path(name).is_file() or file_hash(Path(name)) != expected:
            raise KitError(
                f"The Dask worker's {name} is not the same as yours. Copy it there, and sweep again."
            )


def _files_of(spec: Spec) -> Iterator[Path]:
    if spec.is_script:
        yield from filter(None, [main_file(spec), *own_modules(spec)])
    for path in map(Path, local_inputs(spec.settings()).values()):
        yield from path.iterdir() if path.is_dir() else [path]
    for source in filter(None, map(local_source, spec.packages or ())):
        yield from source_files(source) if source.exists() else ()
