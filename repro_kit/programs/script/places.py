"""Which folders a script's run has to itself, and which it shares with the rest of the machine."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.io.temporary import temporary_dir
from repro_kit.programs.script.source import import_root
from repro_kit.stacks.wheels import stacks_dir

COPY_VARIABLE, WRITABLE_VARIABLE = "REPRO_KIT_COPY", "REPRO_KIT_WRITABLE"
_KERNELS = (Path("/dev"), Path("/proc"), Path("/sys"))


def outputs_dir() -> Path:
    return paths.home() / "outputs"


@dataclass(frozen=True)
class Places:
    """Every path has its links resolved. Of two that hold a file, the deeper one decides."""

    project: tuple[Path, ...]  # where it runs, the script's folder, and the git repositories around those
    home: Path
    named: tuple[Path, ...] = ()  # by an argument or a variable
    copied: tuple[Path, ...] = ()  # whole, because the user asked
    shared: tuple[Path, ...] = _KERNELS  # where a write is real

    @property
    def private(self) -> tuple[Path, ...]:
        """What stays the run's own even inside a shared folder."""
        return (*self.project, *self.copied, outputs_dir().resolve())

    def is_shared(self, path: Path) -> bool:
        return _depth_holding(path, self.shared) >= max(1, _depth_holding(path, self.private))

    def is_in_project(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.project if not self.is_too_wide(folder))

    def is_too_wide(self, folder: Path) -> bool:
        """A script that lies in the home folder or in /tmp does not make all of that its project."""
        return self.home.is_relative_to(folder) or folder in (Path("/tmp"), Path("/var/tmp"))


def places_of(spec: Spec, stack: Sequence[Path], temporary: Path, checkout: Path | None = None) -> Places:
    """`checkout` is for a run of one of its commits, which has links into it."""
    env = spec.env or {}
    home = Path(env.get("HOME", Path.home())).resolve()
    script_folder = import_root(spec) if spec.module else Path(spec.workload).resolve().parent
    folders = _resolved([Path(str(spec.directory)), script_folder, import_root(spec)])
    repositories = filter(None, (_repository_around(folder, home) for folder in folders))
    downloads = [home / ".mxnet", home / ".cache"]
    if spec.device == "gpu":
        downloads.append(home / ".nv")  # the kernels that the driver has compiled
    if os.path.isabs(env.get("MXNET_HOME", "")):
        downloads.append(Path(env["MXNET_HOME"]))
    for folder in (*downloads, temporary_dir()):
        with suppress(OSError):  # only a folder that exists can be shared
            folder.mkdir(exist_ok=True)
    # Python keeps its bytecode in a stack, and `explain` its tapes in a temporary folder.
    installed = [folder for folder in stack if folder.is_relative_to(stacks_dir())]
    kits = [stacks_dir(), *installed, temporary_dir(), temporary]
    words = [split_argument(word)[1] for word in (*(spec.args or ()), *env.values())]
    return Places(
        project=_resolved([*folders, *repositories, *filter(None, [checkout])]),
        home=home,
        named=_resolved(nearest_existing(Path(str(spec.directory), word)) for word in words),
        copied=_listed_in(COPY_VARIABLE),
        shared=_resolved(
            [*_KERNELS, *filter(os.path.exists, downloads + kits), *_listed_in(WRITABLE_VARIABLE)]
        ),
    )


def split_argument(word: str) -> tuple[str, str]:
    """`--out=/data` as `--out=` and `/data`."""
    name, sign, value = word.partition("=")
    return (name + sign, value) if sign and os.sep not in name else ("", word)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def _repository_around(folder: Path, home: Path) -> Path | None:
    above = (each for each in (folder, *folder.parents) if not home.is_relative_to(each))
    return next((each for each in above if os.path.exists(each / ".git")), None)


def _listed_in(variable: str) -> tuple[Path, ...]:
    listed = [
        Path(os.path.expanduser(each)) for each in os.environ.get(variable, "").split(os.pathsep) if each
    ]
    for path in listed:
        if not os.path.exists(path):
            raise KitError(
                f"{variable} names {path}, which does not exist. Make it, or correct the variable."
            )
    return _resolved(listed)


def _resolved(found: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in found))


def _depth_holding(path: Path, folders: Iterable[Path]) -> int:
    return max((len(folder.parts) for folder in folders if path.is_relative_to(folder)), default=0)
