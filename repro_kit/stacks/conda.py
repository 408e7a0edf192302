"""Installing pinned conda-forge packages into a prefix, with no conda on the machine."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repro_kit.core.errors import ChildDied, KitError
from repro_kit.core.events import Listener
from repro_kit.io.download import download
from repro_kit.io.folders import ensure_folder
from repro_kit.io.network import DownloadFailed
from repro_kit.io.storage import as_json, json_hash
from repro_kit.stacks.commands import last_lines, run_logged
from repro_kit.stacks.pins import CondaPin
from repro_kit.stacks.wheels import stacks_dir


def conda_folder(pins: Sequence[CondaPin], label: str) -> Path:
    return stacks_dir() / f"{label}-{json_hash(sorted(pin.sha256 for pin in pins))[:8]}"


def install_conda(pins: Sequence[CondaPin], label: str, listener: Listener) -> Path:
    prefix = conda_folder(pins, label)

    def build(content: Path, scratch: Path) -> None:
        channel = _channel_url()
        for number, pin in enumerate(pins, 1):
            url = f"{channel}/{pin.subdir}/{pin.file}"
            title = f"{label}: {pin.name} ({number} of {len(pins)})"
            try:
                download(url, scratch / pin.file, pin.sha256, pin.size, title, listener)
            except DownloadFailed as error:
                raise KitError(
                    f"Cannot download {pin.file} from conda-forge: {error}. Nothing was installed. "
                    "Check the network, or name your conda mirror in CONDA_CHANNEL_ALIAS."
                ) from error
        _link(pins, label, (scratch, content, prefix), listener)

    return ensure_folder(prefix, build, listener)


def _channel_url() -> str:
    from rattler import Channel

    settings = _condarc()
    custom = settings.get("custom_channels")
    server = (
        os.environ.get("CONDA_CHANNEL_ALIAS")
        or (custom.get("conda-forge") if isinstance(custom, dict) else None)
        or settings.get("channel_alias")
    )
    if server:
        return f"{os.path.expandvars(str(server)).rstrip('/')}/conda-forge"
    listed = settings.get("channels")
    addresses = (str(each).rstrip("/") for each in (listed if isinstance(listed, list) else ()))
    own = next(
        (os.path.expandvars(each) for each in addresses if re.fullmatch(".*://.*/conda-forge", each)), None
    )
    return own or Channel("conda-forge").base_url.rstrip("/")


def _condarc() -> dict[str, Any]:
    """From the places where conda looks. Later ones win."""
    import yaml

    folders = ("/etc/conda", "~/.config/conda", "~/.conda", "~", "$CONDA_PREFIX")
    settings: dict[str, Any] = {}
    for place in (
        *(f"{folder}/{name}" for folder in folders for name in (".condarc", "condarc")),
        "$CONDARC",
    ):
        if (file := Path(os.path.expandvars(place)).expanduser()).is_file():
            try:
                settings |= yaml.safe_load(file.read_bytes()) or {}
            except (OSError, yaml.YAMLError, TypeError, ValueError):
                raise KitError(
                    f"{file} cannot be read as conda's settings. Mend it, or move it away."
                ) from None
    return settings


def _link(pins: Sequence[CondaPin], label: str, folders: tuple[Path, Path, Path], listener: Listener) -> None:
    downloads, content, _ = folders
    (downloads / "pins.json").write_text(json.dumps(as_json(pins)))

    def show_progress() -> None:
        linked = {record.stem for record in content.glob("conda-meta/*.json")}
        done = sum(pin.size for pin in pins if f"{pin.name}-{pin.version}-{pin.build}" in linked)
        listener.progress("install", f"Unpacking {label}", done, sum(pin.size for pin in pins))

    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_link.py")), *map(str, folders)]
    code = run_logged(command, downloads / "link.log", listener, tick=show_progress)
    if code < 0:
        raise ChildDied(f"The program that unpacks {label}", code)
    if code:
        said = last_lines(downloads / "link.log", 1)
        raise KitError(f"Cannot unpack {label} into {stacks_dir()}: {said}. Nothing was installed.")
