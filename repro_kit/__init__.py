"""Does this MXNet train the same as a known-good one, and if not, where does it start to differ?

The names in `__all__` are the public interface. Every module under this package is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from repro_kit._api import *

__all__ = [  # noqa: RUF022
    "Spec", "KitError", "Listener",
    "run", "Result", "save_baseline", "Baseline",
    "bisect", "Bisection", "minimize", "Minimized", "locate", "Location", "sweep", "Sweep",
    "explain", "Explanation",
    "compare_logs", "LogComparison", "write_report", "Report", "replay", "Replay",
    "cases", "Case", "mystery", "Mystery", "check_exercise", "Feedback",
    "run_panel", "search_panel", "logs_panel", "mystery_panel", "replay_panel",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # On first use, so that `repro-kit --help` does not wait for all of it.
    if name not in __all__:
        raise AttributeError(f"repro_kit has no {name!r}; its public names are in repro_kit.__all__")
    return getattr(importlib.import_module("repro_kit._api"), name)


def __dir__() -> list[str]:
    return __all__
