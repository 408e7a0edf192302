"""The controls for a bisect's ends."""

from __future__ import annotations

import os
from typing import Any

from repro_kit.core import readers
from repro_kit.core.advice import label_of
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, spelled
from repro_kit.investigate.bisect.candidates import REFERENCE, Among, read_ends
from repro_kit.investigate.bisect.commits import ref_of
from repro_kit.investigate.comparison import AXES
from repro_kit.stacks.catalog import REPOSITORIES
from repro_kit.ui.fields import Choices, Field, Form
from repro_kit.ui.setting_fields import SettingControl, chosen, typed_path
from repro_kit.ui.setting_rows import SEARCH

_COMMITS = " commits"
_OWN = "commit"  # the setting that a search of the script's own repository varies
_UNSET = {"good": "find one", "bad": "auto"}


def end_choices(
    spec: Spec, good: str | None, bad: str | None, among: Among, repo: str | None, build: str | None
) -> dict[str, Any]:
    if repo is not None or ref_of(good) or ref_of(bad):
        typed = {"repo": repo, "good": ref_of(good), "bad": ref_of(bad), "build": build}
        library = "mxnet" if build or spec.gluonnlp else "gluonnlp"
        axis = _OWN if spec.is_script and repo is None and not build else library
        boxes = {f"commit {name}": str(text or "") for name, text in typed.items()}
        return {"axis": axis + _COMMITS, "among": ""} | boxes
    axis, ends = read_ends(spec, good, bad)
    choices = {"axis": axis, "among": str(among) if isinstance(among, os.PathLike) else spelled(among)}
    for each in AXES:  # the suspect is the bad end of whichever is searched
        choices |= chosen(f"bad end.{each}", each, name, spec) if (name := getattr(spec, each)) else {}
    for end, name in ends.items():
        choices |= chosen(f"{end} end.{axis}", axis, name, spec)
    return choices


def add_ends(form: Form, choices: Choices, spec: Spec) -> dict[str, Any]:
    """Returns bisect's own arguments."""
    axis, arguments = choices["axis"], dict[str, Any]()
    lines = tuple((label_of(name) + kind, name + kind) for kind in ("", _COMMITS) for name in AXES)
    lines += (("my own commits", _OWN + _COMMITS),) if spec.is_script or axis.startswith(_OWN) else ()
    form.fields.append(Field("axis", "search over", "menu", "ends", axis, lines))
    if axis.endswith(_COMMITS):
        return _add_commits(form, choices)
    ends = {end: SettingControl(axis, choices, spec, f"{end} end.{axis}", label_of(end)) for end in _UNSET}
    for end, setting in ends.items():
        form.fields.append(setting.field("ends", unset=_UNSET[end]))
        with form.noting_problems():
            arguments[end] = (name := setting.read()) and f"{axis}={name}"
    form.fields += [each for setting in ends.values() for each in setting.path_fields()]
    hint = "every release; or list some, or name a folder of wheels"
    form.fields.append(
        Field("among", label_of("among"), "text", SEARCH, choices["among"], hint=hint, is_wide=True)
    )
    with form.noting_problems():
        arguments["among"] = _among(choices["among"])
    if not (arguments.get("bad") or arguments.get("among")):
        arguments["bad"] = f"{axis}={REFERENCE[axis]}"
    return arguments


def searched_setting(choices: Choices) -> str:
    return str(choices["axis"]).removesuffix(_COMMITS)


def _add_commits(form: Form, choices: Choices) -> dict[str, Any]:
    axis, typed = searched_setting(choices), {}
    hints = dict.fromkeys(("good", "bad"), "a hash, tag or branch")
    hints |= {"repo": f"the folder of your {REPOSITORIES[axis]}"} if axis != _OWN else {}
    hints |= {"build": "the shell command that makes libmxnet.so"} if axis == "mxnet" else {}
    for name, hint in hints.items():
        key, is_end = f"commit {name}", name in _UNSET
        text = choices.get(key, "")
        row = "ends" if is_end else "clone"
        form.fields.append(Field(key, label_of(name), "text", row, text, hint=hint, is_wide=True))
        typed[name] = f"commit={ref_of(text) or text.strip()}" if is_end else text.strip()
        if not text.strip():
            form.problems.append(f"Fill in “{label_of(name)}”.")
    return typed | {"repo": typed_path(typed["repo"])} if "repo" in typed else typed


def _among(text: str) -> Among:
    if os.path.isdir(folder := typed_path(text)):
        return folder
    try:
        return readers.separated(text) or None
    except ValueError as expected:
        raise KitError(f"“{label_of('among')}” must be {expected}.") from None
