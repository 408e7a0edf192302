"""Reading a line as an earlier one was read, where the two differ only in their digits.

A long log prints a few kinds of line many times. To learn a kind, each of its numbers is changed in turn and the
line is read again in full: whatever moves in the record is what that number stands for. So this file knows no
format, and serves free text, tables and JSON alike.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from repro_kit.logs.model import Record, Value
from repro_kit.logs.numbers import read_counter, read_number

_NUMBER = re.compile(r"[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]{1,3}+)?+|\b(?i:nan|inf)\b")
_DIGITS = re.compile(r"[0-9]+")
_LONGEST_LINE = 2000
_FEWEST_SIGHTINGS = 12
_MOST_KEPT = 4096

ReadInFull = Callable[[str], Record | None]
"""Gives None for a line that one record cannot stand for."""
_Role = Literal["epoch", "step", "identifying", "unread"] | int
"""What a number in a line is. An int is the index of a value. `identifying` digits belong to a name or a rank."""


@dataclass(frozen=True, slots=True, eq=False)
class LineKind:
    """A record, and which groups of a match hold its numbers. A counter that is not printed has group 0."""

    example: Record
    epoch: int
    step: int
    values: tuple[int, ...]

    def record(self, match: re.Match[str]) -> Record:
        return replace(
            self.example,
            epoch=read_counter(match[self.epoch]) if self.epoch else None,
            step=read_counter(match[self.step]) if self.step else None,
            values=[
                Value(value.name, value.split, *read_number(match[group]), value.loose)
                for value, group in zip(self.example.values, self.values, strict=True)
            ],
        )


@dataclass(slots=True)
class Stretch:
    """Lines of one kind that follow each other."""

    kind: LineKind
    matches: list[re.Match[str]]


@dataclass(frozen=True, slots=True)
class _Family:
    """Lines that are the same but for digits. Those of a name or a rank, as in `top5`, tell its kinds apart."""

    pattern: re.Pattern[str]
    first: LineKind
    identifying: tuple[int, ...]  # the groups that hold those digits
    kinds: dict[object, LineKind | None]  # by those digits


class Repeats:
    def __init__(self, read_in_full: ReadInFull) -> None:
        self._read_in_full = read_in_full
        self._families: dict[bytes, _Family | None] = {}
        self._sightings: Counter[bytes] = Counter()

    def recognise(self, line: str) -> tuple[LineKind, re.Match[str]] | None:
        """None where the line has to be read in full."""
        wording = line.encode("utf-8", "replace").translate(None, b"0123456789")
        family = self._families.get(wording)
        if family is None:
            self._notice(line, wording)
            return None
        match = family.pattern.fullmatch(line)
        if match is None:
            return None
        if not family.identifying:
            return family.first, match
        digits = match.group(*family.identifying)
        kind = family.kinds.get(digits)
        if kind is None and digits not in family.kinds and len(family.kinds) < _MOST_KEPT:
            family.kinds[digits] = _checked(family.first, self._read_in_full(line), match)
        return (kind, match) if kind else None

    def _notice(self, line: str, wording: bytes) -> None:
        if len(line) > _LONGEST_LINE or wording in self._families or len(self._families) >= _MOST_KEPT:
            return
        if len(self._sightings) >= _MOST_KEPT:
            self._sightings.clear()
        self._sightings[wording] += 1
        # Learning takes a reading for each number, so wait until as many have been spent on this wording.
        digit_count = len(line) - len(wording)
        if self._sightings[wording] > _FEWEST_SIGHTINGS + digit_count:
            self._families[wording] = _learn(line, self._read_in_full)


def sole_record(records: Iterable[Record]) -> Record | None:
    """The one record that says anything, if it gives no more than counters, values and a split."""
    said = [record for record in records if replace(record, rank="") != Record()]
    if not said:
        return Record()
    if len(said) > 1 or said[0].settings or said[0].failure:
        return None
    return said[0]


def _learn(line: str, read_in_full: ReadInFull) -> _Family | None:
    """Turns the line into a pattern, with a group for each number that matters, and tries it on that line."""
    record = read_in_full(line)
    if record is None:
        return None
    pattern, end = "", 0
    roles: list[_Role] = []  # of the groups
    for number in _NUMBER.finditer(line):
        start, role = _role(line, number, record, read_in_full)
        like_it = _pattern_of(line[start : number.end()], role)
        pattern += re.escape(line[end:start])
        if role == "unread":
            pattern += like_it
        else:
            pattern += f"({like_it})"
            roles.append(role)
        end = number.end()
    compiled = re.compile(pattern + re.escape(line[end:]))
    value_groups = tuple(_group(roles, index) for index in range(len(record.values)))
    match = compiled.fullmatch(line)
    if not match or not all(value_groups):
        return None
    guess = LineKind(record, _group(roles, "epoch"), _group(roles, "step"), value_groups)
    kind = _checked(guess, record, match)
    identifying = tuple(group for group, role in enumerate(roles, 1) if role == "identifying")
    return _Family(compiled, kind, identifying, {}) if kind else None


def _pattern_of(number: str, role: _Role) -> str:
    """Matches the numbers that are written like this one, with any digits."""
    # Three digits at most in an exponent and 15 in a counter: the full reading takes no more.
    mantissa, e, exponent = number.lower().partition("e")
    up_to_exponent = number[: len(mantissa) + len(e)]
    digits = "[0-9]{1,15}+" if role in ("epoch", "step") else "[0-9]++"
    return _DIGITS.sub(digits, re.escape(up_to_exponent)) + _DIGITS.sub("[0-9]{1,3}+", re.escape(exponent))


def _group(roles: Sequence[_Role], role: _Role) -> int:
    return roles.index(role) + 1 if role in roles else 0


def _role(line: str, number: re.Match[str], record: Record, read: ReadInFull) -> tuple[int, _Role]:
    """Where the number starts, with any sign, and what it is. That shows when the line is read with another."""
    start, text = number.start(), number[0]
    other = _another_number(text)
    changed = read(line[:start] + other + line[number.end() :])
    before = line[start - 1 : start]
    if _same(changed, record):
        is_in_a_name = before.isalpha() or before == "_"
        return start, "identifying" if is_in_a_name else "unread"
    if text.isdigit() and _same(changed, replace(record, epoch=int(other))):
        return start, "epoch"
    if text.isdigit() and _same(changed, replace(record, step=int(other))):
        return start, "step"
    signs = ("", "-") if before == "-" else ("",)
    for sign in signs:
        for index, value in enumerate(record.values):
            values = list(record.values)
            values[index] = Value(value.name, value.split, *read_number(sign + other), value.loose)
            if changed and _same(changed.values[index : index + 1], [values[index]]):
                moves_only_that = _same(changed, replace(record, values=values))
                return start - len(sign), index if moves_only_that else "identifying"
    return start, "identifying"


def _another_number(text: str) -> str:
    if text.isalpha():  # nan or inf
        return "1.5"
    first_digit = "2" if text[0] == "1" else "1"
    return first_digit + text[1:]


def _checked(like: LineKind, record: Record | None, match: re.Match[str]) -> LineKind | None:
    """The kind for this record, if its numbers are where they were in `like`."""
    if record is None or len(record.values) != len(like.values):
        return None
    kind = replace(like, example=record)
    return kind if _same(kind.record(match), record) else None


def _same(a: object, b: object) -> bool:
    return repr(a) == repr(b)  # NaN is not equal to itself
