"""The blocks of code in a report's Markdown, which also has prose, commands and output."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from repro_kit.programs.script.pasted.magics import without_magics
from repro_kit.programs.script.pasted.python_2 import translated
from repro_kit.programs.script.pasted.session import is_session, with_prompts_for_labels
from repro_kit.programs.script.pasted.syntax import (
    IMPORT_LINE,
    before_its_traceback,
    outside_strings,
    parsed,
)
from repro_kit.programs.script.pasted.usual_names import USUAL_MODULES

_FENCE = re.compile(r"(?m)^[ \t>*-]*(```|~~~)|```[ \t]*$")
# People start and end a fence on a line of code, where Markdown itself would not see it.
_CODE_AFTER_A_FENCE = re.compile(r"(?m)^([ \t]*```)(?=(?:import|from) |>>>)(.*)")
_CODE_BEFORE_A_FENCE = re.compile(r"(?m)^(.*[^\s`>].*?)```[ \t]*$")
_QUOTED_LINE = re.compile(r" {0,3}(>(?!>) ?(?P<quoted>.*)|`(?P<ticked>[^`]+)`\s*)")
_PYTHON_LABEL = re.compile(r"(?i)|i?py\w*")
_MXNET = re.compile(r"\bmxnet\b|\b(mx|nd|npx|gluon)\.")
_OTHERS = re.compile(r"\b(import|from) +(torch|jax|tensorflow)\b|\b(torch|jnp|tf)\.")
_ALWAYS_KNOWN = " ".join(["print", *USUAL_MODULES])


class Block(NamedTuple):
    start: int  # its first line, from 0
    text: str
    is_code: bool


def blocks_in(text: str) -> list[Block]:
    """Empty for a text that is not Markdown."""
    has_fences = outside_strings(_FENCE, text) is not None
    if not has_fences and IMPORT_LINE.search(text):  # the indented lines are those of a script
        return []
    blocks = _as_blocks(_contents(text, has_fences=has_fences))
    if not has_fences:
        if any(IMPORT_LINE.match(each.text) or is_session(each.text) for each in blocks):
            return blocks
        blocks = _as_blocks(_quoted(text))
        return blocks if any(each.is_code and _MXNET.search(each.text) for each in blocks) else []
    if blocks and not any(block.is_code for block in blocks):  # so that its error is told, with its line
        blocks[0] = blocks[0]._replace(is_code=True)
    return _without_other_frameworks(blocks)


def _as_blocks(contents: Iterable[tuple[int, str, str]]) -> list[Block]:
    blocks: list[Block] = []
    for start, content, label in contents:
        code = with_prompts_for_labels(textwrap.dedent(content))
        earlier = "\n".join(block.text for block in blocks if block.is_code)
        blocks.append(Block(start, code, _is_code(code, label, earlier)))
    return blocks


def _quoted(text: str) -> Iterator[tuple[int, str, str]]:
    """Lines that are set off as a quotation or by backticks. Where they are no script together, each is a block."""
    marked = ((at, _QUOTED_LINE.fullmatch(line)) for at, line in enumerate(text.split("\n")))
    for is_marked, run in groupby(marked, key=lambda pair: pair[1] is not None):
        lines = {at: found["quoted"] or found["ticked"] or "" for at, found in run if found}
        whole = textwrap.dedent("\n".join(lines.values()))
        if is_marked and (is_session(whole) or IMPORT_LINE.search(whole) or parsed(whole)):
            yield min(lines), whole, ""
        else:
            yield from ((at, line, "") for at, line in lines.items())


def _without_other_frameworks(blocks: list[Block]) -> list[Block]:
    """A report often shows what PyTorch or JAX gives. That stays only if one block uses it beside MXNet."""
    ours, theirs = (
        {each for each in blocks if each.is_code and name.search(each.text)} for name in (_MXNET, _OTHERS)
    )
    if not ours or ours & theirs:
        return blocks
    return [each._replace(is_code=False) if each in theirs else each for each in blocks]


def _contents(text: str, *, has_fences: bool) -> Iterator[tuple[int, str, str]]:
    """Each block's first line, its text and its language."""
    from markdown_it import MarkdownIt

    lines, numbers = [], []  # with each fence on a line of its own, and the number that each line had
    for number, line in enumerate(text.split("\n")):
        parts = _CODE_BEFORE_A_FENCE.sub(r"\1\n```", _CODE_AFTER_A_FENCE.sub(r"\1\n\2", line)).split("\n")
        lines += parts
        numbers += [number] * len(parts)
    # A fence under `<details>` with no empty line between would be taken for HTML.
    for token in MarkdownIt().disable("html_block").parse("\n".join(lines)):
        if token.map and token.content.strip() and token.type == ("fence" if has_fences else "code_block"):
            yield numbers[token.map[0] + has_fences], token.content, token.info.strip()


def _is_code(text: str, label: str, earlier: str) -> bool:
    if is_session(text):
        return True
    source = without_magics(before_its_traceback(text))[0]
    tree = parsed(source) or parsed(translated(source) or "?")
    if tree is None:  # either output, or a script with a mistake that its user must hear of
        return bool(_PYTHON_LABEL.fullmatch(label) and IMPORT_LINE.search(source))
    return any(_does_something(statement, earlier) for statement in tree.body)


def _does_something(statement: ast.stmt, earlier: str) -> bool:
    """Output such as `[nan]`, `array([1.])` or `Error: message` is Python too."""
    if not isinstance(statement, ast.Expr):
        return not isinstance(statement, ast.AnnAssign | ast.Return)
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    names = {node.id for call in calls for node in ast.walk(call.func) if isinstance(node, ast.Name)}
    return bool(names & set(re.findall(r"(?<![.\w])\w+", f"{_ALWAYS_KNOWN} {earlier}")))
