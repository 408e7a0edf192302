"""Python source as strings, comments and syntax trees that know their place in it, even if it does not parse."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from repro_kit.redact.names import REMOVED

STRING_OR_COMMENT = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
    |(?P<opening>(?:(?<!\w)[bruf]{1,2})?(?:(?P<long>'{3}|"{3})|(?P<short>['"])))
     (?P<body>(?(long)(?:\\.|(?!(?P=long))[^\\])*+|(?:\\\r\n|\\.|(?!(?P=short))[^\\\r\n])*+))
     (?P<closing>(?(long)(?P=long)|(?P=short)))?""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_LINE_END = re.compile(r"\r\n?|\n")
_STRUCTURE = re.compile(STRING_OR_COMMENT.pattern + r"|\\\r?\n|[(\[{}\])\r\n]", STRING_OR_COMMENT.flags)
_COMMENTS = re.compile(r"#[^\r\n]*+(?:\r?\n[ \t]*+#[^\r\n]*+)*+")
_LEAD_IN = re.compile(r"\s*(?:%(?:time|timeit|prun) +|el(?=if\b)|(?:else|try|finally) *:\s*|print +|@)?")
_MAGIC = re.compile(r"[ \t]*[%!](?!time|prun)")


class CodePassage(NamedTuple):
    start: int
    end: int
    tree: ast.Module | None  # None where it is not Python 3
    line_starts: list[int]

    def span_of(self, node: ast.expr) -> tuple[int, int]:
        last_line = self.line_starts[(node.end_lineno or node.lineno) - 1]
        return self.line_starts[node.lineno - 1] + node.col_offset, last_line + (node.end_col_offset or 0)


def parsed_or_none(code: str) -> ast.Module | None:
    # The parser counts columns in bytes. With one byte for each character, they are places in `code`.
    plain = re.sub(r"[^\x01-\x7f]", "x", code.replace("\ufeff", "\f"))
    try:
        with warnings.catch_warnings(action="ignore"):  # old scripts are full of escapes that now warn
            return ast.parse(plain)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def passages(code: str) -> Iterator[CodePassage]:
    """The whole, or else each statement by itself, so that one Python 2 line or magic hides nothing."""

    def passage(start: int, end: int, tree: ast.Module | None) -> CodePassage:
        return CodePassage(
            start, end, tree, [start, *(at.end() for at in _LINE_END.finditer(code, start, end))]
        )

    if tree := parsed_or_none(code):
        yield passage(0, len(code), tree)
        return
    for start, end in _statements(code):
        lead_in = _LEAD_IN.match(code, start, end)
        text = code[(start := lead_in.end() if lead_in else start) : end]
        if text.strip():
            yield passage(start, end, parsed_or_none(text) or parsed_or_none(f"{text}\n pass"))


def _statements(code: str) -> Iterator[tuple[int, int]]:
    start, depth = 0, 0
    for found in _STRUCTURE.finditer(code):
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
        if found[0] in ("\r", "\n") and (depth <= 0 or _MAGIC.match(code, start, start + 80)):
            yield start, found.start()
            start, depth = found.end(), 0
    yield start, len(code)


def idle_code(code: str) -> Iterator[tuple[int, str]]:
    """What may be code that was switched off, with its place: each block of comments and each long string."""
    done = 0
    for found in STRING_OR_COMMENT.finditer(code):
        if found["long"] and "f" not in found["opening"].lower():
            yield found.start("body"), found["body"]
        elif found["comment"] and found.start() >= done and (block := _COMMENTS.match(code, found.start())):
            done = block.end()
            yield found.start(), re.sub(r"(?m)^[ \t]*+#+", lambda marks: " " * len(marks[0]), block[0])


def blank_body(body: str) -> str:
    """For the inside of a string. Its line ends stay, so that a traceback's line numbers hold."""
    return REMOVED + "".join(re.findall(r"\\?(?:\r\n?|\n)", body))


def with_each_string_and_comment(code: str, change: Callable[[str], str]) -> str:
    def changed(found: re.Match[str]) -> str:
        if found["comment"]:
            return change(found[0])
        opening, body, closing = found["opening"], change(found["body"]), found["closing"] or ""
        if body == found["body"]:
            return found[0]
        # A change can cut an escape or an f-string's braces in two.
        if parsed_or_none(found[0]) and not parsed_or_none(opening + body + closing):
            body = blank_body(found["body"])
        return opening + body + closing

    return STRING_OR_COMMENT.sub(changed, code)
