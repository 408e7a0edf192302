"""The controls for a sweep's grid: a row for each setting that it varies."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from repro_kit.core import readers
from repro_kit.core.advice import label_of
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, spelled, typed_pairs
from repro_kit.investigate.sweep.grid import read_grid
from repro_kit.ui.choices import menu, settings_of
from repro_kit.ui.fields import Choices, Field, Form, action
from repro_kit.ui.setting_fields import spelled_briefly
from repro_kit.ui.setting_rows import SEARCH

_VALUES = "over."  # before a setting's name


def grid_choices(
    spec: Spec, over: Mapping[str, Sequence[Any]] | str | None, scheduler: str | None
) -> dict[str, Any]:
    if isinstance(over, str):
        pairs, over = typed_pairs(over), {}
        for name, text in pairs:
            over[name] = [*over.get(name, ()), *filter(None, text.split(","))]
    grid = read_grid(over) if over else {}
    choices: dict[str, Any] = {"swept": list(grid), "scheduler": scheduler or ""}
    for name, listed in grid.items():
        typed = ", ".join(shlex.quote(spelled(value)) for value in listed)
        choices[_VALUES + name] = listed if menu(name, spec) else typed
    return choices


def after_grid_edit(choices: Choices, key: str, value: Any) -> Choices | None:
    if key == "add swept":
        return {**choices, "swept": [*choices["swept"], value]} if value else choices
    if key.startswith("drop swept "):
        dropped = key.removeprefix("drop swept ")
        return {**choices, "swept": [name for name in choices["swept"] if name != dropped]}
    return None


def add_grid(form: Form, choices: Choices, spec: Spec) -> dict[str, Any]:
    """Returns sweep's own arguments."""
    usable, over = settings_of(spec), {}
    for name in (name for name in choices["swept"] if name in usable or name.startswith("env.")):
        key, label = _VALUES + name, f"each {label_of(name)}"
        if offered := menu(name, spec):
            picked = choices.get(key, [])
            options = tuple((spelled_briefly(value), value) for value in dict.fromkeys([*offered, *picked]))
            form.fields.append(Field(key, label, "chips", key, picked, options))
        else:
            hint = "its values, with commas or spaces between them"
            form.fields.append(
                Field(key, label, "text", key, picked := choices.get(key, ""), hint=hint, is_wide=True)
            )
        form.fields.insert(
            -1, action(f"drop swept {name}", "×", "button", key, f"Do not vary “{label_of(name)}”")
        )
        with form.noting_problems():
            over[name] = _values(label, picked)
    rest = (("add a setting…", None), *((label_of(n), n) for n in usable if n not in choices["swept"]))
    form.fields.append(Field("add swept", label_of("over"), "menu", "vary", None, rest, is_setting=False))
    hint = "this machine's cores, or an address"
    scheduler = Field(
        "scheduler",
        label_of("scheduler"),
        "text",
        SEARCH,
        choices["scheduler"],
        hint=hint,
        is_wide=True,
    )
    form.fields.append(scheduler)
    if not form.problems:
        with form.noting_problems():
            if not over:
                raise KitError(f"Pick a setting from “{label_of('over')}”.")
            read_grid(over)
    return {"over": over, "scheduler": scheduler.text or None}


def _values(label: str, picked: str | Sequence[Any]) -> Sequence[Any]:
    try:
        listed = readers.separated(picked) if isinstance(picked, str) else picked
    except ValueError as expected:
        raise KitError(f"“{label}” must be {expected}.") from None
    if not listed:
        raise KitError(f"Give “{label}” at least one value.")
    return listed
