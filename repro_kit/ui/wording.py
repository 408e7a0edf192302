"""The kit's sentences name flags. On a page they name the controls that stand for them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from repro_kit.core.spec import SETTINGS, flag
from repro_kit.ui.answers import Answer

_LABELS = {
    "mxnet": "MXNet",
    "gluonnlp": "GluonNLP",
    "lr": "learning rate",
    "batch_size": "batch size",
    "warmup_ratio": "warm-up ratio",
    "max_len": "max length",
    "weight_decay": "weight decay",
    "against": "compare with",
    "baseline": "baseline file",
    "good": "good end",
    "bad": "bad end",
    "among": "only these",
    "over": "vary",
    "scheduler": "Dask scheduler",
    "out": "out",
    "repo": "clone",
    "build": "build command",
    "trust": "I trust it",
    "unpack": "Unpack",
    "data": "its data",
}
_COMMANDS = {
    "use `replay`": "open replay.ipynb",
    "`repro-kit report` writes": "The Report button writes",
    "`repro-kit baseline` makes": "In a cell, kit.save_baseline makes",
    "again with `repro-kit baseline`": "again in a cell, with kit.save_baseline",
}
_NAMES = {flag(name): name for name in (*SETTINGS, *_LABELS)}
# A whole command, which stays as it is, or a flag with the value or the stand-in for one that follows it.
_FLAG = re.compile(
    r"`[^`]*repro-kit[^`]*`|`?(?<![\w-])(?P<flag>--[a-z-]+)"
    r"(?: (?:(?:\w+=)?[A-Z_]{3,}(?:=[A-Z]+)?\b|(?P<value>\w+=\S*\w|\d+\b|builtin|random)))?`?"
)


def label_of(name: str) -> str:
    return _LABELS.get(name, name.removeprefix("env."))


def on_page(text: str, verbatim: Collection[str] = ()) -> str:
    """`verbatim` is what the user's own script said, whose flags are its own."""
    for command, instead in _COMMANDS.items():
        text = text.replace(command, instead)
    theirs = [(text.find(line), text.find(line) + len(line)) for line in verbatim if line and line in text]

    def named(found: re.Match[str]) -> str:
        if found["flag"] not in _NAMES or any(start <= found.start() < end for start, end in theirs):
            return found[0]
        value = f" ({found['value'].replace('=', ' ')})" if found["value"] else ""
        return f"“{label_of(_NAMES[found['flag']])}”{value}"

    return _FLAG.sub(named, text)


def worded(answer: Answer) -> Answer:
    said = [line.strip() for text in answer.details.values() for line in text.splitlines() if "--" in line]
    return replace(
        answer,
        text=on_page(answer.text, said),
        scope=on_page(answer.scope, said),
        notes=tuple(map(on_page, answer.notes)),
    )
