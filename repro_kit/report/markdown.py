"""Putting other people's text into Markdown or a terminal so that it stays text."""

import re
from collections.abc import Iterable, Sequence

# Control characters, those that reorder or hide what is around them, and halves of a pair.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff]"
)
_PLAIN_WORD = re.compile(
    r"(?!.*(?://|www\.))(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[.,;:'()%+=/?-])+", re.IGNORECASE
)
_IN_BACKTICKS = re.compile(r"(\(?)`([^`]{1,200})`([.,;:)]*)(?!\S)")
_WORD = re.compile(rf"{_IN_BACKTICKS.pattern}|\[[^\[\]]{{1,200}}\]\S*|\S+")  # a printed array counts as one


def visible(text: str) -> str:
    """Spelled out and not dropped: to Python, a carriage return ends a comment."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def as_lines(text: str) -> list[str]:
    """Without colours, and with every kind of line end as one."""
    return [visible(line) for line in re.split(r"\r\n?|\n", re.sub(r"\x1b\[[\d;]*m", "", text).rstrip())]


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = " ".join(visible(text).split())
    ticks = _ticks(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def prose(text: str) -> str:
    """A word that could be markup, maths, a link or a mention is set as code, where nothing is."""
    return " ".join(_as_text(word[0]) for word in _WORD.finditer(visible(text)))


def _as_text(word: str) -> str:
    if quoted := _IN_BACKTICKS.fullmatch(word):
        before, inside, after = quoted.groups()
        return f"{before}{code(inside)}{after}"
    return word if _PLAIN_WORD.fullmatch(word) else code(word)


def block(text: str, language: str = "text", most: int = 400) -> str:
    lines = [line if len(line) < 2000 else f"{line[:2000]} ..." for line in as_lines(text)]
    if len(lines) > most:
        lines[most:] = [f"... and {len(lines) - most} more lines"]
    body = "\n".join(lines)
    return f"{_ticks(body, 3)}{language}\n{body}\n{_ticks(body, 3)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    # A bar would end the cell, even inside code.
    cells = [[prose(cell.replace("|", "¦")) for cell in row] for row in (header, *rows)]
    cells.insert(1, [":--"] * len(header))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))
