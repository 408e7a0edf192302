"""Unpacks downloaded conda packages into a prefix. A script, since rattler cannot be stopped inside a process."""

import asyncio
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import rattler


def _record(pin: dict[str, Any], downloads: Path) -> rattler.RepoDataRecord:
    index = downloads / "index.json"
    fields = {name: pin[name] for name in ("name", "version", "build", "subdir")}
    noarch = {"noarch": "python"} if pin["subdir"] == "noarch" and pin["build"].startswith("py") else {}
    index.write_text(json.dumps(fields | noarch | {"build_number": 0}))
    package = rattler.PackageRecord.from_index_json(index, size=pin["size"], sha256=pin["sha256"])
    return rattler.RepoDataRecord(
        package, pin["file"], (downloads / pin["file"]).as_uri(), downloads.as_uri()
    )


def _link(downloads: Path, content: Path, final_prefix: Path) -> None:
    installing = rattler.install(
        [_record(pin, downloads) for pin in json.loads((downloads / "pins.json").read_bytes())],
        content,
        cache_dir=downloads / "unpacked",
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
    )
    asyncio.run(installing)


if __name__ == "__main__":
    # rattler's threads outlive its work, and now and then crash an interpreter that is shutting down.
    try:
        _link(*map(Path, sys.argv[1:]))
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
