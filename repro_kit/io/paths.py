"""Where the kit's own files and its cache are."""

import functools
import json
import os
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent.parent
WORKER_DIR = PACKAGE / "worker"
ELSEWHERE = "…/"  # in place of the folders of a path that is neither under the current one nor under home


def _shipped(name: str) -> Path:
    return (PACKAGE / "_bundled" if is_installed_copy() else PACKAGE.parent) / name


def is_installed_copy() -> bool:
    """From a wheel, as opposed to a checkout."""
    return (PACKAGE / "_bundled").is_dir()


def command_name() -> str:
    """What the user typed to start the kit. ./repro sets it, since `repro-kit` is then not on their PATH."""
    return os.environ.get("REPRO_KIT_COMMAND", "repro-kit")


def data_dir() -> Path:
    return _shipped("data")


@functools.cache
def catalog_file(name: str) -> Any:
    return json.loads((data_dir() / "catalog" / f"{name}.json").read_bytes())


def notebooks_dir() -> Path:
    return _shipped("notebooks")


def home() -> Path:
    """The cache. Everything in it can be made again."""
    chosen = os.environ.get("REPRO_KIT_HOME")
    if chosen:
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("repro-kit")


def running_notebook() -> Path | None:
    """The notebook that Jupyter started this kernel for, under the name that it had then."""
    name = os.environ.get("JPY_SESSION_NAME")
    return Path(name) if name else None


def portable_path(text: str) -> str:
    """Without the folders that name a user or a machine. Text that is no whole path stays as it is."""
    if not (path := Path(text)).is_absolute():
        return text
    for top, start in ((Path.cwd(), "./"), (Path.home(), "~/")):
        if path.is_relative_to(top) and not Path.home().parent.is_relative_to(top):
            return f"{start}{path.relative_to(top)}".removesuffix("/.")
    return ELSEWHERE + path.name
