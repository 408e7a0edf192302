"""The line of builds that a bisect walks, from what the user gave as its ends."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, read_changes, read_setting
from repro_kit.investigate.comparison import AXES, version_name
from repro_kit.programs import program_of
from repro_kit.stacks import catalog
from repro_kit.stacks.build import find_build

Among = Sequence[str] | str | os.PathLike[str] | None
REFERENCE = {"mxnet": catalog.REFERENCE_MXNET, "gluonnlp": catalog.REFERENCE_GLUONNLP}
_NEWEST = (99,)  # the number that an own GluonNLP counts as


@dataclass(frozen=True)
class Line:
    axis: str
    names: tuple[str, ...]  # oldest first
    bad: int
    good: int | None

    @property
    def ends(self) -> dict[str, str]:
        """The names of the good end, if it is known, and of the bad one."""
        if self.good is None:
            return {"bad": self.names[self.bad]}
        return {"good": self.names[self.good], "bad": self.names[self.bad]}


def plan_line(spec: Spec, good: str | None, bad: str | None, among: Among) -> Line:
    axis, ends = read_ends(spec, good, bad)
    folder = _folder(among)
    if folder and axis != "mxnet":
        raise KitError(
            f"A folder of wheels is searched for MXNet only. List GluonNLP releases with {Option('among')}."
        )
    ends = {end: version_name(axis, _in_folder(name, folder)) for end, name in ends.items()}
    if given := getattr(spec, axis):
        if "bad" in ends and version_name(axis, given) not in ends.values():
            raise KitError(
                f"{Option(axis, given)} would have no effect on a search over {axis}. Leave it out."
            )
        ends.setdefault("bad", version_name(axis, given))
    if not ends and among is None:
        one, other = Option("bad", "1.5.0", setting="mxnet"), Option("bad", "0.9.1", setting="gluonnlp")
        raise KitError(f"Say which release fails, such as {one} or {other}.")

    if among is None:
        ends.setdefault("bad", REFERENCE[axis])
        names = _implied(axis, list(ends.values()))
    else:
        names = _wheels_in(folder) if folder else _listed(axis, among, list(ends.values()))
        ends.setdefault("bad", names[-1])
    if missing := [name for name in ends.values() if name not in names]:
        raise KitError(f"{missing[0]} is not one of the builds to search. Give ends that are among them.")
    if ends["bad"] == ends.get("good"):
        raise KitError(f"The good and the bad end are both {ends['bad']}. Give two different ends.")
    if len(names) < 2:
        raise KitError("A search needs at least two builds.")
    return Line(axis, tuple(names), names.index(ends["bad"]), names.index(ends["good"]) if good else None)


def read_ends(spec: Spec, good: str | None, bad: str | None) -> tuple[str, dict[str, str]]:
    axes, ends = set(), {}
    for end, given in (("good", good), ("bad", bad)):
        if given:
            changes = read_changes([given] if isinstance(given, str) else given)
            if len(changes) != 1 or not set(changes) <= set(AXES):
                raise KitError(
                    f"{Option(end)} must be mxnet=VERSION, gluonnlp=VERSION or commit=REF, not {given!r}."
                )
            ((axis, ends[end]),) = changes.items()
            axes.add(axis)
    if len(axes) > 1:
        raise KitError(
            f"{Option('good')} and {Option('bad')} must both name mxnet, or both gluonnlp. Search one at a time."
        )
    axis = axes.pop() if axes else _suspected_axis(spec)
    require_use_of(axis, spec)
    return axis, ends


def _suspected_axis(spec: Spec) -> str:
    """Where no end says. The reference GluonNLP is suspected only if it is the one version given."""
    if spec.gluonnlp and (spec.gluonnlp != catalog.REFERENCE_GLUONNLP or not spec.mxnet):
        return "gluonnlp"
    return "mxnet"


def require_use_of(axis: str, spec: Spec) -> None:
    program = program_of(spec)  # of one that the kit did not write, it cannot rule GluonNLP out
    if axis == "gluonnlp" and program.has_reference and not program.needs_gluonnlp(spec):
        raise KitError(f"{spec.workload} does not use GluonNLP with these settings. Search over mxnet.")


def _folder(among: Among) -> Path | None:
    if isinstance(among, os.PathLike) or (isinstance(among, str) and "," not in among):
        folder = Path(among).expanduser()
        if not folder.is_dir():
            raise KitError(f"{folder} is neither a folder of wheels nor a list such as 1.4.1,1.5.0,1.6.0.")
        return folder
    return None


def _in_folder(name: str, folder: Path | None) -> str:
    return str(folder / name) if folder and name.endswith(".whl") and (folder / name).is_file() else name


def _wheels_in(folder: Path) -> list[str]:
    if not (wheels := sorted(folder.glob("*.whl"), key=_wheel_order)):
        raise KitError(f"There are no wheels in {folder}.")
    return [os.path.abspath(wheel) for wheel in wheels]


def _wheel_order(wheel: Path) -> tuple[Version, list[str]]:
    """By version, so that 1.6.0b20190901 comes before 1.6.0, then by name with its numbers as numbers."""
    try:
        version = Version(wheel.stem.split("-")[1])
    except (IndexError, InvalidVersion):
        version = Version("0")
    return version, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", wheel.name)]


def _listed(axis: str, among: Among, ends: list[str]) -> list[str]:
    """Releases are put in order. Paths have none that the kit could know, so they stay as listed."""
    if isinstance(among, str):
        among = among.split(",")
    given = among if isinstance(among, Sequence) else ()
    names = list(dict.fromkeys(version_name(axis, read_setting(axis, name)) for name in given))
    if not names:
        raise KitError("The list of builds to search is empty.")
    return names if any(map(os.path.isabs, names + ends)) else _in_order(axis, names + ends)


def _in_order(axis: str, names: list[str]) -> list[str]:
    by_number = sorted(catalog.all_releases(axis), key=lambda release: release.number)
    return [release.name for release in by_number if release.name in names]


def _implied(axis: str, ends: list[str]) -> list[str]:
    """The builds to search where only the ends are given: the wheels in their folder, or else the releases.

    The releases are all of one kind, plain or MKL. An end of another kind, or an own build, is set beside the
    release of its number, so that the last step changes the kind of build and nothing else.
    """
    if len(wheels := _wheels_beside(ends)) > 1:
        return wheels
    own = [name for name in ends if os.path.isabs(name)]
    if len(own) == 2:
        raise KitError(
            f"The kit knows no builds between these two. Put wheels in one folder, list builds with {Option('among')}, "
            f"or search the commits of a clone with {Option('repo')}."
        )
    releases = [catalog.find_release(axis, name) for name in ends if name not in own]
    is_mkl = bool(releases) and all(release.is_mkl for release in releases)
    ordinary_ends = [release for release in releases if release.is_mkl == is_mkl]
    names = _ladder_through(axis, ordinary_ends, is_mkl)
    for name in ends:
        if name not in names:
            names.insert(_place_beside_its_release(axis, name, names, ordinary_ends), name)
    return names


def _wheels_beside(ends: list[str]) -> list[str]:
    """Empty unless the ends are wheels in one folder."""
    folders = {os.path.dirname(name) for name in ends}
    are_wheels = all(os.path.isabs(name) and name.endswith(".whl") for name in ends)
    return _wheels_in(Path(folders.pop())) if are_wheels and len(folders) == 1 else []


def _ladder_through(axis: str, ends: list[catalog.Release], is_mkl: bool) -> list[str]:
    """One release of each number, the ends among them. Between two builds of one number, all of its builds."""
    numbers = [release.number for release in ends]
    if len(ends) == 2 and numbers[0] == numbers[1]:
        of_that_kind = [release for release in catalog.all_releases(axis) if release.is_mkl == is_mkl]
        rungs = [release for release in of_that_kind if release.number == numbers[0]]
    else:
        rungs = ends + [
            release for release in catalog.ladder(axis, mkl=is_mkl) if release.number not in numbers
        ]
    return _in_order(axis, [release.name for release in rungs])


def _place_beside_its_release(
    axis: str, end: str, ladder: list[str], other_ends: list[catalog.Release]
) -> int:
    """On the far side of that release, as seen from the other end."""
    number = find_build(end).number if axis == "mxnet" else _NEWEST
    numbers = [catalog.find_release(axis, name).number for name in ladder]
    if other_ends and other_ends[0].number > number:
        return sum(each < number for each in numbers)
    return sum(each <= number for each in numbers)
