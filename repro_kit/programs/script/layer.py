"""A scratch folder that stands in for a real one, and what a run wrote into it."""

import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from repro_kit.io import paths
from repro_kit.programs.script.places import Places

LARGEST_COPY, ALL_COPIES = 64 << 20, 256 << 20
MOST_ENTRIES = 100_000
_MOST_ENTRIES_OF_A_HOME = 2_000
_MARKS_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}

Entry = os.DirEntry[str]


class Layer:
    def __init__(self, real: Path, folder: Path) -> None:
        self.real, self.folder = real, folder
        self._top = str(real).rstrip(os.sep)
        self._folders = {str(real)}
        self._copies: dict[
            str, tuple[int, int]
        ] = {}  # the size and time of each, as it was handed to the run
        folder.mkdir(parents=True)

    def inside(self, real: str | Path) -> str:
        return f"{self.folder}{str(real)[len(self._top) :]}"

    def has_folder(self, real: str | Path) -> bool:
        return str(real) in self._folders

    def add_folder(self, real: str | Path) -> None:
        """Empty, with those above it."""
        if not self.has_folder(real):
            self.add_folder(os.path.dirname(real))
            os.mkdir(self.inside(real))
            self._folders.add(str(real))

    def add_copy(self, real: str | Path) -> bool:
        """False for a file that cannot be read, or has gone."""
        if str(real) in self._copies:
            return True
        self.add_folder(os.path.dirname(real))
        inside = self.inside(real)
        try:
            shutil.copy2(real, inside)
        except (PermissionError, FileNotFoundError):
            return False
        self._copies[str(real)] = _size_and_time(os.stat(inside))
        return True

    def add_mount_point(self, real: str) -> None:
        """For a file."""
        Path(self.inside(real)).touch()
        self._copies[real] = _size_and_time(os.stat(self.inside(real)))

    def finish(self) -> None:
        """Give each folder the permissions and the time of the real one, now that it is filled."""
        for real in self._folders:
            with suppress(OSError):
                facts, inside = os.stat(real), self.inside(real)
                is_closed = not os.access(real, os.W_OK) and facts.st_uid == os.geteuid()
                os.chmod(inside, facts.st_mode if is_closed else facts.st_mode | stat.S_IRWXU)
                os.utime(inside, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    def written(self) -> Iterator[tuple[str, str]]:
        """Each file that the run made or changed: where it is, and the real path that it stands for."""
        waiting = [self._top]
        while waiting:
            folder = waiting.pop()
            with suppress(OSError):
                os.chmod(self.inside(folder), stat.S_IRWXU)
            for entry in entries_of(self.inside(folder)):
                real = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != "__pycache__":
                        waiting.append(real)
                elif self._is_written(entry, real):
                    yield entry.path, real

    def _is_written(self, entry: Entry, real: str) -> bool:
        if entry.is_symlink():
            return not os.path.isabs(os.readlink(entry.path)) and not os.path.islink(real)
        if not entry.is_file():  # such as an overlay's mark of a removed file
            return False
        if real in self._copies:  # not held against the real one, which an editor may have saved since
            return _size_and_time(entry.stat()) != self._copies[real]
        try:  # a file that is only opened for writing is copied too
            return _size_and_time(entry.stat()) != _size_and_time(os.stat(real))
        except OSError:
            return True


def _size_and_time(facts: os.stat_result) -> tuple[int, int]:
    return facts.st_size, facts.st_mtime_ns


def entries_of(folder: str | Path) -> list[Entry]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def listings(top: Path, may_enter: Callable[[Path], bool], most: float) -> Iterator[tuple[Path, list[Entry]]]:
    """Folders and their entries, the nearest to `top` first, until `most` entries have been listed."""
    waiting = deque([top])
    while waiting and most > 0:
        folder = waiting.popleft()
        entries = entries_of(folder)
        if folder == top or len(entries) <= most:
            most -= len(entries)
            yield folder, entries
            below = (Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False))
            waiting.extend(filter(may_enter, below))


def project_listings(places: Places) -> dict[Path, list[Entry]]:
    """As much of the project as is worth going through before each run."""
    found: dict[Path, list[Entry]] = {}
    cache = paths.home().resolve()
    for top in places.project:
        is_wide = places.is_too_wide(top)

        def may_enter(folder: Path, is_wide: bool = is_wide) -> bool:
            if folder in found or folder == cache or folder in places.shared:
                return False
            if is_wide and folder.name.startswith("."):
                return False
            return not any(os.path.exists(folder / mark) for mark in _MARKS_OF_AN_ENVIRONMENT)

        if top not in found and not places.is_shared(top):
            found.update(listings(top, may_enter, _MOST_ENTRIES_OF_A_HOME if is_wide else MOST_ENTRIES))
    return found


def smallest(files: Iterable[Entry]) -> list[Entry]:
    """Those that are worth copying before each run, in the order in which they were last changed."""
    facts = {}
    for file in files:
        with suppress(OSError):
            facts[file] = file.stat()
    chosen, room = [], ALL_COPIES
    for file in sorted(facts, key=lambda file: facts[file].st_size):
        room -= facts[file].st_size
        if room < 0 or facts[file].st_size > LARGEST_COPY:
            break
        chosen.append(file)
    return sorted(chosen, key=lambda file: facts[file].st_ctime_ns)
