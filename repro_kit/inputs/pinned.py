"""Data files pinned by hash: fetched on first use, from a mirror first, and cached."""

import ast
import hashlib
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.inputs.hub import HUB, hub_address
from repro_kit.io import paths
from repro_kit.io.download import Corrupt, download, download_package
from repro_kit.io.folders import scratch_folder
from repro_kit.io.network import DownloadFailed
from repro_kit.io.storage import file_hash, write_atomically


def pinned_hash(name: str) -> str:
    return str(paths.catalog_file("downloads")["files"][name]["sha256"])


def fetch(name: str, listener: Listener) -> Path:
    pin, target = paths.catalog_file("downloads")["files"][name], paths.home() / "downloads" / name
    if target.is_file() and file_hash(target) == pin["sha256"]:
        return target
    stale = Corrupt(f"{target} is corrupt: its SHA-256 is not the pinned one")
    failures: list[Exception] = [stale] if target.exists() else []
    with scratch_folder(target, listener) as scratch:
        for source in _sources(name, scratch / "file", listener):
            try:
                content = source()
                if hashlib.sha256(content).hexdigest() != pin["sha256"]:
                    raise Corrupt("the copy inside the archive is corrupt")
            except (DownloadFailed, zipfile.BadZipFile, KeyError) as error:
                failures.append(error)
                continue
            write_atomically(target, content)
            for failure in failures:
                if isinstance(failure, Corrupt):
                    listener.note(f"{name}: {failure}. Another source gave the right file.")
            return target
    builtin = Option("weights", "random") if name.startswith("bert-tiny/") else Option("dataset", "builtin")
    raise KitError(
        f"Cannot fetch {name}: {'; '.join(map(str, failures))}.\nGet it from {pin['url']} and put it at {target}, or "
        f"set REPRO_KIT_MIRROR to a folder that has it. The built-in choice needs no download: {builtin}."
    )


def _sources(name: str, scratch: Path, listener: Listener) -> Iterator[Callable[[], bytes]]:
    pin = paths.catalog_file("downloads")["files"][name]

    def plain(url: str) -> bytes:
        download(url, scratch, pin["sha256"], pin["size"], name, listener)
        return scratch.read_bytes()

    def zipped() -> bytes:
        download(pin["url"], scratch, None, 0, name, listener)
        with zipfile.ZipFile(scratch) as archive:
            return archive.read(name)

    def treebank() -> bytes:
        wheel = paths.catalog_file("downloads")["treebank"]
        download_package(wheel["package"], wheel["file"], scratch, wheel["sha256"], wheel["size"], listener)
        with zipfile.ZipFile(scratch) as archive:
            return _string_assigned_to(pin["treebank_part"], archive.read("treebank/__init__.py")).encode()

    if mirror := os.environ.get("REPRO_KIT_MIRROR"):
        root = mirror.rstrip("/") if "://" in mirror else Path(mirror).expanduser().resolve().as_uri()
        yield lambda: plain(f"{root}/{name}")
    url = pin["url"].replace(HUB, hub_address())
    yield zipped if url.endswith(".zip") else lambda: plain(url)
    if "treebank_part" in pin:
        yield treebank


def _string_assigned_to(key: str, source: bytes) -> str:
    """The text in `penn[key] = "..."`, parsed and never run."""
    with warnings.catch_warnings(action="ignore"):  # the text holds backslashes that are no escapes
        module = ast.parse(source)
    texts = {
        ast.unparse(statement.targets[0]): statement.value
        for statement in module.body
        if isinstance(statement, ast.Assign)
    }
    return str(ast.literal_eval(texts[f"penn[{key!r}]"]))
