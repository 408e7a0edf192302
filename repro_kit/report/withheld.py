"""What a report says of the files that stay behind, so that a replay can ask for them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from repro_kit.report.checksums import checksum_of, folder_checksum
from repro_kit.report.contents import Withheld, is_safe_name, place_in_replay
from repro_kit.report.inventory import InputFile, size_of

_MOST_NAMED = 40  # of one folder, since a script may have read thousands of images


@dataclass(frozen=True)
class LeftOut:
    file: InputFile
    name: str  # as the report spells it
    why: str
    is_needed: bool = True  # by a replay
    is_public: bool = False
    holds_a_secret: bool = False
    lacks_only_consent: bool = False


@dataclass(frozen=True)
class Listed:
    """One line of the list: a file, or a folder of many."""

    name: str
    why: str
    withheld: Withheld | None  # None where a replay does not ask for it
    offer: Path | None  # what to include, if that would make it travel


def listing(left_out: Sequence[LeftOut], occupied: Collection[str]) -> Iterator[Listed]:
    """`occupied` has the names of what travels. A folder that holds one of those cannot stay behind whole."""
    shared = {folder for name in occupied for folder in PurePosixPath(name).parents}
    groups: dict[PurePosixPath | None, list[LeftOut]] = defaultdict(list)
    for each in left_out:
        name = PurePosixPath(each.name)
        own_folders = [folder for folder in name.parents[:-1] if folder not in shared]
        groups[None if each.file.name is None else (own_folders or [name])[-1]].append(each)
    for folder, group in groups.items():
        if len(group) <= _MOST_NAMED:
            yield from map(_file, group)
        elif folder is None:
            yield Listed(f"{len(group)} files", "they are outside the script's project", None, None)
        else:
            yield _folder(folder, group)


def _file(left: LeftOut) -> Listed:
    path, withheld = left.file.path, None
    if left.is_needed and path.is_file() and is_safe_name(place_in_replay(left.name)):
        size = size_of(path)
        can_be_checked = len(set(left.file.hashes)) == 1 and not left.holds_a_secret
        withheld = Withheld(size, checksum_of(left.file.hashes[0], size) if can_be_checked else None)
    return Listed(left.name, left.why, withheld, path if left.lacks_only_consent else None)


def _folder(name: PurePosixPath, group: Sequence[LeftOut]) -> Listed:
    depth = len(PurePosixPath(group[0].name).relative_to(name).parts)
    path = group[0].file.path.parents[depth - 1]
    size = sum(size_of(each.file.path) for each in group)
    withheld = Withheld(size, folder_checksum(path), len(group)) if os.path.isdir(path) else None
    offer = path if any(each.lacks_only_consent for each in group) else None
    return Listed(str(name), group[-1].why, withheld if is_safe_name(str(name)) else None, offer)
