"""Cutting a script's output down to its error, since anything else that it printed may be data."""

import re
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from repro_kit.core.text import count_of

_FRAME = re.compile(r'\s*File "(?P<file>[^"]*)", line \d+')
_OF_AN_ERROR = re.compile(
    r"Traceback \(|During handling of the above|The above exception|[\w.]*(Error|Exception)(:|$)"
    r"|Fatal Python error|(Current thread|Thread) 0x|Segmentation fault|terminate called|Stack trace"
    r"|\s*\[bt\] |\s*(what\(\): +)?\[\d\d:\d\d:\d\d\] \S+\.(cc|cu|cuh|h):\d+: "
)


class Excerpt(NamedTuple):
    text: str
    kept: int  # lines
    left_out: int


def whole(output: str) -> Excerpt:
    return Excerpt(output, sum(bool(line.strip()) for line in output.splitlines()), 0)


def only_the_error(output: str, code_lines: Collection[str], public_folder: str) -> Excerpt:
    """Python's tracebacks and MXNet's own messages. A count stands in place of each run of other lines.

    A traceback quotes code, which stays if it is among `code_lines` or from a file under `public_folder`.
    """
    marked, quotes_public_code = [], False
    for line in filter(str.strip, output.splitlines()):
        frame = _FRAME.match(line)
        is_code = line.startswith("    ") and (quotes_public_code or line.strip() in code_lines)
        marked.append((bool(frame or is_code or _OF_AN_ERROR.match(line)), line))
        quotes_public_code = bool(frame and frame["file"].startswith(public_folder))
    kept = []
    for is_kept, group in groupby(marked, key=lambda pair: pair[0]):
        lines = [line for _, line in group]
        kept += lines if is_kept else [f"[{count_of(len(lines), 'printed line')} left out]"]
    count = sum(is_kept for is_kept, _ in marked)
    return Excerpt("\n".join(kept), count, len(marked) - count)
