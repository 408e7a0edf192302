"""Downloads checked by hash, and packages found through the user's own pip settings."""

from __future__ import annotations

import ast
import functools
import hashlib
import os
import ssl
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from repro_kit.errors import KitError
from repro_kit.events import Listener

if TYPE_CHECKING:
    from unearth import PackageFinder
    from unearth.fetchers import PyPIClient

_ATTEMPTS = 3


class DownloadFailed(KitError):
    """One source did not give the right bytes."""


class Corrupt(DownloadFailed):
    """It gave other bytes than the pinned ones."""


def download(url: str, target: Path, sha256: str | None, size: int, label: str, listener: Listener) -> None:
    """Write `url` to `target`, which the caller keeps out of sight until this returns."""
    import httpx2

    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            found = _stream(url, target, size, label, listener)
            break
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cut_off = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
            if not (cut_off and attempts_left):
                raise DownloadFailed(f"{_host(url)} could not be read ({error})") from error
    if sha256 is not None and found != sha256:
        target.unlink()
        raise Corrupt(
            f"the copy from {_host(url)} is corrupt: its SHA-256 is {found[:12]}…, not {sha256[:12]}…"
        )


def _stream(url: str, target: Path, size: int, label: str, listener: Listener) -> str:
    digest, done = hashlib.sha256(), 0
    listener.progress("download", f"Downloading {label}", 0, size)
    with _client().stream("GET", url, follow_redirects=True) as response, target.open("wb") as file:
        if response.status_code != 200:
            raise DownloadFailed(f"{_host(url)} answered {response.status_code}")
        for block in response.iter_bytes(1 << 18):
            listener.raise_if_stopped()
            digest.update(block)
            done += file.write(block)
            listener.progress("download", f"Downloading {label}", done, size)
    return digest.hexdigest()


def _host(url: str) -> str:
    # Never the whole address, which may hold a password.
    return urlsplit(url).hostname or urlsplit(url).path


def download_package(
    package: str, file: str, target: Path, sha256: str, size: int, listener: Listener
) -> None:
    failures = []
    listener.progress("download", f"Looking for {file}")
    for url in _package_urls(package, file):
        try:
            return download(url, target, sha256, size, file, listener)
        except DownloadFailed as error:
            failures.append(str(error))
    raise DownloadFailed("; ".join(failures) or "no package index that pip is set to use lists it")


def _package_urls(package: str, file: str) -> Iterator[str]:
    import httpx2
    from unearth import Link
    from unearth.collector import collect_links_from_location

    for kind, location in _sources():
        page = f"{location.rstrip('/')}/{package}/" if kind == "index" else location
        link = Link(page) if "://" in page else Link.from_path(page)
        if link.is_file and not link.file_path.exists():
            continue
        try:
            links = list(collect_links_from_location(_client(), link, expand=kind != "index"))  # type: ignore[arg-type]
        except httpx2.HTTPError:
            continue
        yield from (found.url_without_fragment for found in links if found.filename == file)


def _sources() -> list[tuple[str, str]]:
    settings = pip_settings()
    indexes = [settings.get("index-url") or default_finder().sources[0]["url"]]
    indexes += settings.get("extra-index-url", "").split()
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        indexes = []
    folders = settings.get("find-links", "").split()
    return [("links", folder) for folder in folders] + [("index", url) for url in indexes]


def default_finder() -> PackageFinder:
    from unearth import PackageFinder

    return PackageFinder(ignore_compatibility=True)


@functools.cache
def pip_settings() -> dict[str, str]:
    command = [sys.executable, "-m", "pip", "config", "list"]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    listed = [line.partition("=") for line in lines]
    return {
        name.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "download.", "install.", ":env:.")  # later ones win, as in pip
        for name, _, value in listed
        if name.startswith(section)
    }


@functools.cache
def _client() -> PyPIClient:
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    settings = pip_settings()
    bundle = settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE")
    client = PyPIClient(
        trusted_hosts=settings.get("trusted-host", "").split(),
        verify=ssl.create_default_context(cafile=bundle) if bundle else True,
        timeout=float(settings.get("timeout") or settings.get("default-timeout") or 30),
        proxy=settings.get("proxy") or None,
    )
    indexes = [location for kind, location in _sources() if kind == "index"]
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=indexes)
    return client
