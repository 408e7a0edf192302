"""The one guard through which every output is written."""

import itertools
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.io.outputs.kinds import Author, Kind
from repro_kit.io.storage import write_atomically, writing_to


class NotTheKits(KitError):
    """A file is in the way that the kit did not write, or that was edited since."""

    def __init__(self, path: Path, kind: Kind, author: Author) -> None:
        if author is Author.KIT_THEN_USER:
            finding = "has been edited since the kit wrote it"
        else:
            finding = f"exists, and the kit does not know it as {kind.noun} of its own"
        super().__init__(f"{path} {finding}, so it is left alone. Give another name, or move that file.")
        self.author = author


@dataclass(frozen=True)
class Output:
    """Make it before the work, which refuses a bad name early."""

    path: Path
    kind: Kind

    @classmethod
    def at(cls, name: str | os.PathLike[str], kind: Kind, inputs: Iterable[object] = ()) -> "Output":
        """`inputs` is whatever the command was given, of which some may be paths."""
        output = cls(Path(os.path.expanduser(name)), kind)
        for each in (os.path.expanduser(str(each)) for each in inputs):
            if os.path.isfile(each) and os.path.exists(output.path) and output.path.samefile(each):
                raise KitError(
                    f"Writing {name} would overwrite {each}, which this command reads. Give another name."
                )
        output._check()
        return output

    def write(self, content: str | bytes) -> None:
        """A link stays a link, and a device or a pipe is written to."""
        self._check()
        data = content.encode() if isinstance(content, str) else content
        if self._is_a_stream():
            # Opened anew, a redirected stdout would have a second position, and be written over.
            own = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}.get(str(self.path))
            with writing_to(self.path), open(os.dup(own) if own else self.path, "ab") as stream:
                stream.write(data)
        else:
            write_atomically(Path(os.path.realpath(self.path)), self.kind.claim(data, self.path))

    def _is_a_stream(self) -> bool:
        mode = self.path.stat().st_mode if os.path.exists(self.path) else 0
        is_a_descriptor = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)", str(self.path))
        return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or bool(is_a_descriptor)

    def _check(self) -> None:
        if self._is_a_stream():
            return
        target = Path(os.path.realpath(self.path))
        folder = next((parent for parent in target.parents if os.path.exists(parent)), target)
        if target.is_dir():
            raise KitError(f"{self.path} is a folder. Give the name of a file.")
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise KitError(f"Cannot write {self.path}: {folder} is not a folder that you can write to.")
        author = _author(self.path, self.kind)
        if author is not Author.KIT:
            raise NotTheKits(self.path, self.kind, author)
        if target.exists() and not os.access(target, os.W_OK):
            raise KitError(f"{self.path} is read-only, so it is left alone. Give another name.")


def free_name(path: Path, kind: Kind, beside: Iterable[str] = ()) -> Path:
    """For a name that the kit chose: `path`, or NAME-2, NAME-3 and so on where a file there must stay.

    `beside` has the suffixes of files that go with it, under the same name.
    """
    suffixes = (path.suffix, *beside)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(
        name
        for name in itertools.chain([path], numbered)
        if all(_is_free(name.with_suffix(suffix), kind) for suffix in suffixes)
    )


def _is_free(path: Path, kind: Kind) -> bool:
    is_read_only = os.path.exists(path) and not os.access(path, os.W_OK)
    return _author(path, kind) is Author.KIT and not is_read_only


def _author(path: Path, kind: Kind) -> Author:
    """A missing or empty file has nothing to lose, so it counts as the kit's."""
    if not os.path.lexists(os.path.realpath(path)):
        return Author.KIT
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return Author.UNKNOWN
    return kind.author(path) if path.stat().st_size else Author.KIT
