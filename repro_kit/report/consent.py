"""What the user allowed to travel beside their code: the meaning of `--include`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.text import listed

ALL, OUTPUT, VALUES = "all", "output", "values"
GivenPaths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str] | None


def as_words(given: GivenPaths) -> list[str | os.PathLike[str]]:
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


@dataclass(frozen=True)
class Consent:
    everything: bool = False
    output: bool = False  # what the script printed
    paths: tuple[Path, ...] = ()  # of files and folders, with links followed
    values: bool = False  # of the run, which a reproducer loads

    @classmethod
    def given(cls, include: GivenPaths) -> Consent:
        words = as_words(include)
        has_values = VALUES in words and not os.path.exists(VALUES)  # or else it names that file
        named = [word for word in words if word not in (ALL, OUTPUT, *[VALUES] * has_values)]
        for word in named:
            if not os.path.exists(os.path.expanduser(word)):
                raise KitError(
                    f"Cannot include {os.fspath(word)!r}: there is no such file or folder. Give the path of "
                    f"data that the run reads, or `{ALL}`, or `{OUTPUT}` for what the script printed."
                )
        paths = tuple(Path(word).expanduser().resolve() for word in named)
        return cls(ALL in words, ALL in words or OUTPUT in words, paths, ALL in words or has_values)

    def covers(self, file: Path) -> bool:
        return self.everything or any(file.resolve().is_relative_to(path) for path in self.paths)

    def names(self, file: Path) -> bool:
        return file.resolve() in self.paths

    def require_among(self, read: Collection[Path]) -> None:
        """A path that the run never read is a slip, and the report would lack what was meant."""
        resolved = [file.resolve() for file in read] if self.paths else []
        for path in self.paths:
            if not any(file.is_relative_to(path) for file in resolved):
                files = listed(map(os.path.relpath, read)) or "none of your files"
                raise KitError(
                    f"Cannot include {os.path.relpath(path)}: the run did not read it. It read {files}."
                )
