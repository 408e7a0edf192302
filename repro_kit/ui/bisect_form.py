"""The controls for a bisect's ends."""

from __future__ import annotations

import os
from typing import Any

from repro_kit import values
from repro_kit.errors import KitError
from repro_kit.investigate.bisect.candidates import REFERENCE, Among, read_ends
from repro_kit.investigate.comparison import AXES
from repro_kit.spec import Spec, spelled
from repro_kit.ui.fields import FOLDED, Choices, Field, Form
from repro_kit.ui.setting_fields import SettingControl, chosen, typed_path
from repro_kit.ui.wording import label_of

_UNSET = {"good": "find one", "bad": "the reference"}


def end_choices(spec: Spec, good: str | None, bad: str | None, among: Among) -> dict[str, Any]:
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
    form.fields.append(
        Field("axis", "search over", "menu", "ends", axis, tuple((label_of(a), a) for a in AXES))
    )
    ends = {end: SettingControl(axis, choices, spec, f"{end} end.{axis}", label_of(end)) for end in _UNSET}
    for end, setting in ends.items():
        form.fields.append(setting.field("ends", unset=_UNSET[end]))
        with form.noting_problems():
            arguments[end] = (name := setting.read()) and f"{axis}={name}"
    form.fields += [each for setting in ends.values() for each in setting.path_fields()]
    hint = "every release; or list some, or name a folder of wheels"
    form.fields.append(
        Field(
            "among", label_of("among"), "text", f"{FOLDED} among", choices["among"], hint=hint, is_wide=True
        )
    )
    with form.noting_problems():
        arguments["among"] = _among(choices["among"])
    if not (arguments.get("bad") or arguments.get("among")):
        arguments["bad"] = f"{axis}={REFERENCE[axis]}"
    return arguments


def _among(text: str) -> Among:
    if os.path.isdir(folder := typed_path(text)):
        return folder
    try:
        return values.separated(text) or None
    except ValueError as expected:
        raise KitError(f"“{label_of('among')}” must be {expected}.") from None
