"""Telling a script that met a fault from one that asked for what its release does not have."""

import re

from repro_kit.record.ending import Ending, How, WayOut
from repro_kit.worker.protocol import Raised

_UNSUPPORTED = re.compile(
    r"[Nn]ot (yet )?(been )?implemented|NotImplemented|[Uu]nimplemented"
    r"|[Nn]ot (yet |currently )?support|[Oo]nly (support|available|implemented|works)|[Uu]nsupported"
)
# How MXNet's releases and Python say that an operator, an argument, a value or a type is unknown to them.
_LACKS = re.compile(
    r"Cannot find (argument|optimizer|Operator|op\b)|(is not|isn't) registered|Invalid Input: .*valid values"
    rf"|Invalid Parameter format|{_UNSUPPORTED.pattern}"
    r"|didn't register FGradient|is non-differentiable|[Cc]ompile with|Please compile|GPU is not enabled"
    r"|Build with USE_|Unknown (type enum|initialization pattern)|Required parameter .* is not presented"
    r"|unexpected keyword argument|positional arguments?\b|got multiple values|legacy ndarray|MXNet numpy ndarray"
    r"|Metric must be either callable|is not subscriptable|is not callable"
)
_ELSEWHERE = re.compile(
    r"(?m)^(?:Exception in thread .*|Process \S+):\nTraceback .*\n(?: .*\n)+[\w.]*?\b((?:Assertion|MXNet)Error.*)"
)
_LAST_ERROR = re.compile(r"(?m)^(?:E +)?(AttributeError|ImportError|ModuleNotFoundError): .*")


def ending_of_error(error: Raised) -> Ending:
    if "SystemExit" in error.classes:
        return Ending("exited", error.exit_status)
    if "EOFError" in error.classes and "reading a line" in error.summary:
        return Ending("prompted", place=error.place)
    exception = error.classes[0]
    if way_out := _way_to_supply(error):
        return Ending("lacked", error.summary, error.place, exception, way_out=way_out)
    is_in_mxnet = error.raised_by == "mxnet" and not error.is_in_test_utils
    is_mxnets_assertion = is_in_mxnet and "AssertionError" in error.classes
    how: How = "lacked" if _is_lacking(error) else "raised"
    return Ending(how, error.summary, error.place, exception, is_mxnets_assertion)


def _way_to_supply(error: Raised) -> WayOut | None:
    """For something that the user can add to the stack."""
    if "ModuleNotFoundError" in error.classes and error.missing_module == "gluonnlp":
        return "gluonnlp"
    if "ModuleNotFoundError" in error.classes and error.missing_module != "mxnet":
        return "package"
    if "allow_pickle=False" in error.summary:  # as in GluonNLP 0.6's scripts, with the data that they make
        return "older numpy"
    return None


def child_errors(output: str) -> list[str]:
    """Those that ended a thread or a child process, which Python only prints."""
    return [error for error in _ELSEWHERE.findall(output) if error.startswith("Assert") or not _lacks(error)]


def is_unsupported_by_an_operator(ending: Ending) -> bool:
    """As opposed to a name or an argument that the release does not know. The detail is MXNet's own message."""
    message = str(ending.detail)
    return "MXNetError" in message and bool(_UNSUPPORTED.search(message))


def says_it_lacks(output: str) -> str | None:
    """The line that says so, in the last output of a run that aborted or exited with no exception to go by."""
    fatal = [line for line in output.splitlines() if re.search(r"\w+\.(cc|h|cu):\d+: |^\w*Error: ", line)]
    lacking = next((line for line in fatal[-1:] if _lacks(line)), None)
    found = _LAST_ERROR.search(output)
    return lacking or (found[0] if found else None)


def _is_lacking(error: Raised) -> bool:
    kinds, is_mxnets = set(error.classes), error.raised_by == "mxnet"
    if "AssertionError" in kinds and not is_mxnets:
        return False
    if kinds & {"ImportError", "NotImplementedError", "SyntaxError", "MemoryError"}:
        return True
    if "AttributeError" in kinds:  # inside MXNet it is a slip, and on None a result that went missing
        is_a_slip = is_mxnets and error.function != "__getattr__"
        return not is_a_slip and "'NoneType'" not in error.summary
    is_about_none = "'NoneType'" in error.summary
    return _lacks(error.summary) and not is_about_none


def _lacks(message: str) -> bool:
    """What MKL-DNN cannot do, MXNet should have done without it."""
    return bool(_LACKS.search(message)) and not re.search(r"(?i)mkl-?dnn|onednn", message)
