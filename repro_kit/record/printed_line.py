"""A line that a script printed, reduced to what judging needs: its numbers, and a checksum of its words."""

import binascii
import re
from typing import NamedTuple

# What says something about the stack or the machine, and nothing about the result. Only the figure itself is left
# out. A timing that has no unit counts as noise, since the reruns have a faster clock.
_FIGURE = r"[-+]?\d[\d.]*(?:[eE][-+]?\d+)?"
_FIGURES = rf"[\[(]?{_FIGURE}(?:,? +{_FIGURE}(?![\w.]))*"
_UNIT = r"(?:[mµun]?s|m?secs?|(?:milli|micro)?seconds?|mins?|minutes?|[KMGT]i?B|[a-z]* ?(?:/|per) ?(?:s|sec|second))\b"
_TIME = r"(?:run)?time(?![ _]?step)|times(?= *[:=])|elapsed|took|speed|throughput|latency"
_OF_THE_MACHINE = re.compile(
    r"<\w*NDArray [^>]*>|\b\d+\.\d+\.\d[\w.+-]*|\b0x[0-9a-f]+|(?<![\w.])/[\w.-]+/\S*|\d?\d:\d\d:\d\d\S*"
    rf"|(?i:(?<![\w.]){_FIGURE} *{_UNIT})"
)
_LABELLED = re.compile(
    rf"(?i)(?<![a-z])(?:(?P<time>{_TIME})|version|memory|rss|pid)(?![a-z])"
    rf"(?:(?: (?:is|was|of|cost|taken|used|usage))*[\s:=',]+|[^,;|:=#\n]{{1,60}}[:=] *)(?P<figures>{_FIGURES})"
)
_LEFT_OUT = "#"  # in a figure's place, so that its label does not reach on to the next one
_NUMBER = re.compile(
    r"(?<![\w.])(?:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf)|True|False)(?!\w)", re.IGNORECASE
)
_TYPE_NAME = re.compile(r"\b(?:float|int|uint)(?:8|16|32|64)\b")


class PrintedLine(NamedTuple):
    numbers: tuple[float, ...]
    last_digits: tuple[float | None, ...]  # the size of each number's last digit; None for a whole number
    type_names: str  # such as "float16"
    words: int  # their checksum


def read_printed_line(text: str) -> PrintedLine:
    result = _LABELLED.sub(_LEFT_OUT, _OF_THE_MACHINE.sub(_LEFT_OUT, text))
    tokens = [token.lower() for token in _NUMBER.findall(result)]
    words = re.findall(r"[^\W\d]+", _NUMBER.sub("", _TYPE_NAME.sub("", result)))
    return PrintedLine(
        numbers=tuple(map(_value, tokens)),
        last_digits=tuple(map(_last_digit, tokens)),
        type_names=" ".join(_TYPE_NAME.findall(text)),
        words=checksum(" ".join(words)),
    )


def labelled_timings(text: str) -> list[str]:
    """The figures with no unit that `read_printed_line` leaves out for a word such as "time"."""
    found = _LABELLED.finditer(_OF_THE_MACHINE.sub(_LEFT_OUT, text))
    return [each["figures"] for each in found if each["time"]]


def checksum(text: str) -> int:
    """Of 16 bits: enough to show a change, and too few to tell one long secret from thousands of others."""
    return binascii.crc_hqx(text.encode(errors="replace"), 0)


def _value(token: str) -> float:
    return float(token == "true") if token in ("true", "false") else float(token)


def _last_digit(token: str) -> float | None:
    """Rounding can tip a last digit. With one or two digits that is too unlikely to excuse a gap, so it is 0."""
    if re.fullmatch(r"[-+]?\d+|true|false", token):
        return None
    digits, _, exponent = token.partition("e")
    significant = re.sub(r"\D", "", digits).lstrip("0")
    if len(significant) < 3:
        return 0.0
    decimals = len(digits.partition(".")[2])
    return 10.0 ** min(300, int(exponent or 0) - decimals)
