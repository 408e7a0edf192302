"""The mounts under which a run sees every file at its own path, and changes only copies."""

import json
import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from repro_kit.core.text import listed
from repro_kit.io import paths
from repro_kit.io.temporary import temporary_dir
from repro_kit.programs.script.layer import Entry, Layer, entries_of, listings, project_listings, smallest
from repro_kit.programs.script.places import Places
from repro_kit.programs.script.view import View

_TOP = Path("/")
# These can hold hundreds of mounts, and none of the user's work.
_SYSTEMS = tuple(map(Path, ("/boot", "/efi", "/etc", "/run", "/snap", "/usr", "/var/lib", "/var/snap")))
_MOST_MOUNTS_IN_A_FOLDER = 1000

Kind = Literal["overlay", "read-only", "bind"]


class _Mount(NamedTuple):
    kind: Kind
    path: Path
    source: Path
    layer: Layer | None = None


class Overlay(View):
    """The worker gets a read-only tree of all the files, with an overlay on each folder that can take one.

    In a user namespace, a folder that has a mount somewhere beneath it cannot. It is rebuilt in a scratch folder
    instead, with a mount for each entry, and the same goes for those in turn. So a mount that fails leaves its
    folder read-only. What must stay real is bound over all that, the deepest last.
    """

    def __init__(self, places: Places, scratch: Path, *, is_a_trial: bool = False) -> None:
        """A trial has only the mounts on the way to the project, which are those that must not fail."""
        import psutil

        self._places, self._scratch, self._is_a_trial = places, scratch, is_a_trial
        self._disks = {Path(disk.mountpoint): disk for disk in psutil.disk_partitions(all=True)}
        self._above_disks = {folder for disk in self._disks for folder in disk.parents}
        self._mounts: list[_Mount] = []
        self.layers = []
        self.denies_unnamed = os.geteuid() != 0
        (scratch / "root").mkdir()
        wanted = dict.fromkeys((_TOP, places.home, *places.private, *places.named, *places.shared))
        for path in sorted(wanted, key=lambda path: len(path.parts)):
            if path in places.shared:
                self._mounts.append(_Mount("bind", path, path))
            elif path in places.copied:
                self._copy_whole(path)
            elif path.is_dir() and not places.is_shared(path) and not self._layer_at(path):
                self._mounts.append(_Mount("read-only", path, path))
                self._cover(path)
        self._hide(temporary_dir("scratch").resolve())
        self._keep_sockets()
        if os.geteuid() != 0 and not is_a_trial:
            self._adopt_foreign_files()
        for layer in self.layers:
            layer.finish()

    def job(self) -> dict[str, Any]:
        return {
            "overlay": {"root": str(self._scratch / "root"), "mounts": list(map(self._as_json, self._mounts))}
        }

    def denies(self, real: Path) -> bool:
        return os.geteuid() != 0 and _is_foreign(real)

    def gaps(self) -> list[str]:
        later = [
            str(path)
            for path, disk in self._disks.items()
            if disk.fstype == "autofs" and not self._places.is_shared(path) and not _is_systems(path)
        ]
        if not later:
            return []
        return [f"The script can change a disk under {listed(later, 3)} that is first mounted while it runs."]

    def obstacle(self) -> str | None:
        """Why these mounts do not work here, from trying them in a process that does nothing else."""
        try:
            os.setxattr(self._scratch, "user.repro-kit", b"")  # or the overlay mounts, and fails later
        except OSError as error:
            return f"extended attributes: {error.strerror}"
        command = [sys.executable, "-I", "-S", str(paths.WORKER_DIR / "script" / "confinement.py")]
        tried = subprocess.run(
            command, input=json.dumps(self.job()["overlay"]), capture_output=True, text=True
        )
        return (tried.stderr.strip() or f"status {tried.returncode}") if tried.returncode else None

    def _as_json(self, mount: _Mount) -> dict[str, Any]:
        return {
            "kind": mount.kind,
            "path": str(mount.path),
            "source": str(mount.source),
            "work": str(mount.source.with_name("work")) if mount.kind == "overlay" else None,
            "is_needed": self._holds_the_project(mount.path) or mount.path in self._places.copied,
        }

    def _holds_the_project(self, folder: Path) -> bool:
        return any(each.is_relative_to(folder) for each in self._places.project)

    def _cover(self, folder: Path) -> None:
        """It is in place already, and read-only."""
        disk = self._disks.get(folder)
        is_automatic = disk is not None and disk.fstype == "autofs"
        if folder not in self._above_disks and not is_automatic:
            layer = self._add_layer("overlay", folder)
            layer.folder.with_name("work").mkdir()
            return
        entries = [] if is_automatic else entries_of(folder)
        if 0 < len(entries) <= _MOST_MOUNTS_IN_A_FOLDER or (entries and folder in self._places.project):
            self._rebuild(folder, entries)
            below = [Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False)]
        else:
            below = sorted(
                path for path in {*self._disks, *self._above_disks} - {_TOP} if path.parent == folder
            )
        for path in below:
            if path not in self._places.shared and self._is_worth_covering(path):
                self._cover(path)

    def _is_worth_covering(self, folder: Path) -> bool:
        if self._is_a_trial and not self._holds_the_project(folder):
            return False
        disk = self._disks.get(folder)
        if disk and "ro" in disk.opts.split(",") and folder not in self._above_disks:
            return False
        return not (_is_systems(folder) and folder in self._above_disks) and os.access(folder, os.R_OK)

    def _rebuild(self, folder: Path, entries: list[Entry]) -> None:
        layer = self._add_layer("bind", folder)
        is_the_users = folder in self._places.project or self._places.is_in_project(folder)
        files = (entry for entry in entries if entry.is_file(follow_symlinks=False))
        copied = {file.path for file in smallest(files if is_the_users else ()) if layer.add_copy(file.path)}
        for entry in entries:
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), layer.inside(entry.path))
            elif entry.path not in copied:
                if entry.is_dir():
                    os.mkdir(layer.inside(entry.path))
                else:
                    layer.add_mount_point(entry.path)
                self._mounts.append(_Mount("read-only", Path(entry.path), Path(entry.path)))

    def _copy_whole(self, path: Path) -> None:
        if not path.is_dir():
            layer = self._new_layer(path.parent)
            layer.add_copy(path)
            self._mounts.append(_Mount("bind", path, Path(layer.inside(path))))
            return
        layer = self._add_layer("bind", path)
        for folder, entries in listings(path, lambda folder: folder != paths.home().resolve(), math.inf):
            layer.add_folder(folder)
            for entry in entries:
                if entry.is_symlink():
                    os.symlink(os.readlink(entry.path), layer.inside(entry.path))
                elif entry.is_dir():
                    layer.add_folder(entry.path)
                elif entry.is_file():
                    layer.add_copy(entry.path)

    def _hide(self, folder: Path) -> None:
        """The other side's files are there, and this side's own layers, which an overlay must not look into."""
        (self._scratch / "empty").mkdir()
        self._mounts.append(_Mount("read-only", folder, self._scratch / "empty"))

    def _keep_sockets(self) -> None:
        """Seen through an overlay, a socket is another file, on which nobody listens."""
        with suppress(OSError):
            lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
            names = {line[line.index(" /") + 1 :] for line in lines if " /" in line}
            for path in sorted(Path(os.path.realpath(name)) for name in names):
                with suppress(OSError):
                    if self._overlay_at(path) and path.is_socket():
                        self._mounts.append(_Mount("bind", path, path))

    def _adopt_foreign_files(self) -> None:
        """Copy ahead what belongs to another user or group. The overlay cannot, as those have no id in it."""
        places = self._places
        found = project_listings(places)
        folders = [places.home, *places.project, *places.named, Path("/var/tmp")]
        folders += [folder for folder in found if _is_foreign(folder) and os.access(folder, os.W_OK)]
        for folder in folders:
            if (layer := self._overlay_at(folder)) and os.path.isdir(folder):
                layer.add_folder(folder)
        entries = (entry for folder in found if os.access(folder, os.W_OK) for entry in found[folder])
        for file in smallest(
            each for each in entries if each.is_file(follow_symlinks=False) and _is_foreign(each)
        ):
            if layer := self._overlay_at(Path(file.path)):
                layer.add_copy(file.path)

    def _new_layer(self, real: Path) -> Layer:
        self.layers.append(Layer(real, self._scratch / str(len(self.layers)) / "upper"))
        return self.layers[-1]

    def _add_layer(self, kind: Kind, real: Path) -> Layer:
        layer = self._new_layer(real)
        self._mounts.append(_Mount(kind, real, layer.folder, layer))
        return layer

    def _mount_at(self, path: Path) -> _Mount | None:
        above = {path, *path.parents}
        return next((mount for mount in reversed(self._mounts) if mount.path in above), None)

    def _layer_at(self, path: Path) -> Layer | None:
        mount = self._mount_at(path)
        return mount.layer if mount else None

    def _overlay_at(self, path: Path) -> Layer | None:
        mount = self._mount_at(path)
        return mount.layer if mount and mount.kind == "overlay" else None


def _is_systems(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _SYSTEMS)


def _is_foreign(path: Path | Entry) -> bool:
    try:
        facts = path.stat()
    except OSError:
        return False
    return (facts.st_uid, facts.st_gid) != (os.geteuid(), os.getegid())
