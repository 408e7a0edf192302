"""Collecting a run's secrets from its files and settings, to take them out wherever else they turn up."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io.encoding import decode
from repro_kit.programs.script.notebook import is_notebook, with_each_cell
from repro_kit.programs.script.source import stored_code
from repro_kit.redact.arguments import flag_names, secret_arguments, without_secret_arguments
from repro_kit.redact.in_python import secrets_in_python
from repro_kit.redact.in_settings import is_settings_file, secrets_in_settings
from repro_kit.redact.in_text import Secret, is_credential_file, secrets_in_text, with_stand_ins
from repro_kit.redact.names import REMOVED, secret_variables
from repro_kit.redact.python_source import STRING_OR_COMMENT

_LONGEST_LINE = 1000
_MOST_SEARCHED = 10_000_000  # bytes of one file, which is all that a report can hold
_SMALL_FILE = 100_000  # bytes; a larger file of credentials is data with an unlucky name


class KnownSecrets:
    def __init__(self) -> None:
        self.values: set[str] = set()
        self.guesses: set[str] = set()  # too doubtful to change code or to leave data out for
        self.lines: dict[str, str] = {}  # as a traceback or a command quotes them, and as they travel
        self.flag_names: dict[str, str] = {}
        self.holders: set[Path] = set()  # the files in which one was found

    def add_settings(self, spec: Spec) -> None:
        """After the code, which says what its flags mean."""
        args = spec.args or ()
        self.values |= {*secret_variables(spec.env or {}), *secret_arguments(args, self.flag_names).values()}
        cleaned = without_secret_arguments(args, self.flag_names)
        if cleaned != list(args):
            for spelled in (shlex.join, " ".join, lambda words: repr(list(words))[1:-1]):
                self.lines[spelled(args)] = spelled(cleaned)
        for text in (*(spec.env or {}).values(), *args, *(spec.packages or ())):
            self._add(secrets_in_text(text))

    def add_file(self, path: Path, is_code: bool) -> None:
        """Also for a file that stays behind, since the script may have printed what it read there."""
        try:
            found = self._in_code(path) if is_code else _in_data(path)
        except (OSError, KitError):  # the report lists it as left out
            return
        self._add(found)
        if found:
            self.holders.add(path)

    def _in_code(self, path: Path) -> list[Secret]:
        found: list[Secret] = []

        def search(code: str) -> str:
            stated = secrets_in_python(code)
            found.extend(stated)
            for piece in STRING_OR_COMMENT.finditer(code):
                found.extend(secrets_in_text(piece["comment"] or piece["body"]))
            for before, after in zip(
                code.split("\n"), with_stand_ins(code, stated).split("\n"), strict=False
            ):
                if before != after and 8 <= len(before.strip()) <= _LONGEST_LINE:
                    self.lines[before.strip()] = after.strip() or REMOVED
            self.flag_names |= flag_names([code])
            return code

        if is_notebook(path):
            with_each_cell(stored_code(path), search)
        elif path.stat().st_size <= _MOST_SEARCHED:
            search(decode(path.read_bytes()))
        return found

    def _add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            for value in secret.values:
                is_guess = secret.is_guess and not re.search(r"\d", value)
                (self.guesses if is_guess else self.values).add(value)


def _in_data(path: Path) -> list[Secret]:
    size, suffix = path.stat().st_size, path.suffix.lower()
    is_credentials = is_credential_file(path.name) and size <= _SMALL_FILE
    is_settings = is_settings_file(suffix, size) and size <= _MOST_SEARCHED
    if not (path.is_file() and (is_credentials or is_settings)):
        return []
    text = decode(path.read_bytes())
    found = [*secrets_in_settings(text, suffix), *secrets_in_text(text)]
    if is_credentials and re.fullmatch(r"\s*+[^\s{]\S*+\s*", text):  # the file is one bare secret
        found.append(Secret(0, len(text), (text.strip(),)))
    return found


def spellings(value: str) -> set[str]:
    """As `print`, `repr`, JSON, a URL and a shell write it, and its long lines by themselves."""
    value, raw = value.strip(), value.strip().encode(errors="replace")
    escaped = (
        repr(value)[1:-1],
        repr(raw)[2:-1],
        json.dumps(value)[1:-1],
        quote(raw, safe=""),
        quote_plus(raw),
    )
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 8]
    bare = re.sub(r"(?i)^(bearer|basic|token) +(?=\S+$)", "", value)
    return {value, bare, unquote(value), shlex.quote(value).strip("'"), *escaped, *lines}


class Replacer:
    """Replaces many texts in one pass, the longest first."""

    def __init__(self, stand_ins: Mapping[str, str], around: str = "{}") -> None:
        self._stand_ins = stand_ins
        self._pattern = re.compile(around.format(_any_of(sorted(stand_ins))) if stand_ins else "(?!)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._stand_ins[found[0]], text) if self._stand_ins else text


def _any_of(texts: list[str], depth: int = 30) -> str:
    """Sorted texts that start alike share a branch, so that a search does not slow with their number."""
    if len(texts) == 1 or not depth:
        return f"(?:{'|'.join(map(re.escape, reversed(texts)))})"
    shared = os.path.commonprefix(texts)  # noqa: RUF071 (these are not paths)
    groups = groupby((text[len(shared) :] for text in texts), key=lambda rest: rest[:1])
    branches = [_any_of(list(group), depth - 1) for _, group in groups]
    return f"{re.escape(shared)}(?:{'|'.join(reversed(branches))})"
