"""Unpacking wheels and GluonNLP's source, each into a folder of its own, with no dependencies."""

import io
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.io import paths
from repro_kit.io.download import download_package
from repro_kit.io.folders import ensure_folder
from repro_kit.io.network import DownloadFailed
from repro_kit.io.storage import json_hash
from repro_kit.stacks.pins import WheelPin


def stacks_dir() -> Path:
    return paths.home() / "stacks"


def wheel_folder(pin: WheelPin) -> Path:
    return stacks_dir() / f"{pin.package}-{pin.version}"


def install_wheel(pin: WheelPin, listener: Listener) -> Path:
    return _install(wheel_folder(pin), [pin], listener)


def install_wheel_set(pins: Sequence[WheelPin], label: str, listener: Listener) -> Path:
    return _install(stacks_dir() / f"{label}-{json_hash([pin.sha256 for pin in pins])[:8]}", pins, listener)


def _install(folder: Path, pins: Sequence[WheelPin], listener: Listener) -> Path:
    def build(content: Path, scratch: Path) -> None:
        for pin in pins:
            archive = scratch / pin.file
            try:
                download_package(pin.package, pin.file, archive, pin.sha256, pin.size, listener)
            except DownloadFailed as error:
                raise KitError(
                    f"Cannot download {pin.file}: {error}. Nothing was installed. Check the network and "
                    "pip's index settings, or name a folder that holds the file in PIP_FIND_LINKS."
                ) from error
            if pin.file.endswith(".whl"):
                unpack_wheel(archive, content, listener)
            else:
                _unpack_gluonnlp(archive, content, scratch)

    return ensure_folder(folder, build, listener)


class _WatchedFile(io.BufferedReader):
    """A CUDA wheel is nearly all one file, so progress and Stop go by the bytes that are read."""

    def __init__(self, wheel: Path, listener: Listener) -> None:
        super().__init__(io.FileIO(wheel))
        self._text, self._listener = f"Unpacking {wheel.name}", listener
        self._done, self._size = 0, wheel.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        self._listener.raise_if_stopped()
        self._listener.progress("install", self._text, self._done, self._size)
        block = super().read(size)
        self._done += len(block)
        return block


def unpack_wheel(wheel: Path, folder: Path, listener: Listener) -> None:
    try:
        with _WatchedFile(wheel, listener) as file, zipfile.ZipFile(file) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise KitError(f"{wheel} is not a whole wheel ({error}). Build or copy it again.") from error
    # Old wheels keep the package, or only its library, under NAME.data/.
    for part in ("purelib", "platlib", "data"):
        for tucked_away in folder.glob(f"*.data/{part}"):
            shutil.copytree(tucked_away, folder, dirs_exist_ok=True)
            shutil.rmtree(tucked_away)


def _unpack_gluonnlp(source: Path, folder: Path, scratch: Path) -> None:
    with tarfile.open(source) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # absent before Python 3.11.4
        archive.extractall(scratch)
    next(scratch.glob("gluonnlp-*/src/gluonnlp")).rename(folder / "gluonnlp")
