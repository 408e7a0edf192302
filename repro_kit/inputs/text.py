"""Reading text and sentence pairs, however they were saved."""

import csv
import io
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import TypeVar

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.io.encoding import decode_document

T = TypeVar("T")
# A short run sees a few thousand words, so the rest of a long file would only cost time.
MAX_WORDS = 200_000
MAX_PAIRS = 10_000
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u00ad\x1a"))
_TAB_CELL = re.compile(r'(?: *+"(?P<quoted>(?:[^"]++|"")*+)" *+|(?P<bare>[^\t\n]*+))(?P<end>\t|\n|\Z)')
_LABELS = {"entailment": 1, "1": 1, "not_entailment": 0, "0": 0}


def _read(path: Path) -> str:
    if path.suffix.lower() == ".npz":
        raise KitError(f"Only bert-pretrain reads a .npz such as {path}. This workload needs a text file.")
    text = unicodedata.normalize("NFC", decode_document(path.read_bytes())).translate(_INVISIBLE)
    if "\0" in text:
        raise KitError(f"{path} is not a text file. Save it as plain text, unpacked, and try again.")
    if not text.strip():
        raise KitError(
            f"{path} is empty. Give a file with some text in it, or use {Option('dataset', 'builtin')}."
        )
    return text


def read_documents(path: Path) -> list[list[str]]:
    """Lines, in documents that blank lines separate, up to MAX_WORDS. Of a table, only the sentences."""
    if path.suffix == ".tsv" and "sentence1" in _read(path)[:200]:
        return [[first, second] for first, second, _ in read_entailment(path)]
    documents: list[list[str]] = [[]]
    room = MAX_WORDS
    for line in io.StringIO(_read(path), newline=None):
        words = line.split(maxsplit=room)[:room]
        if words:
            documents[-1].append(" ".join(words))
        elif documents[-1]:
            documents.append([])
        room -= len(words)
        if not room:
            break
    return [document for document in documents if document]


def _rows(path: Path, width: int) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows, split at tabs or else at the commas or semicolons of a spreadsheet's CSV."""
    text = io.StringIO(_read(path), newline=None).read()
    for line, raw in _tab_rows(text, width) if "\t" in text[:65536] else _csv_rows(text, width, path):
        cells = [" ".join(cell.split()) for cell in raw]
        if any(cells) and not re.fullmatch(r"sep=.?|#.*|```\w*", "".join(cells[:1])):
            yield line, cells


def _csv_rows(text: str, width: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    start = text[:65536]
    has_semicolons = start.count(";") >= (width - 1) * len(start.split("\n")) / 2
    reader = csv.reader(io.StringIO(text), delimiter=";" if has_semicolons else ",", skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise KitError(f"{path}, line {reader.line_num}: {error}. Each line should hold one pair.") from None


def _tab_rows(text: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """GLUE's own files hold bare quotes. So quotes join cells or lines only where those are no whole rows alone."""
    at, line, usual = 0, 1, 0
    while at < len(text):
        cells, end = _tab_row(text, at)
        lines = text[at:end].removesuffix("\n").split("\n")
        if all(each.count("\t") + 1 == usual for each in lines) and (len(lines) > 1 or len(cells) != usual):
            cells, end = [_tab_row(cell, 0)[0][0] for cell in lines[0].split("\t")], at + len(lines[0]) + 1
        if not usual and sum(map(bool, cells)) >= width:
            usual = len(cells)
        yield line, cells
        at, line = end, line + text.count("\n", at, end)


def _tab_row(text: str, at: int) -> tuple[list[str], int]:
    """Its cells, and where the next row starts."""
    cells = []
    for found in _TAB_CELL.finditer(text, at):
        cells.append(found["bare"] if found["quoted"] is None else found["quoted"].replace('""', '"'))
        if found["end"] != "\t":
            break
    return cells, found.end()


def read_entailment(path: Path) -> list[tuple[str, str, int]]:
    """GLUE's layout: a header that names sentence1, sentence2 and label, then a pair a line."""
    wanted = ("sentence1", "sentence2", "label")
    rows = _rows(path, len(wanted))
    headers = ([re.sub(r"[\W_]", "", cell).lower() for cell in cells] for _, cells in rows)
    header = next((names for names in headers if set(wanted) <= set(names)), None)
    if header is None:
        raise KitError(
            f"{path} needs a header with the columns {', '.join(wanted)}, as GLUE's RTE files have."
        )
    pairs = []
    for (line, cells), _ in zip(rows, range(MAX_PAIRS), strict=False):
        first, second, label = ((cells + [""] * len(header))[header.index(name)] for name in wanted)
        if [re.sub(r"[\W_]", "", cell).lower() for cell in cells] == header:
            continue
        if not (first and second and label.lower() in _LABELS):
            found = f"found the label {label[:40]!r}" if first and second else "a sentence is missing"
            raise KitError(
                f"{path}, line {line}: expected two sentences and a label ({', '.join(_LABELS)}), but {found}."
            )
        pairs.append((first, second, _LABELS[label.lower()]))
    return pairs


def read_translations(path: Path) -> list[tuple[str, str]]:
    """The first two columns, under any title. Exports often credit their source in a third."""
    rows = [(line, [cell for cell in cells if cell]) for line, cells in islice(_rows(path, 2), MAX_PAIRS)]
    rows = list(dropwhile(lambda row: len(row[1]) < 2, rows)) or rows
    width = max(2, statistics.mode([len(cells) for _, cells in rows] or [2]))
    for line, cells in rows:
        if len(cells) != width:
            raise KitError(
                f"{path}, line {line}: expected {width} columns, starting with a sentence and its translation, "
                f"but found {len(cells)}. Put a tab between them."
            )
    return [(cells[0], cells[1]) for _, cells in rows]


def held_out(items: Sequence[T], least: int, what: str) -> tuple[Sequence[T], Sequence[T]]:
    """The items to train on, and the last tenth to evaluate on."""
    if len(items) < least:
        raise KitError(f"The dataset has {len(items)} {what}, and this workload needs {least} or more.")
    cut = len(items) - max(2, len(items) // 10)
    return items[:cut], items[cut:]


def vocabulary(tokens: Iterable[str], special: Sequence[str], size: int) -> dict[str, int]:
    """The special tokens, then the most frequent others."""
    counts = Counter(token for token in tokens if token not in special)
    common = sorted(counts, key=lambda token: (-counts[token], token))[: size - len(special)]
    return {token: index for index, token in enumerate([*special, *common])}
