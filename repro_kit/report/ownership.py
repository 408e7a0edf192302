"""Knowing a report's three files as the kit's own, also those of reports before format 3."""

from pathlib import Path

from repro_kit.io.outputs import REPORT, Kind
from repro_kit.io.outputs.kinds import Author
from repro_kit.io.outputs.metadata import FORMATS
from repro_kit.report.reading import stored_in


class _ReportFile(Kind):
    def claim(self, content: bytes, path: Path) -> bytes:
        return REPORT.claim(content, path)

    def author(self, path: Path) -> Author:
        author = REPORT.author(path)
        return Author.KIT if author is Author.UNKNOWN and _has_the_older_mark(path) else author


def _has_the_older_mark(path: Path) -> bool:
    """Which has no checksum, and so does not show an edit."""
    try:
        if path.suffix == ".ipynb":
            return stored_in(path)["format"] in (1, 2)
        if path.suffix == ".png":
            return FORMATS[".png"].read_mark(path.read_bytes()) == "repro-kit report"
        with path.open() as text:
            return text.readline().strip() == "<!-- Written by repro-kit report. -->"
    except Exception:  # each parser has errors of its own for a file that is not of its format
        return False


REPORT_FILE = _ReportFile(REPORT.name, REPORT.noun)
