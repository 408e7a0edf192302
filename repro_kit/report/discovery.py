"""How a report's own cells find its file, which may have been renamed or be one of several."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.storage import json_hash
from repro_kit.report.reading import cell_sources, stored_in


def fingerprint_of(data: Mapping[str, Any]) -> str:
    return json_hash(data)[:16]


def report_with(fingerprint: str) -> Path | None:
    return next((path for path, found in _reports_here() if found == fingerprint), None)


def report_written_as(name: str) -> Path:
    """For a report whose cells know only the name that it was written under."""
    call = f"redraw({json.dumps(name)}, "
    fitting = {
        path: found for path, found in _reports_here() if any(call in cell for cell in cell_sources(path))
    }
    if (running := paths.running_notebook()) in fitting:
        return running
    if len(set(fitting.values())) == 1:
        return next(iter(fitting))
    raise KitError(
        f"{len(fitting)} reports in this folder were written as {name}, so this one cannot find its data. Put "
        "it in a folder of its own, and open it there in JupyterLab."
    )


def _reports_here() -> Iterator[tuple[Path, str]]:
    for path in filter(None, [paths.running_notebook(), *sorted(Path().glob("*.ipynb"))]):
        with contextlib.suppress(KitError):
            yield path, fingerprint_of(stored_in(path))
