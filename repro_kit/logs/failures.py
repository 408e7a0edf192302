"""The marks that a failing process leaves in its log."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from repro_kit.core.text import clipped
from repro_kit.logs.model import Failure

_HEADER = "Traceback (most recent call last)"
# Every alternative starts with one fixed character, which lets the search skip ahead.
_MEMORY = (
    r"out of memory|Out of memory|OutOfMemory|MemoryError|bad_alloc|Cannot allocate memory|oom[-_]kill"
    r"|OOMKilled|Failed to allocate [CG]PU [Mm]emory|cudaMalloc (?:retry )?failed|STATUS_ALLOC_FAILED"
)
_ALONE = r"(?=: [0-9]|\s*+$| {2}| \(| python)"  # as a shell prints the name of a signal
_EXIT = r"xit(?:ed with)? (?:code|status):? "
_OUTSIDE = (
    rf"KeyboardInterrupt|\^C(?:\b|(?=Trace))|Killed{_ALONE}|Terminated{_ALONE}|Hangup{_ALONE}|CANCELLED AT"
    rf"|zsh: (?:killed|terminated)|SIG(?:KILL|TERM|INT|HUP)\b|signal:? (?:1|2|9|15)(?![.0-9])|e{_EXIT}(?:130|137|143)\b"
    r"|killed(?:(?<=[0-9] killed)(?= {2})| by signal: Killed)|No space left on device|Disk quota exceeded"
)
_CRASH = (
    r"Traceback \(most recent call last\)|Segmentation [Ff]ault|segmentation fault|Segfault encountered"
    rf"|core dumped|terminate called|terminating (?:with|due to) uncaught|Aborted{_ALONE}|Abort trap|zsh: abort"
    r"|Bus error|bus error|Illegal instruction|Floating point exception|Fatal (?:Python e|E)rror|what\(\): "
    r"|Check failed|Stack trace(?: returned|:)|double free or corruption|free\(\): invalid|Error in python"
    r"|abort(?<=[0-9] abort)(?= {2})"
    r"|SIG(?:SEGV|ABRT|BUS|ILL|FPE)\b|signal:? (?:4|6|7|8|11)(?![.0-9])|Windows fatal exception|段错误"
    rf"|e{_EXIT}(?:13[24569]|-1073741819)\b|Execution halted|Exception:"
    r"|Error(?<=[a-zA-Z]Error):(?! *+(?:[-+]?[0-9.]|nan|inf|\[ ?[-0-9.e]++\]|$))"  # `MeanError: 0.2` is a metric
)
_MARK = re.compile(f"{_MEMORY}|{_OUTSIDE}|{_CRASH}")
_IS_MEMORY, _IS_OUTSIDE = re.compile(_MEMORY), re.compile(_OUTSIDE)
_HARMLESS = re.compile(r"(?i)warn|exception ignored|\b(?:install|register|handl)(?:ed|ing|er)")
_WORD_SO_FAR = re.compile(r"[\w.]*$")
_VAGUE = re.compile(r"terminate called|Stack trace|[\w.]*:?$")
_OPENING = re.compile(rf'{re.escape(_HEADER)}(?P<colon>:)?(?:\s*+$|\\n")')  # or the end of a JSON string
_FRAME_TEXT = re.compile(r'\\n"|File "|\[bt\]|Stack trace')
_NOTEBOOK_FRAME = re.compile(r"-+> ?[0-9]|<ipython|[~/]|[A-Z]:\\|File |Cell |Input |\.\.\.")
_RAISED = re.compile(r"(?:\w++\.)*+(?:[A-Z]\w*[a-z][A-Z]\w*+|\w*(?:[Ee]rror|Exception)|Empty)(?::|\s*+$)")
_FINISHED = re.compile(
    r"(?i)\b(?:training (?:is |has )?(?:finished|completed?|done)|(?:finished|completed|done) training)"
    r"(?![ :]*+(?:for |of )?(?:epoch|step|batch|iter|fold))|^\W*+(?:all )?(?:done|finished)\W*+$"
)
_LONGEST_MESSAGE = 200


def with_tracebacks_folded(lines: Iterable[str]) -> Iterator[str]:
    """Each traceback as one line, its header and its error. The source that it quotes holds no metrics.

    After a header, indented lines are frames. The first line that is not one ends the traceback, and is as a
    rule the error.
    """
    header = ""  # of the traceback that is open
    margin = 0  # where its own text starts on a line
    before = ""  # the line above it
    for line in lines:
        if header:
            if (at := line.find("  File ")) >= 0:
                margin = at  # a launcher may put a prefix on every line
            if _is_frame(line, margin):
                continue
            raised = _RAISED.match(line, margin) or _RAISED.match(line)
            if "Exception ignored" not in before:  # Python says so of a destructor, and carries on
                yield f"{header} {line[raised.start() :]}" if raised else header
            header = before = ""
            if raised:
                if _HEADER not in line:
                    continue
                line = _HEADER  # from 1.7, an MXNetError holds a C++ traceback
        if _HEADER in line and (opening := _OPENING.search(line)):
            header = line
            margin = opening.start() if opening["colon"] else 0  # a notebook prints no colon
        else:
            before = line
            yield line
    if header:
        yield header


def _is_frame(line: str, margin: int) -> bool:
    return line[margin : margin + 1].isspace() or line.isspace() or bool(_NOTEBOOK_FRAME.match(line))


def split_failures(line: str) -> Iterator[str | Failure]:
    """The line in order: the text before each mark, the failure that it shows, and the text after the last."""
    start = 0
    for mark in _MARK.finditer(line):
        lead = line[max(start, mark.start() - 80) : mark.start()]
        if mark[0] != _HEADER and _HARMLESS.search(lead):
            continue
        begin = mark.start()
        if mark[0].endswith(("Error:", "Exception:")) and (word := _WORD_SO_FAR.search(lead)):
            begin -= len(word[0])  # the `Value` of `ValueError:`
        yield line[start:begin]
        yield _failure(line[begin : begin + 2 * _LONGEST_MESSAGE])
        start = mark.end()
    yield line[start:]


def _failure(text: str) -> Failure:
    text = text.removeprefix(_HEADER).lstrip(": ")
    message = " ".join(_FRAME_TEXT.split(text.partition(_HEADER)[0])[0].split())
    shown = clipped(message, _LONGEST_MESSAGE)
    if _IS_MEMORY.search(message):
        return Failure("memory", shown)
    if _IS_OUTSIDE.match(text) or _IS_OUTSIDE.search(message):
        return Failure("outside", shown)
    return Failure("crash", shown)


def likelier_cause(first: Failure, then: Failure) -> Failure:
    """The first mark that says anything, since one failure sets off others. Lack of memory explains them all."""
    is_vague = first.cause == "crash" and _VAGUE.match(first.message) and not _VAGUE.match(then.message)
    memory_explains_it = then.cause == "memory" and first.cause != "memory"
    if not first.message or is_vague or memory_explains_it:
        return replace(then, after_finish=first.after_finish)
    return first


def says_finished(line: str) -> bool:
    lower = line.lower() if len(line) < _LONGEST_MESSAGE else ""
    is_likely = "finished" in lower or "complete" in lower or "done" in lower
    return is_likely and "epoch " not in lower and bool(_FINISHED.search(line))
