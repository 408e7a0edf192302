"""Installing pinned conda-forge packages into a prefix, with no conda on the machine."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from repro_kit.download import DownloadFailed, download
from repro_kit.errors import KitError
from repro_kit.events import Listener
from repro_kit.folders import ensure_folder
from repro_kit.stacks.pins import CondaPin
from repro_kit.stacks.wheels import stacks_dir
from repro_kit.storage import json_hash


def install_conda(pins: Sequence[CondaPin], label: str, listener: Listener) -> Path:
    prefix = stacks_dir() / f"{label}-{json_hash(sorted(pin.sha256 for pin in pins))[:8]}"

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
        listener.progress("install", f"Installing {label}")
        _link(pins, scratch, content, prefix)
        listener.raise_if_stopped()

    return ensure_folder(prefix, build, listener)


def _channel_url() -> str:
    from rattler import Channel

    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or _condarc_alias()
    return f"{alias.rstrip('/')}/conda-forge" if alias else Channel("conda-forge").base_url.rstrip("/")


def _condarc_alias() -> str | None:
    import yaml

    try:
        settings = yaml.safe_load(Path(os.environ.get("CONDARC") or Path.home() / ".condarc").read_bytes())
    except (OSError, yaml.YAMLError):
        return None
    return settings.get("channel_alias") if isinstance(settings, dict) else None


def _link(pins: Sequence[CondaPin], downloads: Path, content: Path, final_prefix: Path) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    def record(pin: CondaPin) -> rattler.RepoDataRecord:
        index = downloads / "index.json"
        fields = {"name": pin.name, "version": pin.version, "build": pin.build, "subdir": pin.subdir}
        noarch = {"noarch": "python"} if pin.subdir == "noarch" and pin.build.startswith("py") else {}
        index.write_text(json.dumps(fields | noarch | {"build_number": 0}))
        package = rattler.PackageRecord.from_index_json(index, size=pin.size, sha256=pin.sha256)
        return rattler.RepoDataRecord(package, pin.file, (downloads / pin.file).as_uri(), downloads.as_uri())

    installing = rattler.install(
        [record(pin) for pin in pins],
        content,
        cache_dir=downloads / "unpacked",
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
    )
    try:
        # A thread of its own, because a notebook's thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, installing).result()
    except Exception as error:  # rattler's errors share no base class
        raise OSError(f"conda packages could not be unpacked ({error})") from error
