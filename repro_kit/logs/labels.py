"""The text between two numbers, read as the label of the second.

A log repeats a few labels many times, so each is worked out once.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from repro_kit.logs.model import Split
from repro_kit.logs.names import (
    NameRole,
    is_test,
    metric_kind,
    name_parts,
    role_of,
    split_of,
    split_of_metric,
)

_LONGEST = 160
_MOST_WORDS = 6
_WRAPPER = re.compile(r"(?:\b(?:np\.|numpy\.)?(?:tensor|array|float(?:16|32|64)?)|\bvalue=)\(?\[?$")
_QUOTED = re.compile(r"""(['"])([^'",]{1,80}+)\1$""")
# A colon before a space ends a phrase, and so does that of `metrics:accuracy:0.6`.
_PHRASE_END = re.compile(r"""[,;|\[\]{}()\t:"]| {2}|(?:^| )[-=>*#~/]++ |[.!?] """)
_SEPARATOR = re.compile(r" *+(?:[-=]>|:?=|:|(?<='),)$")
_BRACKETS = re.compile(r" ?\([^()]{0,16}+\)$")  # the end of `acc (%)` or `D(x)`
_RECAP = re.compile(r"(?i)(?<![\w/.-])(?:best|restored|restoring)\b(?![/.-])")
_PROSE = frozenset(
    {"to", "from", "near", "than", "about", "around", "at", "by", "with", "and", "the", "a", "in", "for"}
    | {"after", "but", "my", "i", "we", "got", "get", "reached", "below", "above", "under", "over", "if"}
)
_LINKS = frozenset({"is", "was", "of", "=", "->", "=>"})
_FILLER = frozenset({"metric", "metrics", "-", "done", "finished"})
_STARTS = frozenset({"start", "starting", "begin", "beginning", "of", "running", "train", "training"})


@dataclass(frozen=True, slots=True)
class Label:
    role: NameRole | None
    """None where the number has no name."""
    name: str = ""
    loose: bool = False
    split: Split | None = None
    """The split that the name itself gives, as in `val_loss`."""
    scope: str = ""
    """A free-standing word such as the first of `Validation: acc=1 f1=1`, which covers the later values."""
    subject: str = ""
    """The `loss` of `loss at step 3: 0.5`, whose value is still to come."""
    heading: bool = False
    """A counter that says where training is, unlike that of `best model at epoch 2`."""
    recap: bool = False
    """Starts a line such as `Best test loss 4.7`, which repeats earlier values."""


def read_label(text: str) -> Label:
    return _read_label(text[-_LONGEST:])


@lru_cache(maxsize=8192)
def _read_label(text: str) -> Label:
    """The last phrase of the text names a counter or a metric, and the words before it may name a split.

    `explicit` means that `=` or `:` ties the phrase to the number. Without that, a word of prose in the phrase
    makes the number a mention, as in `the loss went from 0.5`.
    """
    before, phrase, explicit = _take_phrase(text)
    recap = bool(_RECAP.search(text))
    scope = _scope(before)
    if not phrase:
        return Label(None, scope=scope, recap=recap, loose=not explicit)

    role = role_of(phrase[-1])
    ends_in_a_counter = role not in ("metric", "ignored")
    if ends_in_a_counter and not (explicit and _qualifies_metric(phrase)):
        return _counter(role, phrase, scope, recap)
    if prose := [at for at, word in enumerate(phrase) if word.lower() in _PROSE]:
        last = prose[-1]
        lead = " ".join(phrase[:last])
        if not explicit and phrase[last].lower() not in ("the", "and", "with"):
            return Label("ignored", scope=scope, recap=recap)
        is_part_of_the_name = explicit and metric_kind(lead) != "other"  # `loss for class: 0.5`
        if not is_part_of_the_name:
            scope = _scope(lead) or scope
            phrase = phrase[last + 1 :]
    phrase = _own_words(phrase)
    name = " ".join(phrase)
    if len(phrase) > 1:
        scope = _scope(name) or scope
    if role_of(name) != "metric" or len(phrase) > _MOST_WORDS:
        return Label("ignored", scope=scope, recap=recap)
    return Label("metric", name, not explicit, split_of_metric(name), scope, recap=recap)


def _take_phrase(text: str) -> tuple[str, list[str], bool]:
    """The text before the name, the name's words, and whether `=` or `:` ties it to the number."""
    text = _WRAPPER.sub("", text.rstrip()).rstrip(" \t([#")
    if text.endswith(("'", '"')) and text[:-1].rstrip().endswith((":", "=")):  # a quoted value
        text = text[:-1].rstrip()
    # In `('accuracy', 0.9)`, which is how MXNet's metrics print, a comma does the job.
    text, explicit = _SEPARATOR.subn("", text)
    if quoted := _QUOTED.search(text):
        # GluonTS prints its training loss as "Evaluation metric 'epoch_loss'".
        return text[: quoted.start()].replace("Evaluation metric", ""), [quoted[2]], bool(explicit)
    brackets = _BRACKETS.search(text) if explicit else None
    text = text[: brackets.start()] if brackets else text
    start = max((match.end() for match in _PHRASE_END.finditer(text)), default=0)
    phrase = text[start:].strip(" .%'").split()
    if phrase and brackets:
        phrase[-1] += brackets[0]
    while phrase and phrase[-1].lower() in _LINKS:
        phrase.pop()
    return text[:start], phrase, bool(explicit)


def _qualifies_metric(phrase: list[str]) -> bool:
    """True for `loss per batch`, which names a loss and not a counter."""
    return len(phrase) > 2 and phrase[-2].lower() in ("per", "this", "last")


def _counter(role: NameRole, phrase: list[str], scope: str, recap: bool) -> Label:
    lead = [word.lower() for word in phrase[:-1]]
    subject = ""
    if len(lead) > 1 and lead[-1] in ("at", "after", "in", "on", "for", "of", "@"):
        subject = " ".join(phrase[:-2][-3:])
    if metric_kind(subject) == "other":
        subject = ""
    plural = phrase[-1].lower() in ("epochs", "steps", "batches", "iterations", "iters")
    if plural and lead:
        return Label("ignored", scope=scope)
    heading = not plural and _STARTS.issuperset(lead)
    scope = _scope(" ".join(lead[-3:])) or scope
    return Label(role, phrase[-1], scope=scope, subject=subject, heading=heading, recap=recap)


def _own_words(phrase: list[str]) -> list[str]:
    """Drop what belongs to the value before: its unit, a path, or a setting such as `ctx=gpu`."""
    start = 0
    for index, word in enumerate(phrase[:-1]):
        if word.lower() in _FILLER or "=" in word or "/" in word or not any(map(str.isalpha, word)):
            start = index + 1
    kept = [word for word in phrase[:start] if word.isalpha() and _scope(word)][-1:]
    return kept + phrase[start:]


def _scope(text: str) -> str:
    """One of train, eval and test, after the last word that names a split and nothing else."""
    for word in reversed(re.findall(r"[\w./\\-]++", text)):
        word = word.strip(".-")
        if word.isalpha() and len(name_parts(word)) == 1 and (split := split_of(word)):
            return "test" if is_test(word) else split
    return ""
