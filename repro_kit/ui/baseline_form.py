"""The Baseline menu, which says what a run is compared with, and the controls that some of its entries open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from repro_kit.core.advice import label_of
from repro_kit.core.errors import KitError
from repro_kit.core.spec import OTHER_SCRIPT, OWN_CODE, Spec
from repro_kit.programs.script.commit_tree import files_behind
from repro_kit.ui import script_form
from repro_kit.ui.choices import ON_AND_OFF, settings_of
from repro_kit.ui.fields import FRONT, Choices, Field, Form, action
from repro_kit.ui.setting_fields import (
    SettingControl,
    chosen,
    path_fields,
    spelled_briefly,
    text_of,
    typed_path,
)
from repro_kit.ui.setting_rows import RELEASES

# These and the keys below are in saved panels.
REFERENCE, FILE = "reference", "file"
CHANGES = "changes"  # the same run but for some settings, which the menu names
EDITING = "editing"  # the same, with a control for each of them
_CHANGED = "good."  # before the name of a setting that the baseline has otherwise
_TURNED_ON = "turned on"  # what the run has, for as long as the baseline is a switch turned off
_ROW = f"{FRONT} baseline"
_ADD = "differs in"


def baseline_choices(spec: Spec, against: Mapping[str, Any], baseline: str | None) -> dict[str, Any]:
    if against and baseline:
        raise KitError("Give `against` or `baseline`, not both.")
    choices = {"compare": CHANGES if against else FILE if baseline else REFERENCE, "changed": list(against)}
    for name, value in against.items():
        choices |= chosen(_CHANGED + name, name, value, spec) if value is not None else {}
    return choices | {"baseline": str(baseline or "")}


def with_switch_on(choices: Choices) -> Choices:
    """The choices as they count for the run. The user's own come back with the next baseline."""
    return {**choices, **choices.get(_TURNED_ON, {})}


def differing_only_in(choices: Choices, name: str, value: Any) -> Choices:
    return {**choices, "compare": CHANGES, "changed": [name], _CHANGED + name: value, _TURNED_ON: {}}


def after_baseline_edit(choices: Choices, key: str, value: Any) -> Choices | None:
    if key == "compare" and isinstance(value, tuple):
        return _after_pick(choices, *value)
    if key == "compare" and value in (REFERENCE, FILE):
        return {**choices, key: value, _TURNED_ON: {}}
    if key == "compare" or key in choices.get(_TURNED_ON, ()):  # the user takes the switch over
        return {**with_switch_on(choices), key: value, _TURNED_ON: {}}
    if key == "add change" and value:
        start = {_CHANGED + value: None}
        return {**start, **choices, "compare": EDITING, "changed": [*choices["changed"], value]}
    if key.startswith("drop change "):
        dropped = key.removeprefix("drop change ")
        return {**choices, "changed": [name for name in choices["changed"] if name != dropped]}
    return None


def _after_pick(choices: Choices, name: str, value: Any) -> Choices:
    picked = differing_only_in(choices, name, value)
    if name in OWN_CODE:  # which needs a box to be typed into
        return {**picked, "compare": EDITING, _CHANGED + name: choices.get(_CHANGED + name) or value}
    if name not in ON_AND_OFF:
        return picked
    # A script's static_shape would bring static_alloc along, and then two flags would differ.
    needed = {"static_alloc": True} if name == "static_shape" else {}
    return {**picked, _TURNED_ON: needed | {name: ON_AND_OFF[name][0]}}


def in_words(choices: Choices, names: Sequence[str]) -> str:
    """The baseline as one of the run's settings, which is the same however it was picked."""
    if choices["compare"] == FILE:
        return "a saved baseline"
    if choices["compare"] == REFERENCE:
        return "" if choices["workload"] in ("script", "snippet") else "stored"
    return ", ".join(f"{label_of(name)} {text_of(choices, _CHANGED + name) or 'not set'}" for name in names)


