"""Free text to records. One pass takes each number with the label before it, wherever the newlines are."""

import re
from collections.abc import Iterator
from typing import Literal

from repro_kit.logs.labels import Label, read_label
from repro_kit.logs.model import Record, Split, Value
from repro_kit.logs.names import NameRole, is_test, metric_kind, name_parts, split_of
from repro_kit.logs.numbers import NUMBER, read_counter, read_number
from repro_kit.logs.prose import JOINED_LINE, announcement, bracketed_tag, named_split, pieces
from repro_kit.logs.repeats import Repeats, Stretch, sole_record

_FIELD = re.compile(
    r"(?=[-+.0-9nNiI])(?<![\w@])(?<![\w]\.)(?<![A-Za-z]-)"
    rf"(?P<number>{NUMBER})"
    rf"(?:(?P<more>(?:\]? ?/ {{0,6}}\[?{NUMBER}){{1,8}}+)|-(?P<range_end>[0-9]{{1,15}}+)(?=\]))?+"
    r"(?P<unit>(?:\.[0-9]++)++"
    r"|[KMk]? ?[A-Za-z]{1,12}+/(?:s|sec|second|it|step|batch|epoch)\b(?! ?[=:]| [0-9])"
    r"|(?:s|h|[KMG]i?B?)\b| ?(?:[mu]s|secs?|seconds|min|minutes|wps|[KMG]i?B)\b(?![=:/]| -?[0-9]))?"
)
_BARE_EPOCH = re.compile(r"[ |]{0,4}\[[0-9]")
_TAG_FIRST = re.compile(r" \[[A-Za-z][\w.-]*+\]\[$")  # the start of `[lfw][2000]Accuracy`
_NUMBER = re.compile(NUMBER)

_Role = NameRole | Literal["unnamed"]
"""`unnamed` is a counter with no name before it, as in `[1, 200] loss=0.5`."""


def text_records(line: str) -> Iterator[Record | Stretch]:
    """A stretch holds one of the lines that a very long line is made of."""
    joined = len(line) > JOINED_LINE
    repeats = Repeats(lambda piece: sole_record(_Scanner(piece, True).records())) if joined else None
    rank = ""  # once a worker's rank is printed, it holds until another is
    for piece, prefix_rank in pieces(line, joined):
        rank = prefix_rank or rank
        if repeats and not rank and (repeat := repeats.recognise(piece)):
            kind, match = repeat
            if not kind.example.rank:
                yield Stretch(kind, [match])
                continue
        for record in _Scanner(piece, joined).records():
            rank = record.rank = record.rank or rank
            yield record


def _bare_split(name: str) -> str:
    """The scope of a name that is only the word for a split, and otherwise nothing."""
    split = split_of(name)
    if split is None or len(name_parts(name)) > 1:
        return ""
    return "test" if is_test(name) else split


def _follows_tag(gap: str) -> bool:
    return bool(_TAG_FIRST.search(gap[-50:]))


