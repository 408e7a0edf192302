"""What one `--with` asks for, and a fingerprint that changes whenever its content does."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from repro_kit.core.errors import ChildDied, KitError
from repro_kit.core.events import Listener
from repro_kit.io import paths
from repro_kit.io.download import download
from repro_kit.io.network import DownloadFailed
from repro_kit.io.storage import file_hash, json_hash
from repro_kit.stacks.commands import last_lines, run_logged

MOST_FILES, MOST_BYTES = 100_000, 2_000_000_000  # in a package's folder, which is read before each comparison
_ARCHIVES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tar.xz", ".txz")
_NAMED = re.compile(r"(?P<name>[\w.-]+)\s*(?P<extras>\[[^]]*\])?\s*@\s*(?P<place>.+)")
_PLACE = re.compile(r"(?P<place>.*?)(?P<extras>\[[^]]*\])?\s*(?P<marker>;.*)?", re.DOTALL)
_NOT_SOURCE = {"__pycache__", ".ipynb_checkpoints", ".tox", ".nox", "repro-out"}
_EARLIER_BUILD = re.compile(r"build/(lib|(lib|temp|bdist)\.[^/]+)")  # setuptools would pack its stale files


@dataclass(frozen=True)
class Requirement:
    """One that pip fetches by itself."""

    text: str
    fingerprint: str

    def for_pip(self, scratch: Path) -> str:
        return self.text


@dataclass(frozen=True)
class _Local(Requirement):
    """pip is given a copy, since it builds in the folder itself and remembers an archive by its path."""

    source: Path
    suffix: str  # its extras and its marker

    def for_pip(self, scratch: Path) -> str:
        copy = scratch / self.fingerprint[:12] / self.source.name
        for file in source_files(self.source):
            target = copy / file.relative_to(self.source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
        if (self.source / ".git").is_dir():  # from which a build may take its version
            shutil.copytree(self.source / ".git", copy / ".git", ignore=shutil.ignore_patterns("*.ipc"))
        elif (self.source / ".git").is_file():
            repository = (self.source / ".git").read_text().removeprefix("gitdir:").strip()
            (copy / ".git").write_text(f"gitdir: {self.source / repository}\n")
        return f"{copy}{self.suffix}"


def read_requirement(text: str, scratch: Path, listener: Listener) -> Requirement:
    """A name, or an address that holds a version or a hash, is taken to mean one content. The rest is looked at."""
    place, suffix = _place_and_suffix(text)
    if source := local_source(text):
        return _local(text, source, suffix)
    address = urlsplit(place)
    if address.scheme.startswith("git+"):
        return Requirement(text, json_hash([text, _commits_of(place, scratch, listener)]))
    if "+" in address.scheme:
        raise KitError(f"The kit cannot tell when {text} changes. Check it out, and give its folder.")
    if address.scheme in ("http", "https") and not address.path.endswith(".whl") and not address.fragment:
        if not address.path.endswith(_ARCHIVES):
            return Requirement(text, json_hash([text, file_hash(_downloaded(place, scratch, listener))]))
        return _local(text, _downloaded(place, scratch, listener), suffix)
    return Requirement(text, text)


def local_source(text: str) -> Path | None:
    """The folder or archive on this machine that it names, which need not exist."""
    place = _place_and_suffix(text)[0]
    address = urlsplit(place)
    if address.scheme == "file":
        folder = re.search(r"subdirectory=([^&]+)", address.fragment)
        return Path(os.path.abspath(url2pathname(address.path)), folder[1] if folder else "")
    is_a_path = os.sep in place or place.startswith((".", "~")) or place.endswith(_ARCHIVES)
    return Path(os.path.abspath(os.path.expanduser(place))) if is_a_path and not address.scheme else None


def with_whole_path(text: str) -> str:
    """The same from any folder."""
    source = local_source(text)
    return f"{source}{_place_and_suffix(text)[1]}" if source else text


def source_files(source: Path) -> list[Path]:
    """All that a build may read. Links are followed, so that their targets count too."""
    files, size = [], 0
    for file in _walk(source, source, frozenset()) if source.is_dir() else [source]:
        files.append(file)
        size += file.stat().st_size
        if source.is_dir() and (len(files) > MOST_FILES or size > MOST_BYTES):
            raise KitError(
                f"{source} holds over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB, too much to check for "
                "edits. Move the data out of it, or build its wheel and give that."
            )
    return files


def _walk(folder: Path, top: Path, above: frozenset[Path]) -> Iterator[Path]:
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.name == ".git" or not os.access(path, os.R_OK):
            continue
        if path.is_file() and path.suffix != ".pyc":
            yield path
        elif path.is_dir() and path.resolve() not in above and _holds_source(path, top):
            yield from _walk(path, top, above)


def _holds_source(folder: Path, top: Path) -> bool:
    is_an_environment = any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))
    is_built = _EARLIER_BUILD.fullmatch(folder.relative_to(top).as_posix())
    is_the_cache = folder.resolve() == paths.home().resolve()
    return not (folder.name in _NOT_SOURCE or is_an_environment or is_built or is_the_cache)


def _place_and_suffix(text: str) -> tuple[str, str]:
    named = _NAMED.fullmatch(text)
    parts = _PLACE.fullmatch(named["place"] if named else text)
    assert parts
    extras = (named and named["extras"]) or parts["extras"] or ""
    return parts["place"], extras + (parts["marker"] or "")


def _local(text: str, source: Path, suffix: str) -> _Local:
    if not source.exists():
        raise KitError(f"The package {text} does not exist. Give the path of a folder, a wheel or an sdist.")
    content = {str(file.relative_to(source)): file_hash(file) for file in source_files(source)}
    if not content:
        raise KitError(
            f"The package {text} is an empty folder. Give the one with its setup.py or pyproject.toml."
        )
    return _Local(text, json_hash([content, suffix]), source, suffix)


def _commits_of(place: str, scratch: Path, listener: Listener) -> str:
    """What a branch or a tag points to now."""
    address = urlsplit(place.removeprefix("git+"))
    path, _, ref = address.path.partition("@")
    if re.fullmatch("[0-9a-f]{40}", ref):
        return ref
    repository, log = f"{address.scheme}://{address.netloc}{path}", scratch / "git.log"
    command = ["env", "GIT_TERMINAL_PROMPT=0", "git", "ls-remote", "--", repository, ref or "HEAD"]
    code = run_logged(command, log, listener)
    if code < 0:
        raise ChildDied("git", code)
    if code:
        raise KitError(
            f"Cannot ask {path} where {ref or 'HEAD'} is now. Check the address and the network, or name a whole "
            f"commit after the @. git said:\n{last_lines(log, 5)}"
        )
    return " ".join(re.findall(r"(?m)^[0-9a-f]{40}", log.read_text(errors="replace")))


def _downloaded(address: str, scratch: Path, listener: Listener) -> Path:
    archive = scratch / json_hash(address)[:12] / (Path(urlsplit(address).path).name or "archive")
    archive.parent.mkdir(exist_ok=True)
    try:
        download(address, archive, None, 0, archive.name, listener)
    except DownloadFailed as error:
        raise KitError(f"Cannot download the package {archive.name}: {error}.") from error
    return archive
