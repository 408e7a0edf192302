"""From clean text to records: which reader each line goes to."""

from collections.abc import Iterator
from functools import cache, partial

from repro_kit.logs.cleaning import lines
from repro_kit.logs.failures import says_finished, split_failures, with_tracebacks_folded
from repro_kit.logs.freetext import text_records
from repro_kit.logs.jsonlines import is_one_object_a_line, json_items
from repro_kit.logs.model import Failure, Record
from repro_kit.logs.repeats import Repeats, Stretch, sole_record
from repro_kit.logs.respelling import respell_line
from repro_kit.logs.settings import split_settings, stray_settings
from repro_kit.logs.tables import Table, read_header

_LONGEST_STRETCH = 64  # one that holds the end of an epoch is taken line by line


def records_in(text: str) -> Iterator[Record | Stretch]:
    """A line that is like earlier ones but for its digits joins a stretch, and any other is read in full.

    What a line means depends on the table whose header came last, so each table has its own known kinds of line.
    """
    repeats_under = cache(lambda table: Repeats(partial(_only_record, table)))
    table: Table | None = None
    recognise = repeats_under(table).recognise
    # First as a whole, for a JSON document that spans lines.
    parts = [text] if is_one_object_a_line(text) else json_items(text)
    for part in parts:
        if isinstance(part, Record):
            yield part
            continue
        stretch: Stretch | None = None
        for line in with_tracebacks_folded(lines(part)):
            if repeat := recognise(line):
                kind, match = repeat
                if stretch and kind is stretch.kind and len(stretch.matches) < _LONGEST_STRETCH:
                    stretch.matches.append(match)
                    continue
                if stretch:
                    yield stretch
                stretch = Stretch(kind, [match])
                continue
            if stretch:
                yield stretch
                stretch = None
            for item in _line_items(table, line):
                if isinstance(item, Table):
                    table, recognise = item, repeats_under(item).recognise
                else:
                    yield item
        if stretch:
            yield stretch


def _only_record(table: Table | None, line: str) -> Record | None:
    items = list(_line_items(table, line))
    records = [item for item in items if isinstance(item, Record)]
    return sole_record(records) if len(records) == len(items) else None


def _line_items(table: Table | None, line: str) -> Iterator[Record | Stretch | Table]:
    if table and (row := table.row(line)):
        yield row
        return
    for item in json_items(line):
        if isinstance(item, Record):
            yield item
            continue
        parts = split_failures(item)
        first = str(next(parts))
        if header := read_header(first):
            yield header
        yield from _text_records(first)
        if says_finished(first):
            yield Record(finishes=True)
        for part in parts:
            if isinstance(part, Failure):
                yield Record(failure=part)
            else:
                yield from _after_failure(part)


def _after_failure(text: str) -> list[Record]:
    """An error's message may quote a value. Several steps mean that the log lost its newlines and goes on."""
    records = []
    for item in _text_records(text):
        records.append(item if isinstance(item, Record) else item.kind.record(item.matches[0]))
    placed = [record for record in records if record.values and record.has_counter]
    if len(placed) < 2:
        return []
    # The log goes on from the first line that ties a name to its value as the last one does.
    is_loose = placed[-1].values[0].loose
    first = next(record for record in placed if record.values[0].loose == is_loose)
    return records[records.index(first) :]


def _text_records(line: str) -> Iterator[Record | Stretch]:
    for part in split_settings(line):
        if isinstance(part, dict):
            yield Record(settings=part, opens_run=True)
            continue
        if stray := stray_settings(part):
            yield Record(settings=stray, opens_run="mxnet" in stray)
        yield from text_records(respell_line(part))
