"""A requirements file among a script's packages, and the MXNet and GluonNLP that it pins."""

import os
import re
from collections.abc import Iterator
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.stacks import catalog

_A_BUILD = re.compile(r"(?P<axis>gluonnlp|mxnet)(-(?P<variant>mkl|native|cu\d+(mkl)?))?")
_WORKERS_PYTHON = {"python_version": "3.6", "python_full_version": "3.6.15", "extra": ""}
_CHANGE_NOTHING = {"no_binary", "only_binary", "prefer_binary", "require_hashes", "format_control"}


def is_requirements_file(package: str) -> bool:
    return package.lower().endswith((".txt", ".in")) and "://" not in package


def with_requirements_read(spec: Spec, *, wants_gluonnlp: bool) -> Spec:
    """Each file gives way to its packages. Its pins name the releases that the spec leaves open."""
    packages, releases = [], {}
    for given in spec.packages or ():
        if not is_requirements_file(given):
            packages.append(given)
            continue
        for wanted in _requirements_in(os.path.expanduser(given)):
            build = _A_BUILD.fullmatch(canonicalize_name(wanted.name or ""))
            if build is None:
                packages.append(_for_pip(wanted))
            elif getattr(spec, build["axis"]) is None and (wants_gluonnlp or build["axis"] == "mxnet"):
                is_mkl = (build["variant"] or "").endswith("mkl")
                releases[build["axis"]] = _release(build["axis"], wanted, is_mkl=is_mkl)
    return spec.changed({"packages": tuple(dict.fromkeys(packages)), **releases})


def _requirements_in(path: str) -> Iterator[Any]:
    from pip_requirements_parser import InstallationError, RequirementsFile

    try:
        file = RequirementsFile.from_file(path, include_nested=True)
    except (InstallationError, OSError, ValueError, RecursionError) as error:
        raise KitError(f"Cannot read {path} as a requirements file: {error}. Check its path.") from None
    for invalid in file.invalid_lines:
        raise KitError(f"{_place(invalid)} is not a requirement: {invalid.line.strip()}. Mend or remove it.")
    for line in file.options:
        if line.options.keys() - _CHANGE_NOTHING - {"requirements", "constraints"}:
            # Without its index, a private package's name could install a stranger's.
            raise KitError(
                f"{_place(line)} sets an option of pip's, which the kit takes only from pip's own settings. "
                "Move it to pip.conf, or to a variable such as PIP_EXTRA_INDEX_URL."
            )
    named = {canonicalize_name(each.name or "") for each in file.requirements if not each.is_constraint}
    for each in file.requirements:
        applies = each.marker is None or each.marker.evaluate(_WORKERS_PYTHON)
        if applies and canonicalize_name(each.name or "") in named:
            yield each


def _place(entry: Any) -> str:
    return f"Line {entry.line_number} of {os.path.basename(entry.filename)}"


def _for_pip(wanted: Any) -> str:
    """Without its hashes, its marker and `-e`."""
    extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
    if not wanted.link:
        return f"{wanted.name}{extras}{wanted.specifier or ''}"
    return f"{wanted.link.url}{extras}" if wanted.is_local_path else str(wanted.link.url)


def _release(axis: str, wanted: Any, *, is_mkl: bool) -> str:
    """The newest that fits, and no beta unless it is asked for, as pip would choose."""
    builds = (each for each in catalog.all_releases(axis) if each.is_mkl == is_mkl)
    by_version = {each.pin.version: each for each in builds}
    versions = SpecifierSet(str(wanted.specifier or ""))
    fitting = list(versions.filter(by_version))
    if fitting and not wanted.link:
        return by_version[fitting[-1]].name
    pinned = next((each.version for each in versions if each.operator == "=="), None)
    if pinned and catalog.is_release(axis, pinned):
        return catalog.find_release(axis, pinned).name  # such as 1.7.0, whose Linux build is a post release
    raise KitError(
        f"{_place(wanted)} asks for {wanted.line.strip()}, which is no release that the kit has. "
        f"Name one with {Option(axis)}."
    )
