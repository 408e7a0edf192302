"""Files that the kit writes among the user's own. It replaces only what it made, and nobody has edited."""

from repro_kit.io.outputs.guard import Output, free_name
from repro_kit.io.outputs.kinds import (
    BASELINE,
    CHART,
    DEMO,
    MYSTERY,
    REPORT,
    REPRODUCER,
    TABLE,
    VALUES,
    Kind,
)

__all__ = [
    "BASELINE",
    "CHART",
    "DEMO",
    "MYSTERY",
    "REPORT",
    "REPRODUCER",
    "TABLE",
    "VALUES",
    "Kind",
    "Output",
    "free_name",
]
