"""Each panel's newest output, kept in the cache under its notebook and cell.

JupyterLab stops updating an ordinary output once the page has been reloaded, and would then save an old
one. So the kernel leaves each new output here too, and the server puts it in as the notebook is saved.
"""

from __future__ import annotations

import contextlib
import json
import re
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


def before_saving(model: Mapping[str, Any], **_: object) -> None:
    """Jupyter Server's pre-save hook."""
    for cell in model["content"]["cells"] if model["type"] == "notebook" else ():
        for output in panel_outputs(cell):
            mark = output["metadata"][MARK]
            latest = left(mark["key"]) if re.fullmatch(r"\w+", mark["key"]) else None
            if latest and latest["metadata"][MARK]["panel"] == mark["panel"]:
                output.update(latest)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.contents_manager.register_pre_save_hook(before_saving)


def _file(key: str) -> Path:
    return paths.home() / "panels" / f"{key}.json"
