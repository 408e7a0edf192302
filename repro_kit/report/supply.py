"""Finding the files that a report left out among those that its replay was given, and checking them."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from repro_kit.core.advice import UNPACKING, Option
from repro_kit.core.errors import KitError
from repro_kit.core.text import listed
from repro_kit.io.storage import writing_to
from repro_kit.report.checksums import has_checksum
from repro_kit.report.consent import GivenPaths, as_words
from repro_kit.report.contents import Withheld, is_outside, place_in_replay


class DataNeeded(KitError):
    """`missing` has the names of the left-out files that were not given."""

    def __init__(self, missing: Mapping[str, Withheld]) -> None:
        super().__init__(
            f"{asking_for(missing)} "
            f"Give {Option('data', placeholder='PATH')} for each, or for a folder that holds them."
        )
        self.missing = tuple(missing)


class OtherData(KitError):
    def __init__(self, path: Path, name: str, wanted: Withheld) -> None:
        super().__init__(
            f"{path} is not the reporter's {name} ({wanted}): its checksum differs. Ask the reporter for theirs. "
            f"To train on other data, use {UNPACKING} and run the command that it prints."
        )
        self.name = name


def asking_for(missing: Mapping[str, Withheld]) -> str:
    files = listed((f"{name} ({wanted})" for name, wanted in missing.items()), 20)
    return f"The run needs {files}, which the report does not include. Ask the reporter."


def find_supplied(withheld: Mapping[str, Withheld], data: GivenPaths) -> dict[str, Path]:
    """By name. A file from outside the reporter's project is also looked for at the path that it had there."""
    given = [Path(word).expanduser().absolute() for word in as_words(data)]
    for path in given:
        if not os.path.exists(path):
            raise KitError(f"The data {path} does not exist.")
    found, missing = {}, {}
    for name, wanted in withheld.items():
        namesakes = [path for path in _namesakes(name, given) if _is_of_its_kind(path, wanted)]
        renamed = [path for path in given if _could_be_renamed(path, wanted)]
        if fitting := next((path for path in (*namesakes, *renamed) if _fits(path, wanted)), None):
            found[name] = fitting
        elif namesakes:
            raise OtherData(namesakes[0], name, wanted)
        elif len(withheld) == len(given) == 1 and _is_of_its_kind(given[0], wanted):  # nothing else is meant
            if wanted.checksum:
                raise OtherData(given[0], name, wanted)
            found[name] = given[0]
        else:
            missing[name] = wanted
    if missing:
        raise DataNeeded(missing)
    return found


def _namesakes(name: str, given: Sequence[Path]) -> Iterator[Path]:
    parts = PurePosixPath(name.lstrip("~/")).parts
    for path in given:
        yield from (path.joinpath(*parts[start:]) for start in range(len(parts)))
        if path.name == parts[-1]:
            yield path
    if is_outside(name):
        yield Path(os.path.expanduser(name))


def _is_of_its_kind(path: Path, wanted: Withheld) -> bool:
    return os.path.isdir(path) if wanted.is_folder else os.path.isfile(path)


def _could_be_renamed(path: Path, wanted: Withheld) -> bool:
    return bool(wanted.checksum) and os.path.isfile(path) and path.stat().st_size == wanted.size


def _fits(path: Path, wanted: Withheld) -> bool:
    try:
        return wanted.checksum is None or has_checksum(path, wanted.checksum)
    except OSError as error:
        raise KitError(f"Cannot read the data {path}: {error.strerror}.") from None


def put_in_place(supplied: Mapping[str, Path], folder: Path) -> None:
    """A file is copied, so that it stays what was checked. A folder may be huge, and is linked."""
    with writing_to(folder):
        for name, path in supplied.items():
            target = folder / place_in_replay(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                target.symlink_to(path)
            else:
                shutil.copyfile(path, target)


def redirected(args: Sequence[str], supplied: Mapping[str, Path], folder: Path) -> tuple[str, ...]:
    """An argument that names a file outside the project, or its folder, points to the supplied one instead."""
    words = list(args)
    for name in filter(is_outside, supplied):
        spellings = {name, *map(str, PurePosixPath(name).parents[:-1])} - {"~"}
        is_reached = Path(os.path.expanduser(name)) == supplied[name]
        for at, word in enumerate(args):
            flag, sign, value = word.rpartition("=")
            if value.rstrip("/") in spellings:
                words[at], is_reached = f"{flag}{sign}{folder}/{place_in_replay(value)}", True
        if not is_reached:
            raise KitError(
                f"The script opens {name} by a path of its own, so put {supplied[name]} there. Or use "
                f"{UNPACKING}, change that path in the script, and run the command that it prints."
            )
    return tuple(words)
