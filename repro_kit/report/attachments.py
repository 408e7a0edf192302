"""Deciding which of the user's files travel in a report, and saying why the others do not."""

import contextlib
import gzip
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from repro_kit.core.errors import KitError
from repro_kit.io.encoding import decode
from repro_kit.programs.script.notebook import with_each_cell
from repro_kit.programs.script.source import stored_code
from repro_kit.redact.in_settings import is_settings_file
from repro_kit.redact.in_text import is_credential_file
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.consent import Consent
from repro_kit.report.contents import MAX_FILE_BYTES, MAX_FILES, Attachment, is_safe_name
from repro_kit.report.inventory import InputFile, Inventory
from repro_kit.report.withheld import LeftOut


class _HoldsPrivateText(KitError):
    pass


class Attachments:
    def __init__(
        self, inventory: Inventory, consent: Consent, scrubber: Scrubber, secret_holders: Collection[Path]
    ) -> None:
        self._consent, self._scrubber, self._secret_holders = consent, scrubber, secret_holders
        self.files: dict[str, Attachment] = {}
        self.left_out: list[LeftOut] = []
        self.hashes: dict[str, str] = {}  # of each included file as it travels, by its hash on disk
        modules = [file.name.removesuffix(".py") for file in inventory.files if file.name and file.is_code]
        self._renamed_modules = {
            part for name in modules for part in name.split("/") if scrubber.name(part) != part
        }
        self._unseen = [] if consent.everything else inventory.named_but_unseen()
        self._mxnet_homes = [Path.home() / ".mxnet"]
        self._mxnet_homes += filter(None, (_mxnet_home(spec.env or {}) for spec in inventory.specs))
        for file in inventory.files:
            if left := (self._outside(file) if file.name is None else self._add(file, file.name)):
                self.left_out.append(left)

    def private_files(self) -> list[Path]:
        return [each.file.path for each in self.left_out if not each.is_public] + self._unseen

    def public_texts(self) -> Iterator[str]:
        yield from (each.name for each in self.left_out)
        yield from (path.name for path in self._unseen)
        for name, file in self.files.items():
            yield from (name, file.content.decode(errors="replace"))

    def code_lines(self) -> set[str]:
        lines: set[str] = set()

        def add(code: str) -> str:
            lines.update(map(str.strip, code.splitlines()))
            return code

        for name, file in self.files.items():
            if file.role == "script" and name.lower().endswith(".ipynb"):
                with_each_cell(file.content, add)
            elif file.role in ("script", "module"):
                add(file.content.decode(errors="replace"))
        return lines

    def _outside(self, file: InputFile) -> LeftOut:
        name = self._scrubber.text(str(file.path))
        if any(file.path.is_relative_to(home) for home in self._mxnet_homes):
            return LeftOut(file, name, "it is one of MXNet's downloads", is_needed=False, is_public=True)
        # Whoever replays it has a login and a cache of their own.
        is_personal = is_credential_file(file.path.name) or name.startswith("~/.")
        return LeftOut(
            file,
            name,
            "it is outside the script's project",
            is_needed=not is_personal,
            holds_a_secret=file.path in self._secret_holders,
        )

    def _add(self, file: InputFile, name: str) -> LeftOut | None:
        stored_name = self._scrubber.name(name)
        parts = () if file.role == "script" else (*PurePosixPath(name).parts, file.path.resolve().name)
        left = partial(LeftOut, file, stored_name, holds_a_secret=file.path in self._secret_holders)
        if any(map(is_credential_file, parts)):
            return left("its name suggests credentials", holds_a_secret=True)
        if any(part.startswith(".") for part in parts) and not self._consent.names(file.path):
            return left("it is hidden, and was not included by name", lacks_only_consent=True)
        if file.needs_consent and not self._consent.covers(file.path):
            why = "git ignores it" if file.is_ignored else "it is data"
            return left(f"{why}, and it was not included", lacks_only_consent=True)
        try:
            self._attach(file, name, stored_name)
        except _HoldsPrivateText as why:
            return left(str(why), holds_a_secret=True)
        except KitError as why:
            return left(str(why))
        return None

    def _attach(self, file: InputFile, name: str, stored_name: str) -> None:
        if not is_safe_name(name):
            raise KitError("its name has characters that cannot travel")
        if len(self.files) >= MAX_FILES:
            raise KitError(f"a report holds at most {MAX_FILES} files")
        content = self._read(file.path, file.role)
        on_disk = hashlib.sha256(content).hexdigest()
        if file.hashes and on_disk not in file.hashes:
            raise KitError("it has changed since the run")
        cleaned = self._cleaned(content, file.path.suffix.lower(), file.role)
        self.files[stored_name] = Attachment(file.role, cleaned, is_edited=cleaned != content)
        self.hashes[on_disk] = hashlib.sha256(cleaned).hexdigest()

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
            raise _HoldsPrivateText(f"it holds {part}, and data is never edited")
        return content

    def _with_renamed_modules(self, text: str) -> str:
        for module in self._renamed_modules:
            text = re.sub(rf"\b{re.escape(module)}\b", self._scrubber.name(module), text)
        return text


def _mxnet_home(variables: Mapping[str, str]) -> Path | None:
    return Path(variables["MXNET_HOME"]) if variables.get("MXNET_HOME") else None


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
