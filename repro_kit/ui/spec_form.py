"""The form that the run panel and the search panels share: a workload, its settings and a good side."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError, Unsupported
from repro_kit.core.spec import CACHED_OP_FLAGS, MODE_FLAGS, Spec
from repro_kit.core.text import listed
from repro_kit.core.workloads import WORKLOADS
from repro_kit.inputs.datasets import DATASETS
from repro_kit.programs.script.source import code_or_nothing, import_root, main_file, own_modules
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.stacks import catalog
from repro_kit.ui import good_side, uploads
from repro_kit.ui.choices import SWITCHES, menu, objection, settings_of, why_not_offered
from repro_kit.ui.fields import FOLDED, FRONT, Choices, Field, Form, action
from repro_kit.ui.setting_fields import SettingControl, after_upload, chosen, typed_path

_SCRIPT, _SNIPPET = "script", "snippet"
_IN_FRONT = (
    *("mxnet", "gluonnlp", "device", "dataset", "optimizer", "lr", "steps"),
    *MODE_FLAGS,
    "args",
)
_NEVER_OPEN = ("mxnet", "optimizer", "dataset", "dtype")  # their menus show the default by name
_MOST_SOURCE_BYTES = 1_000_000


@dataclass(frozen=True)
class Experiment:
    spec: Spec
    against: Mapping[str, Any]
    baseline: str | None


def choices_for(spec: Spec, against: Mapping[str, Any], baseline: str | None) -> dict[str, Any]:
    settings = spec.settings()
    if set(settings) - set(settings_of(spec)) or _is_anothers_dataset(spec.dataset, spec):
        make_plan(spec)  # which refuses them, where the form would only leave them out
    env = dict(settings.pop("env", {}))
    for name, values in SWITCHES.items():
        if env.get(name.removeprefix("env.")) in values:
            settings[name] = env.pop(name.removeprefix("env."))
    choices: dict[str, Any] = {"workload": _SCRIPT if spec.is_script else spec.workload}
    choices |= {_SCRIPT: spec.workload} if spec.is_script else {}
    for name, value in (settings | ({"env": env} if env else {})).items():
        choices |= chosen(name, name, value, spec)
    return choices | good_side.good_side_choices(spec, against, baseline)


def is_same(asked: Experiment, spec: Spec, against: Mapping[str, Any]) -> bool:
    return (asked.spec, asked.against, asked.baseline) == (spec, against, None)


def after_edit(choices: Choices, key: str, value: Any) -> Choices:
    script = typed_path(choices.get(_SCRIPT, ""))
    if key == "upload script":
        is_new_version = (
            os.path.basename(script) in value
        )  # another script must not import this one's modules
        return {**choices, _SCRIPT: uploads.save(value, script if is_new_version else "")[0]}
    if key == "add files":
        moved = Path(uploads.save(value, script)[0]).with_name(os.path.basename(script))
        return {**choices, _SCRIPT: str(moved)}
    edited = after_upload(choices, key, value) or good_side.after_good_side_edit(choices, key, value)
    edited = edited or {**choices, key: value}
    if key == "workload" and value not in WORKLOADS and choices["compare"] == good_side.REFERENCE:
        return after_edit(edited, "compare", good_side.CHANGES)  # a script has no stored baseline
    return edited


def add_experiment(
    form: Form, choices: Choices, *, hidden: Collection[str] = (), for_a_script: str
) -> Experiment:
    """Adds the fields. `for_a_script` is what one is compared with where no good side is chosen."""
    bare = _add_workload(form, choices)
    settings = [SettingControl(name, choices, bare) for name in settings_of(bare) if name not in hidden]
    if _is_anothers_dataset(choices.get("dataset"), bare):
        settings = [
            SettingControl("dataset", {}, bare) if each.name == "dataset" else each for each in settings
        ]
    values = {}
    for setting in settings:
        form.files += setting.files()
        with form.noting_problems():
            values[setting.name] = setting.read()
    spec = bare
    with form.noting_problems():
        spec = bare.changed(_in_effect(values, bare))
    plan = _planned(form, spec)

    settings.sort(key=lambda each: _IN_FRONT.index(each.name) if each.name in _IN_FRONT else len(_IN_FRONT))
    form.fields += [_field(form, setting, spec, plan) for setting in settings]
    form.fields += [each for setting in settings for each in setting.path_fields()]
    unset = for_a_script if spec.is_script else "the known-good run"
    against, baseline = good_side.add_good_side(form, choices, spec, unset)
    return Experiment(spec, against, baseline)


def _add_workload(form: Form, choices: Choices) -> Spec:
    workload = choices["workload"]
    options = (*((name, name) for name in WORKLOADS), ("my script", _SCRIPT), ("pasted code", _SNIPPET))
    form.fields.append(Field("workload", "workload", "menu", "top", workload, options))
    if workload in WORKLOADS:
        return Spec(workload)
    typed = choices.get(workload, "")
    if workload == _SNIPPET:
        hint = "Paste a script that trains, or a few lines that print an array or assert something"
        form.fields.append(Field(_SNIPPET, "code", "area", "code", typed, hint=hint))
        path = uploads.snippet_file(typed) if typed.strip() else ""
    else:
        path = typed_path(typed)
        form.fields.append(
            Field(
                _SCRIPT,
                "script",
                "text",
                "code",
                typed,
                hint="a .py or .ipynb file, or -m MODULE",
                is_wide=True,
            )
        )
        form.fields.append(action("upload script", "Upload script", "upload", "code"))
        if uploads.is_uploaded(path):
            form.fields.append(Field("add files", "Add files", "upload", "code", takes_several=True))
            names = sorted(set(os.listdir(os.path.dirname(path))) - {"__pycache__"})
            form.story = (
                f"It runs in {os.path.dirname(path)}, which holds {listed(names)}. “Add files” puts its modules "
                "and data there, and unpacks a zip with its folders."
            )
        _add_sources(form, path, typed_path(choices.get("directory") or "") or None)
    if not path:
        form.problems.append(
            "Paste your code." if workload == _SNIPPET else "Upload your script, or type its path."
        )
    if uploads.is_uploaded(path):  # so that its commands work in any folder, and a report can rename it
        path = os.path.abspath(path)
    return Spec(f"./{path}" if path in WORKLOADS or not path.strip() or "\0" in path else path)


def _add_sources(form: Form, path: str, directory: str | None) -> None:
    with form.noting_problems():
        spec = Spec(path if path.startswith("-m ") else f"{os.path.abspath(path)}", directory=directory)
        main = main_file(spec) if path else None
        form.files += [path if spec.module is None else str(main)] if main else []
        if main and os.path.isfile(main) and os.access(main, os.R_OK):
            modules = own_modules(spec)
            form.files += map(str, modules)
            for file in (main, *modules):
                source = code_or_nothing(file)[:_MOST_SOURCE_BYTES].decode("utf-8-sig", errors="replace")
                form.sources[os.path.relpath(file, import_root(spec))] = source
        elif main:
            form.problems.append(f"There is no script {path} that can be read. Mend “script”, or upload it.")


def _is_anothers_dataset(dataset: str | None, spec: Spec) -> bool:
    return not spec.is_script and dataset in DATASETS and dataset not in menu("dataset", spec)


def _in_effect(values: Mapping[str, Any], bare: Spec) -> dict[str, Any]:
    """A flag whose parent is off keeps its choice, and counts again once that is on."""
    idle: Collection[str] = CACHED_OP_FLAGS if values.get("hybridize") is False else ()
    idle = idle or (("static_shape",) if values.get("static_alloc") is False else ())
    changes = {name: value for name, value in values.items() if value is not None and name not in idle}
    for name in SWITCHES.keys() & changes.keys():
        if name.removeprefix("env.") in changes.get("env", ()):
            raise KitError(f"{name.removeprefix('env.')} is set both in its menu and in “env”. Clear one.")
    if uploads.is_uploaded(bare.workload):
        changes.setdefault("directory", os.path.dirname(bare.workload))
    return changes


def _planned(form: Form, spec: Spec) -> Plan | None:
    try:
        plan = make_plan(spec)
        if reason := plan.refusal:
            form.warnings.append(f"This cannot be judged as it stands: {reason}.")
        return plan
    except Unsupported as why:
        form.warnings.append(str(why))
    except KitError as error:
        form.problems = form.problems or [str(error)]
    return None


def _field(form: Form, setting: SettingControl, spec: Spec, plan: Plan | None) -> Field:
    name = setting.name
    objections = {}
    # Asking an own build about each value would start its Python dozens of times.
    if plan and (name == "mxnet" or not plan.build.is_own):
        tried = setting.values or ((1,) if name in CACHED_OP_FLAGS else ())
        objections = {value: refusal for value in tried if (refusal := objection(spec, name, value))}
        reasons = why_not_offered(name, objections, setting.values)
        form.not_offered += [reason for reason in reasons if reason not in form.not_offered]
    return setting.field(
        f"{FRONT} flags" if name in (*MODE_FLAGS, "args") else FRONT if name in _IN_FRONT else FOLDED,
        getattr(plan.spec if plan else _defaults(spec), name, None),
        {value: refusal.reason for value, refusal in objections.items()},
        unset=None if name in _NEVER_OPEN else "auto",
        is_switch=name in MODE_FLAGS and not spec.is_script,
    )


def _defaults(spec: Spec) -> Spec:
    """So that a mistake in one field leaves the others reading as they did."""
    plain = {name: value for name in (*MODE_FLAGS, "optimizer") if (value := getattr(spec, name)) is not None}
    return (
        Spec(spec.workload, mxnet=catalog.REFERENCE_MXNET)
        if spec.is_script
        else make_plan(Spec(spec.workload, **plain)).spec
    )
