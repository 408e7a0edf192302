"""The controls that say what a run is compared with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from repro_kit.core.advice import label_of
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.stacks import catalog
from repro_kit.ui.choices import settings_of
from repro_kit.ui.fields import Choices, Field, Form, action
from repro_kit.ui.setting_fields import SettingControl, chosen, path_fields, typed_path

REFERENCE, CHANGES, FILE = "reference", "changes", "file"
_CHANGED = "good."  # before the name of a setting that the good side has otherwise


def good_side_choices(spec: Spec, against: Mapping[str, Any], baseline: str | None) -> dict[str, Any]:
    if against and baseline:
        raise KitError("Give `against` or `baseline`, not both.")
    choices = {"compare": CHANGES if against else FILE if baseline else REFERENCE, "changed": list(against)}
    for name, value in against.items():
        choices |= chosen(_CHANGED + name, name, value, spec) if value is not None else {}
    return choices | {"baseline": str(baseline or "")}


def with_change(choices: Choices, name: str) -> Choices:
    """The good side now differs in `name` too."""
    start = {_CHANGED + name: catalog.REFERENCE_MXNET if name == "mxnet" else None}
    return {**start, **choices, "compare": CHANGES, "changed": [*choices["changed"], name]}


def after_good_side_edit(choices: Choices, key: str, value: Any) -> Choices | None:
    if key == "compare" and value == CHANGES and not choices["changed"]:
        return with_change(choices, "mxnet")
    if key == "add change":
        return with_change(choices, value) if value else choices
    if key.startswith("drop change "):
        dropped = key.removeprefix("drop change ")
        return {**choices, "changed": [name for name in choices["changed"] if name != dropped]}
    return None


def add_good_side(form: Form, choices: Choices, spec: Spec, unset: str) -> tuple[dict[str, Any], str | None]:
    """Returns `against` and `baseline`. `unset` is what it is compared with where neither is given."""
    options = ((unset, REFERENCE), ("the same run, but…", CHANGES), ("a saved baseline", FILE))
    form.fields.append(Field("compare", "compare with", "menu", "good", choices["compare"], options))
    if choices["compare"] == FILE:
        hint = "a file from kit.save_baseline"
        form.fields += path_fields("baseline", "baseline file", hint, "good", choices)
        if path := typed_path(choices["baseline"]):
            form.files.append(path)
        else:
            form.problems.append("Fill in “baseline file”, or upload one.")
        return {}, path
    if choices["compare"] == REFERENCE:
        return {}, None
    usable = settings_of(spec)
    names = [name for name in choices["changed"] if name in usable or name.startswith("env.")]
    settings = [
        SettingControl(name, choices, spec, _CHANGED + name, f"good {label_of(name)}") for name in names
    ]
    against = {}
    for setting in settings:
        drop = action(f"drop change {setting.name}", "×", "button", "good", f"Take out “{setting.label}”")
        form.fields += [setting.field("good", unset="pick one"), drop]
        form.files += setting.files()
        with form.noting_problems():
            against[setting.name] = setting.read()
            if against[setting.name] is None and setting.key in choices:  # a cell may ask for the default
                raise KitError(f"Give “{setting.label}” a value, or take it out with ×.")
    rest = (("add a setting…", None), *((label_of(name), name) for name in usable if name not in names))
    form.fields.append(Field("add change", "and with", "menu", "good", None, rest, is_setting=False))
    form.fields += [each for setting in settings for each in setting.path_fields()]
    if not names:
        form.problems.append("Say how the good side differs: pick a setting from “and with”.")
    return against, None
