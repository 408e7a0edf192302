"""What the terminal leaves out unless `--verbose` is given: the cache's paths, and C++ stack traces."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from repro_kit.core.advice import Option
from repro_kit.io import paths

if TYPE_CHECKING:
    from repro_kit.experiment.result import Result

_CPP_STACK_TRACE = re.compile(r"(?m)(^[ \t]*(Stack trace.*:|\[bt\] .*)[ \t]*(\n+|\Z))+")
_MOST_OUTPUT_LINES = 40


def briefly(text: str) -> str:
    """An installed file is named from its package, as in `mxnet/base.py`."""
    stacks = re.escape(str(paths.home() / "stacks"))
    installed = rf"{stacks}/(\S*/site-packages/|[^/\s]+/)(?=\S+\.(py|so)\b)"
    note = f"({Option('verbose')} shows the C++ stack trace)\n"
    return re.sub(installed, "", _CPP_STACK_TRACE.sub(note, text)).rstrip("\n")


def last_output(text: str, *, verbose: bool) -> str:
    """A side's error, and what it printed last."""
    return text if verbose else "\n".join(briefly(text).splitlines()[:_MOST_OUTPUT_LINES])


def without_folders(result: Result, *, verbose: bool) -> Result:
    """It still says that the script's files were kept."""
    if verbose or result.scope == result.coverage:
        return result
    kept = f"The script wrote to copies of your folders, which are kept; {Option('verbose')} says where."
    return replace(
        result,
        coverage=f"{result.coverage} {kept}",
        recording=result.recording and replace(result.recording, outputs=""),
        good_side_outputs="",
    )
