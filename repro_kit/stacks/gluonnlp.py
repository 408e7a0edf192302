"""One GluonNLP: a release, or a maintainer's own wheel or source tree."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import KitError, Refusal
from repro_kit.core.events import Listener
from repro_kit.io import paths
from repro_kit.io.folders import ensure_file, ensure_folder
from repro_kit.io.storage import file_hash, json_hash
from repro_kit.stacks import catalog
from repro_kit.stacks.wheels import install_wheel, stacks_dir, unpack_wheel, wheel_folder

_CYTHON_MODULES = ("fast_bert_tokenizer", "wordpiece")  # the second only in some commits before 0.9


@dataclass(frozen=True)
class ReleasedGluonNLP:
    release: catalog.Release

    @property
    def name(self) -> str:
        return self.release.name

    def misfit(self, mxnet: catalog.Number) -> Refusal | None:
        return catalog.gluonnlp_misfit(self.release, mxnet)

    def is_installed(self) -> bool:
        return wheel_folder(self.release.pin).is_dir()

    def install(self, listener: Listener) -> Path:
        return _without_cython(install_wheel(self.release.pin, listener), listener)


@dataclass(frozen=True)
class OwnGluonNLP:
    """It is copied into the cache under the hash of its content, so the user's tree is never written to."""

    name: str  # its whole path
    source: Path  # the wheel, or the folder of gluonnlp/__init__.py

    def misfit(self, mxnet: catalog.Number) -> None:
        """Its version does not say what it needs, so its import has to."""

    def is_installed(self) -> bool:
        return False

    def install(self, listener: Listener) -> Path:
        files = [
            each
            for each in (self.source, *self.source.rglob("*"))
            if each.is_file() and each.suffix != ".pyc"
        ]
        identity = json_hash({os.path.relpath(file, self.source): file_hash(file) for file in files})

        def copy(content: Path, scratch: Path) -> None:
            if self.source.is_dir():
                ignored = shutil.ignore_patterns("__pycache__")
                shutil.copytree(
                    self.source, content / "gluonnlp", ignore=ignored, ignore_dangling_symlinks=True
                )
            else:
                unpack_wheel(self.source, content, listener)
            if not (content / "gluonnlp" / "__init__.py").is_file():
                raise KitError(f"{self.name} is not a GluonNLP wheel: it has no gluonnlp/__init__.py.")

        return _without_cython(
            ensure_folder(stacks_dir() / f"own-gluonnlp-{identity[:12]}", copy, listener), listener
        )


def find_gluonnlp(given: str) -> ReleasedGluonNLP | OwnGluonNLP:
    """Nothing is downloaded or copied."""
    if not catalog.is_own_build(given, "gluonnlp"):
        return ReleasedGluonNLP(catalog.find_release("gluonnlp", given))
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if path.suffix == ".whl" and path.is_file():
        return OwnGluonNLP(str(path), path)
    for place in (path / "src" / "gluonnlp", path / "gluonnlp", path):
        if place.name == "gluonnlp" and (place / "__init__.py").is_file():
            return OwnGluonNLP(str(path), place)
    problem = "has no src/gluonnlp/__init__.py" if path.exists() else "does not exist"
    raise KitError(f"{given} {problem}. Give a GluonNLP release, or the path of its wheel or source tree.")


def _without_cython(folder: Path, listener: Listener) -> Path:
    """From 0.9 its tokenizer needs a compiler, so it gets a plain Python one in its place."""
    for module in _CYTHON_MODULES:
        if any(folder.glob(f"gluonnlp/data/{module}.*")):
            plain = (paths.WORKER_DIR / "bert_tokenizer.py").read_bytes()
            ensure_file(folder, f"gluonnlp/data/{module}.py", plain, listener)
    return folder
