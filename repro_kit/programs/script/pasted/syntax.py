"""Whether a text is Python 3, and the simplest ways in which a pasted one is not."""

import ast
import re
import warnings
from collections.abc import Iterable

IMPORT_LINE = re.compile(r"(?m)^(import [\w.]+( as \w+)?(, *[\w.]+( as \w+)?)*\s*$|from [\w.]+ import )")
_TRACEBACK = re.compile(r"(?m)^[ \t]*(Traceback \(most recent call last\)|-{20,}\n\w+ +Traceback)")


def parsed(code: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # old scripts are full of escapes that now warn
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return None if any(map(_is_a_prompt, tree.body)) else tree


def _is_a_prompt(statement: ast.stmt) -> bool:
    """Python takes IPython's `In [1]: x = 1` for an assignment with an annotation."""
    match statement:
        case ast.AnnAssign(target=ast.Subscript(value=ast.Name(id="In"))):
            return True
    return False


def outside_strings(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first match that is in no docstring. A script that does not parse may still quote prompts or fences."""
    for found in pattern.finditer(text):
        if not is_in_a_string(text, found.start()):
            return found
    return None


def is_in_a_string(text: str, offset: int) -> bool:
    return any(text.count(quotes, 0, offset) % 2 for quotes in ('"""', "'''"))


def before_its_traceback(text: str) -> str:
    found = outside_strings(_TRACEBACK, text)
    return text[: found.start()] if found else text


def with_lines_at(pieces: Iterable[tuple[int, str]]) -> str:
    """Each piece starts at its line, counted from 0. The lines between them are empty."""
    lines: list[str] = []
    for start, piece in pieces:
        lines += [""] * (start - len(lines))
        lines += piece.rstrip().split("\n")
    return "\n".join(lines) + "\n"
