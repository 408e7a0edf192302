"""Telling a script that met a fault from one that asked for what its release does not have.

The worker looks up what is missing. What no registry of MXNet records is which inputs an operator takes, so here
its words are read for that alone. They excuse only some releases, which `compare/aspects/ending.py` decides.
"""

import re
import signal
from dataclasses import replace

from repro_kit.core.text import clipped
from repro_kit.record.ending import Ending, How, WayOut
from repro_kit.worker.protocol import Raised

_DECLINES = re.compile(
    r"(?i)(not|n't) (yet |currently |been )*(support|implement)|NotImplemented|unimplemented|unsupported"
    r"|only (support|available|implemented|works)|Unknown (type enum|initialization pattern)"
    r"|Invalid Parameter format|Required parameter|for Parameter|Keyword argument name"
)
# A process that has gone cannot be asked, so there the registries' own answers count as declining.
_NOT_REGISTERED = re.compile(
    r"Cannot find argument|Invalid Input|not registered|non-differentiable|\bUSE_[A-Z]|GPU is not enabled"
)
# MXNet should have done without MKL-DNN, and an operand that is None is a result that went missing.
_NO_EXCUSE = re.compile(r"(?i)mkl-?dnn|onednn|^TypeError.*NoneType")
_UNCAUGHT = re.compile(r"(?m)^ +what\(\): +(.*)")
_PRINTED = re.compile(r"(?m)^(?:E +)?[\w.]*?\b((?:Assertion|MXNet)Error.*)")
_ELSEWHERE = re.compile(
    r"(?m)^(?:Exception in thread .*|Process \S+):\nTraceback .*\n(?: .*\n)+[\w.]*?\b((?:Assertion|MXNet)Error.*)"
)


def ending_of_error(error: Raised) -> Ending:
    if "SystemExit" in error.classes:
        return Ending("exited", error.exit_status)
    if "EOFError" in error.classes and "reading a line" in error.summary:
        return Ending("prompted", place=error.place)
    exception = error.classes[0]
    if way_out := _way_to_supply(error):
        modules = tuple(name for name in error.missing_modules if name != "gluonnlp")
        return Ending(
            "lacked", error.summary, error.place, exception, way_out=way_out, missing_modules=modules
        )
    is_in_mxnet = error.raised_by == "mxnet" and not error.is_in_test_utils
    is_mxnets_assertion = is_in_mxnet and "AssertionError" in error.classes
    how: How = "lacked" if error.is_missing else "raised"
    is_the_stacks = is_in_mxnet or error.raised_by == "gluonnlp"
    declined = error.summary if how == "raised" and is_the_stacks and _declines(error.summary) else ""
    return Ending(
        how,
        error.summary,
        error.place,
        exception,
        is_mxnets_assertion,
        declined=declined,
        is_a_slip=error.is_a_slip,
    )


def _way_to_supply(error: Raised) -> WayOut | None:
    """For something that the user can add to the stack."""
    missing = next(iter(error.missing_modules), "")
    if missing == "gluonnlp":
        return "gluonnlp"
    if missing not in ("", "mxnet"):
        return "package"
    if "allow_pickle=False" in error.summary:  # as in GluonNLP 0.6's scripts, with the data that they make
        return "older numpy"
    return None


def with_last_words(ending: Ending, output: str) -> Ending:
    """For a run that left no exception: an old release aborts on an operator's error, and a test runner exits."""
    has_aborted = ending.how == "died" and ending.detail == signal.SIGABRT
    if not (has_aborted or ending.how == "exited"):
        return ending
    errors = (_UNCAUGHT if has_aborted else _PRINTED).findall(output)
    if errors and all(map(is_declined_in_print, errors)):
        return replace(ending, declined=clipped(errors[-1].rstrip(" ."), 300))
    return ending


def child_errors(output: str) -> list[str]:
    """Those that ended a thread or a child process, which Python only prints."""
    return _ELSEWHERE.findall(output)


def is_declined_in_print(error: str) -> bool:
    return not error.startswith("AssertionError") and (
        _declines(error) or bool(_NOT_REGISTERED.search(error))
    )


def _declines(message: str) -> bool:
    return bool(_DECLINES.search(message)) and not _NO_EXCUSE.search(message)
