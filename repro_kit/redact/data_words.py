"""Keeping what is in a file that stays behind out of the text that travels.

An error's message, a metric's name or an argument can quote a row of data. So each word of such a text is
looked for in those files, and is removed if it is there. Words that the travelling code or the kit's own source
has give nothing away, and stay. Only the few other words are looked for, so most reports read no data at all.
"""

import bz2
import contextlib
import functools
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from repro_kit.io import paths
from repro_kit.redact.names import REMOVED

_WORD = re.compile(r"[^\W_]+(?:(?<=\d)[./-]\d+)*")
_NUMBER = r"-?\d[\d.]*+"
_ROW_OF_NUMBERS = re.compile(rf"{_NUMBER}(?:[,;\t]{_NUMBER})++")
_FIELDS = re.compile(
    rf"""(?<![\w.])(?:{_NUMBER}|{REMOVED})(?:['"]?[,;\t ] ?['"]?(?:{_NUMBER}|{REMOVED}))++"""
)
# As NumPy prints one. MXNet writes a shape with commas and no spaces.
_ARRAY = re.compile(r"\[(?=[^\]]*[ .])(?:\s*+(?:[-+]?(?:\d[\d.]*+(?:e[-+]?\d+)?|nan|inf)|\.\.\.),?)++\s*+\]")
# The kit's own sentences give at most four digits, and any large table has most numbers that short.
_LEAST_DIGITS = 5
_LEAST_LETTERS = 3
_BLOCK, _OVERLAP = 1 << 22, 1 << 12  # bytes
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


class DataWords:
    def __init__(self, files: Collection[Path], public: Iterable[str], texts: Iterable[str]) -> None:
        """`public` is text that travels anyway, and `texts` all that `removed_from` will be given."""
        self._private: set[str] = set()
        self._has_files = bool(files)
        if not files:
            return
        unknown = set(filter(_could_be_data, _words_of(texts))) - _words_of(public) - _kits_words()
        # A file's encoding is not known, so a word that depends on it cannot be cleared.
        self._private = {word for word in unknown if not word.isascii()}
        for file in files:
            self._private |= _found_in(file, unknown - self._private)

    def removed_from(self, text: str) -> str:
        if not self._private:
            return text
        for pattern in (_ROW_OF_NUMBERS, _WORD):
            text = pattern.sub(lambda word: REMOVED if word[0].lower() in self._private else word[0], text)
        # Short numbers beside a word of the data are the rest of its row.
        return _FIELDS.sub(
            lambda row: re.sub(_NUMBER, REMOVED, row[0]) if REMOVED in row[0] else row[0], text
        )

    def removed_with_arrays(self, text: str) -> str:
        """An array may be data that was scaled or decoded, which no search of the files would find."""
        return self.removed_from(_ARRAY.sub(f"[{REMOVED}]", text)) if self._has_files else text

    def has_a_number_of(self, text: str) -> bool:
        return any(word[0] in "-0123456789" for word in _words_of([text]) & self._private)


def _words_of(texts: Iterable[str]) -> set[str]:
    return {
        word
        for text in map(str.lower, texts)
        for each in (_WORD, _ROW_OF_NUMBERS)
        for word in each.findall(text)
    }


def _could_be_data(word: str) -> bool:
    if re.fullmatch(r"[\d./,;\t-]+(e[-\d]*)?", word):
        return len(re.sub(r"e.*|\D", "", word).lstrip("0")) >= _LEAST_DIGITS
    return len(word) >= _LEAST_LETTERS or not word.isascii()


@functools.cache
def _kits_words() -> set[str]:
    return _words_of(file.read_text("utf-8") for file in paths.PACKAGE.rglob("*.py"))


def _found_in(file: Path, words: set[str]) -> set[str]:
    """Anywhere in its bytes, since a pickle or an array has no spaces between its strings."""
    missing = set(words)
    if not missing:
        return set()
    try:
        for stream in _streams(file):
            end = b""
            while missing and (block := stream.read(_BLOCK)):
                text = end + block.replace(b"\0", b"").lower()  # UTF-16 and UTF-32 then read as ASCII
                missing = {word for word in missing if word.encode() not in text}
                end = text[-_OVERLAP:]
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError):
        return words  # nothing clears them
    return words - missing


def _streams(file: Path) -> Iterator[IO[bytes]]:
    """Its content, unpacked."""
    with contextlib.ExitStack() as stack:
        raw = stack.enter_context(file.open("rb"))
        start = raw.peek(8)
        if start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(raw))
            yield from map(archive.open, archive.infolist())
        else:
            unpack = next((each for magic, each in _UNPACKERS.items() if start.startswith(magic)), None)
            yield stack.enter_context(unpack(raw)) if unpack else raw
