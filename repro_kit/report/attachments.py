"""Deciding which of the user's files travel in a report, and saying why the others do not."""

import contextlib
import gzip
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from repro_kit.encoding import decode
from repro_kit.errors import KitError
from repro_kit.programs.script.notebook import with_each_cell
from repro_kit.programs.script.source import stored_code
from repro_kit.redact.in_settings import is_settings_file
from repro_kit.redact.in_text import is_credential_file
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.contents import MAX_FILE_BYTES, MAX_FILES, Attachment, is_safe_name

_MOST_LISTED = 40


class Attachments:
    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self.files: dict[str, Attachment] = {}
        self.left_out: dict[str, str] = {}  # why, by name
        self.hashes: dict[str, str] = {}  # of each included file as it travels, by its hash on disk
        self.renamed_modules: set[str] = set()

    def leave_out(self, name: str, why: str) -> None:
        self.left_out.setdefault(self._scrubber.text(name), why)

    def reasons(self) -> dict[str, str]:
        """Cut short, since a script may have read a folder of images."""
        listed = dict(list(self.left_out.items())[:_MOST_LISTED])
        rest = len(self.left_out) - len(listed)
        return listed | ({f"{rest} more files": "there are too many to list"} if rest else {})

    def add(self, path: Path, name: str, role: str, expected: Collection[str] = ()) -> None:
        """`expected` has the hash that the run saw, where that is known."""
        stored_name = self._scrubber.name(name)
        if stored_name in self.files or stored_name in self.left_out:
            return
        try:
            self._check_name(path, stored_name, role)
            content = self._read(path, role)
            on_disk = hashlib.sha256(content).hexdigest()
            if expected and on_disk not in expected:
                raise KitError("it has changed since the run")
            cleaned = self._cleaned(content, path.suffix.lower(), role)
        except KitError as why:
            self.left_out[stored_name] = str(why)
            return
        self.files[stored_name] = Attachment(role, cleaned, is_edited=cleaned != content)
        self.hashes[on_disk] = hashlib.sha256(cleaned).hexdigest()

    def _check_name(self, path: Path, name: str, role: str) -> None:
        parts = (*PurePosixPath(name).parts, path.resolve().name)
        if role != "script" and any(map(is_credential_file, parts)):
            raise KitError("its name suggests credentials")
        if role != "script" and any(part.startswith(".") for part in parts):
            raise KitError("it is a hidden file")
        if not is_safe_name(name):
            raise KitError("its name has characters that cannot travel")
        if len(self.files) >= MAX_FILES:
            raise KitError(f"a report holds at most {MAX_FILES} files")

    def _read(self, path: Path, role: str) -> bytes:
        room = MAX_FILE_BYTES - sum(len(file.content) for file in self.files.values())
        try:
            code = stored_code(path) if role == "script" else None
            if (size := path.stat().st_size if code is None else len(code)) > room:
                limit = f"{MAX_FILE_BYTES / 1e6:g} MB"
                raise KitError(f"at {size / 1e6:.1f} MB, it would take the files over the limit of {limit}")
            return path.read_bytes() if code is None else code
        except OSError as error:
            raise KitError(f"it can no longer be read ({error.strerror})") from None

    def _cleaned(self, content: bytes, suffix: str, role: str) -> bytes:
        """Code and settings are edited. Data is not, because other data would train to another curve."""
        text = content.decode(errors="surrogateescape")
        if role == "script" and suffix == ".ipynb":
            return with_each_cell(content, lambda cell: self._with_renamed_modules(self._scrubber.cell(cell)))
        if role in ("script", "module"):
            return self._with_renamed_modules(self._scrubber.source(text)).encode(errors="surrogateescape")
        if role == "data" and is_settings_file(suffix, len(content)):
            content = self._scrubber.settings_file(text, suffix).encode(errors="surrogateescape")
        if part := self._scrubber.private_part(_searchable(content)):
            raise KitError(f"it holds {part}, and data is never edited")
        return content

    def _with_renamed_modules(self, text: str) -> str:
        for module in self.renamed_modules:
            text = re.sub(rf"\b{re.escape(module)}\b", self._scrubber.name(module), text)
        return text


def _searchable(content: bytes) -> str:
    """The text of a file, or of the start of what is packed in it."""
    inside = b""
    with contextlib.suppress(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if content.startswith(b"\x1f\x8b"):
            inside = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES)
        elif content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                for member in archive.infolist():
                    inside += archive.open(member).read(MAX_FILE_BYTES - len(inside))
    # Also byte by byte, for a name inside a binary file that passes for UTF-16.
    return "\n".join(
        {text for raw in (content, inside) for text in (decode(raw), raw.decode(errors="replace"))}
    )
