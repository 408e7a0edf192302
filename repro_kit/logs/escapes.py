"""Colour codes, and the control characters that a log service or a `repr` spelled out."""

import re

# Each pattern starts with a fixed character, which lets the search skip ahead.
_OCTAL = re.compile(r"#0(?:0[07]|1[0125]|33)")
_BACKSLASHED = re.compile(r"\\\\?(?:0(?:0[07]|1[0125]|33)|x(?:0[0789aAdD]|1[bB])|(?:e|u001[bB])(?=[\[(]))")
# Only where a field ends, for `data\train.rec` is a path.
_LETTERED = re.compile(r"\\(?:(?<=[0-9\],|%]\\)|(?<=/sec\\)|(?<=/s\\)|(?<=nan\\))(?:r\\n|[tnr])")
_CARET = re.compile(r"\^[\[HIM]")
_NUMBERED = re.compile(r"(?i)(?:epoch|step|iter|iteration|batch|update)(?: #|#[0-9]{3,6}+[ :,\]])")
_LETTERS = {"t": "\t", "n": "\n", "r": "\r", "r\\n": "\n"}
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,30}+[A-Za-z]|\][^\x07\x1b\n]{0,200}+\x07?|\(B)")
_COLOUR_WITHOUT_ESCAPE = re.compile(r"\[[0-9]{1,2}(?:;[0-9]{1,3}){0,4}+m(?![a-z\]])")


def without_escapes(text: str) -> str:
    """With real tabs and line ends in place of `#011` or `\\015`, and with no colours."""
    if "#" in text:
        text = _OCTAL.sub(_from_octal, text)
    if "\\" in text:
        text = _BACKSLASHED.sub(_from_backslashed, text)
        if '{"' not in text:  # JSON has its own use for these
            text = _LETTERED.sub(lambda match: _LETTERS[match[0][1:]], text)
    if "^" in text:
        text = _CARET.sub(lambda match: chr(ord(match[0][1]) - ord("@")), text)
    text = text.replace("␛[", "\x1b[").replace("\ufffd[", "\x1b[")
    text = without_colours(text)
    return _COLOUR_WITHOUT_ESCAPE.sub("", text) if "[" in text else text


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _from_octal(match: re.Match[str]) -> str:
    """`Batch #011` is the eleventh batch, and `Batch [20]#011Speed` holds a tab."""
    at = match.start()
    if match.string[at - 1 : at] in " hprneHPRNE":  # a quick test for the end of a counter's name
        near = _NUMBERED.finditer(match.string, max(0, at - 10), at + 8)
        if any(numbered.start() < at < numbered.end() for numbered in near):
            return match[0]
    return chr(int(match[0][1:], 8))


def _from_backslashed(match: re.Match[str]) -> str:
    code = match[0].lstrip("\\")
    if code == "e":
        return "\x1b"
    if code.isdigit():
        return chr(int(code, 8))
    return chr(int(code[1:], 16))  # after its `x` or `u`