class _Scanner:
    """Gathers fields into a record until one repeats, which means that the next record has begun.

    A field is a number, and the gap is the text between it and the number before. The gap is read as a label,
    which makes the number a counter, a metric or neither. `joined` text has lost its newlines, so there a counter
    that follows values may begin a record too.
    """

    def __init__(self, text: str, joined: bool) -> None:
        self.text, self.joined = text, joined
        self._start(0)

    def _start(self, at: int) -> None:
        self.record = Record()
        self.begin = at
        self.seen: set[object] = set()  # each counter's role and name, and each metric's (name, scope)
        self.unnamed: list[tuple[float, float]] = []  # each such counter, and the total after its slash
        self.counters_lead = False  # a counter came before the first value
        # What the labels so far have said; see `Label`.
        self.scope = self.subject = ""
        self.recap = self.heading = False

    def records(self) -> Iterator[Record]:
        end = end_of_value = 0
        for match in _FIELD.finditer(self.text):
            gap = self.text[end : match.start()]
            label, role = self._label_and_role(gap, match)
            if role == "metric" and self._repeats_for_evaluation(label):
                self.scope = "test" if is_test(self.record.values[-1].name) else "eval"
            if self.joined and role == "unnamed" and _follows_tag(gap):
                yield from self._move_on(end, match, role, label, prose_from=end_of_value)
            elif role != "ignored" and self._begins_record(role, label):
                yield from self._move_on(end, match, role, label, prose_from=end)
            self.scope = label.scope or self.scope
            if label.recap and not self.seen:
                self.recap = True
            if role == "metric":
                self._add_values(label, match)
                end_of_value = match.end()
            elif role != "ignored":
                self._add_counter(role, label, match)
            end = match.end()
        had_values = bool(self.record.values)
        yield self._finish(len(self.text))
        if had_values and self.joined and (split := announcement(self.text[end:])):
            yield Record(announces=split)

    def _move_on(
        self, end: int, match: re.Match[str], role: _Role, label: Label, prose_from: int
    ) -> Iterator[Record]:
        """Ends the record at `end`, since `match` begins another. An announcement may stand between the two."""
        if self.record.values:
            yield self._finish(end)
            split = announcement(self.text[prose_from : match.start()])
            if split and role != "metric" and not label.scope:
                yield Record(announces=split)
        else:
            yield self._finish(match.start())
        self._start(end)

    def _label_and_role(self, gap: str, match: re.Match[str]) -> tuple[Label, _Role]:
        label = read_label(gap)
        if label.role is None:
            return label, self._unnamed_role(gap, match)
        if label.role == "metric" and match["number"].isdigit():
            if scope := _bare_split(label.name):  # `Test: [0/79]`
                return Label(None, scope=scope), self._unnamed_role(gap, match)
            if label.loose and metric_kind(label.name) == "other":  # prose, such as `occurs 62 times`
                return label, "ignored"
        return label, label.role

    def _unnamed_role(self, gap: str, match: re.Match[str]) -> _Role:
        if self.subject and not self.record.values:  # `loss at step 3: 0.5`
            return "metric"
        if match["unit"] or not match["number"].replace(",", "").isdigit():
            return "ignored"
        if self.record.values:  # so this could only be the start of the next line
            opens_line = match["more"] or gap.endswith(" [") or _follows_tag(gap)
            if not (self.joined and opens_line):
                return "ignored"
        return "unnamed" if self._stands_like_a_counter(gap, match) else "ignored"

    def _stands_like_a_counter(self, gap: str, match: re.Match[str]) -> bool:
        if match["more"]:  # `24/80`
            return True
        following = self.text[match.end() : match.end() + 1]
        if gap.rstrip().endswith("["):  # the 1 of `[1]` or `[1, 200]`
            return following in ("]", ",")
        if gap.strip() == ",":  # that 200
            return bool(self.unnamed) and following == "]"
        return match.start() == len(gap) and not gap.strip()  # the first thing on the line

    def _repeats_for_evaluation(self, label: Label) -> bool:
        """For the second `acc` of `epoch 1 acc 0.9 val_loss 0.4 acc 0.8`."""
        if self.joined or self.scope or not (self.counters_lead and self.record.values):
            return False
        return not label.split and (label.name, "") in self.seen and self.record.values[-1].split == "eval"

    def _begins_record(self, role: _Role, label: Label) -> bool:
        if role == "metric":
            return (label.name, label.scope or self.scope) in self.seen
        if role in self.seen and role != "unnamed":
            # `Batch 3, Iter 103` gives two steps; only the same word again is a repeat.
            return label.name in self.seen or bool(self.record.values)
        if not (self.joined and self.record.values):
            return False
        # Values may come before their step, but only known metrics are trusted to.
        return self.counters_lead or role == "unnamed" or metric_kind(self.record.values[-1].name) == "other"

    def _add_counter(self, role: _Role, label: Label, match: re.Match[str]) -> None:
        record = self.record
        value = read_counter(match["range_end"] or match["number"])
        if value is None or match["unit"]:
            return
        total: float = 0
        if match["more"]:  # the 44 of `10/44`
            total = read_counter(_NUMBER.findall(match["more"])[0]) or 0
        self.seen.update((role, label.name))
        self.counters_lead = self.counters_lead or not record.values
        self.subject = label.subject or self.subject
        self.heading = self.heading or label.heading
        if role == "epoch":
            record.epoch = value
        elif role == "rank":
            record.rank = str(value)
        elif role == "unnamed":
            self.unnamed.append((value, total))
        elif role == "step" or (role == "batch" and record.step is None):
            record.step, record.steps_per_epoch = value, total
            record.step_is_batch = role == "batch"

    def _add_values(self, label: Label, match: re.Match[str]) -> None:
        name = label.name or self.subject
        self.seen.add((name, self.scope))
        if match["unit"]:
            return
        if not match["more"]:
            self._add(name, label.split, read_number(match["number"]), label.loose)
            return
        texts = [match["number"], *_NUMBER.findall(match["more"])]
        if name.count("/") == len(texts) - 1:
            for part, text in zip(_slashed_names(name), texts, strict=True):
                self._add(part, split_of(part), read_number(text), label.loose)
        elif len(texts) == 2 and "".join(texts).isdigit() and float(texts[1]):  # `Accuracy: 98/100`
            if metric_kind(name) == "score":
                correct, total = map(float, texts)
                self._add(name, label.split, (correct / total, 1 / total), loose=False)
        else:
            self._add(name, label.split, read_number(texts[0]), label.loose)

    def _add(self, name: str, split: Split | None, number: tuple[float, float], loose: bool) -> None:
        if split is None and self.scope:
            split = "train" if self.scope == "train" else "eval"
            if self.scope == "test" and not is_test(name):  # validation and test are two curves
                name = f"test {name}"
        self.record.values.append(Value(name, split, *number, loose))

    def _finish(self, end: int) -> Record:
        record = self.record
        if self.recap:
            return Record()
        text = self.text[self.begin : end]
        if not record.values:
            if not self.heading:
                record.epoch = record.step = None
            record.announces = announcement(text.rstrip())
            return record
        record.tag = bracketed_tag(text)
        record.resets_metrics = "Speed:" in text
        if split := named_split(text):
            for value in record.values:
                value.split = value.split or split
        if self.unnamed and record.step is None:
            self._name_the_counters()
        return record

    def _name_the_counters(self) -> None:
        """For `[1] acc=`, `[1, 200] loss=`, `Epoch: [1][20/391]`, and a bar's `24/80`."""
        record = self.record
        first, its_total = self.unnamed[0]
        is_bare_epoch = not its_total and _BARE_EPOCH.match(self.text, self.begin)
        if record.epoch is None and (len(self.unnamed) > 1 or is_bare_epoch):
            record.epoch = first
            del self.unnamed[0]
        if self.unnamed:
            record.step, record.steps_per_epoch = self.unnamed[-1]
            record.step_is_batch = bool(record.steps_per_epoch)


def _slashed_names(name: str) -> list[str]:
    """`Loss span/answer` -> Loss span, Loss answer; `train/val loss` -> train loss, val loss."""
    parts = name.split("/")
    head, _, parts[0] = parts[0].rpartition(" ")
    parts[-1], _, tail = parts[-1].partition(" ")
    return [f"{head} {part} {tail}".strip() for part in parts]