def add_baseline(
    form: Form, choices: Choices, spec: Spec, unset: str, offered: Mapping[str, Sequence[Any]]
) -> tuple[dict[str, Any], str | None]:
    """Returns `against` and `baseline`.

    `unset` is what the run is compared with where neither is given. `offered` has each setting's usable values.
    """
    usable = _what_can_differ(spec)
    names = [name for name in choices["changed"] if name in usable or name.startswith("env.")]
    changes, against, path = Form(), dict[str, Any](), None
    if choices["compare"] == FILE:
        path = _add_file(changes, choices)
    elif choices["compare"] != REFERENCE:
        against = _add_changes(changes, choices, spec, names)
    is_folded = choices["compare"] == CHANGES and not changes.problems
    form.fields.append(_menu(choices, names, unset, offered, is_folded=is_folded))
    form.fields += [] if is_folded else changes.fields
    form.files += changes.files
    form.problems += changes.problems
    return against, path


def _menu(
    choices: Choices, names: list[str], unset: str, offered: Mapping[str, Sequence[Any]], *, is_folded: bool
) -> Field:
    words = in_words(choices, names)
    turned_on = choices.get(_TURNED_ON, {})
    options: dict[str, Any] = {unset: REFERENCE}
    for name, (on, off) in ON_AND_OFF.items():
        if on in offered.get(name, ()):
            options[_on_against_off(name)] = name, off
    if choices["workload"] in (script_form.FILE, script_form.PASTED):
        options["another version of my script…"] = OTHER_SCRIPT, ""
    if choices["workload"] == script_form.FILE:
        options["a commit of my repository…"] = "commit", "HEAD"
    options |= {
        "the same run, with settings that I change…": EDITING,
        "a run that was saved to a file…": FILE,
    }
    options |= {f"MXNet {spelled_briefly(name)}": ("mxnet", name) for name in offered["mxnet"]}
    if not is_folded:
        shown = EDITING if choices["compare"] == CHANGES else choices["compare"]
    elif turned_on:
        shown = options.setdefault(_on_against_off(names[0]), CHANGES)
    else:
        options = {unset: REFERENCE} | ({} if words in options else {words: CHANGES}) | options
        shown = options[words]
    help = "What you trust, and compare the run with: another release, a switch turned off, or any other settings"
    menu = Field("compare", label_of("against"), "menu", RELEASES, shown, tuple(options.items()), help=help)
    return replace(menu, is_wide=True, stands_for=words)


def _what_can_differ(spec: Spec) -> list[str]:
    settings = (name for name in settings_of(spec) if name != "judge")
    return [*settings, *([OTHER_SCRIPT] if spec.is_script else [])]


def _on_against_off(name: str) -> str:
    return f"same MXNet, {label_of(name)} on against off"


def _add_file(form: Form, choices: Choices) -> str:
    label = label_of("baseline")
    form.fields += path_fields("baseline", label, "a file from kit.save_baseline", _ROW, choices)
    if path := typed_path(choices["baseline"]):
        form.files.append(path)
    else:
        form.problems.append(f"Fill in “{label}”, or upload one.")
    return path


def _add_changes(form: Form, choices: Choices, spec: Spec, names: list[str]) -> dict[str, Any]:
    against = {}
    for name in names:
        setting = SettingControl(name, choices, spec, _CHANGED + name, f"baseline {label_of(name)}")
        drop = action(f"drop change {name}", "×", "button", _ROW, f"Take out “{setting.label}”")
        form.fields += [setting.field(_ROW, unset="pick one"), *setting.path_fields(_ROW), drop]
        form.files += setting.files()
        with form.noting_problems():
            against[name] = setting.read()
            if against[name] is None and setting.key in choices:  # a cell may ask for the default
                raise KitError(f"Give “{setting.label}” a value, or take it out with ×.")
            if name == "commit" and against[name] and spec.workload.strip("./"):
                form.files += files_behind(spec, against[name])
    others = ((label_of(name), name) for name in _what_can_differ(spec) if name not in names)
    form.fields.append(Field("add change", _ADD, "menu", _ROW, None, (("add a setting…", None), *others)))
    form.fields = [replace(each, is_setting=False) for each in form.fields]  # the menu stands for them
    if not names:
        form.problems.append(f"Say how the baseline differs from the run: pick a setting from “{_ADD}”.")
    return against
