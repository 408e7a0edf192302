"""Finding a report's data in a notebook. No cell is ever executed."""

import json
import re
from pathlib import Path
from typing import Any

from repro_kit.core.advice import Command
from repro_kit.core.errors import KitError
from repro_kit.io.encoding import decode
from repro_kit.report.contents import MAX_BYTES, Contents
from repro_kit.report.formats import report_from_dict

_OPENING = re.compile(r'\s*\{\s*"kind":\s*"report"')
_MAKER = Command("report")


def read_report(path: str | Path) -> Contents:
    return report_from_dict(stored_in(Path(path).expanduser()), path)


def stored_in(path: Path) -> Any:
    for source in cell_sources(path):
        if _OPENING.match(source):
            try:
                return json.loads(source)
            except (ValueError, RecursionError) as error:
                raise KitError(
                    f"{path} is a damaged report: its data was cut or edited ({error}). Ask for it again."
                ) from None
    raise KitError(
        f"{path} is a notebook, but not a repro-kit report: it has no data cell. {_MAKER} writes one, with the "
        "data in its last cell."
    )


def cell_sources(path: Path) -> list[str]:
    text = _text(path)
    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError) as error:
        if re.match(r'\s*(\{\s*("|$)|$)', text[:1000]):
            raise KitError(
                f"{path} is truncated or damaged: it is not a whole notebook ({error}). Download it again."
            ) from None
        page = " It looks like a web page: download the raw file." if re.match(r"\s*<(?!!--)", text) else ""
        raise KitError(
            f"{path} is not a notebook, so not a repro-kit report. {_MAKER} writes one.{page}"
        ) from None
    try:
        return ["".join(cell.get("source", "")) for cell in notebook["cells"]]
    except (KeyError, TypeError, AttributeError):
        raise KitError(
            f"{path} is JSON, but not a notebook or a repro-kit report. {_MAKER} writes one."
        ) from None


def _text(path: Path) -> str:
    # Twice what the kit writes, since another editor may save the same notebook less tightly.
    limit = 2 * MAX_BYTES
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise KitError(f"Cannot read the report {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise KitError(f"{path} is over {limit / 1e6:g} MB, which no repro-kit report is.")
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise KitError(f"{path} is an archive. Unpack it, and replay the notebook inside.")
    return decode(content).lstrip("\ufeff")
