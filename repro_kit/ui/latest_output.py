"""Each panel's newest output, kept in the cache, so that running its cell again loses nothing that is unsaved."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.storage import write_atomically

MARK = "repro_kit"  # in an output's metadata


def leave(key: str, output: Mapping[str, Any]) -> None:
    with contextlib.suppress(KitError):  # a full disk must not cost the page its answer
        write_atomically(_file(key), json.dumps(output))


def left(key: str) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(_file(key).read_bytes()))
    return None


def panel_outputs(cell: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (each for each in cell.get("outputs", ()) if "panel" in each.get("metadata", {}).get(MARK, ()))


def _file(key: str) -> Path:
    return paths.home() / "panels" / f"{key}.json"
