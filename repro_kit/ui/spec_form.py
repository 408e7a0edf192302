"""The form that the run panel and the search panels share: a workload, its settings and a baseline."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from repro_kit.core.errors import KitError, Refusal, Unsupported
from repro_kit.core.spec import CACHED_OP_FLAGS, MODE_FLAGS, Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.inputs.datasets import DATASETS
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.stacks import catalog
from repro_kit.ui import baseline_form, script_form, uploads
from repro_kit.ui.choices import SWITCHES, menu, objection, settings_of, why_not_offered
from repro_kit.ui.fields import FOLDED, Choices, Field, Form, group
from repro_kit.ui.setting_fields import SettingControl, after_upload, chosen, in_plain_words
from repro_kit.ui.setting_rows import RELEASES, rows_of

_NEVER_OPEN = ("mxnet", "optimizer", "dataset", "dtype")  # their menus show the default by name
_WORKLOADS = (
    *((name, name) for name in WORKLOADS),
    ("my script", script_form.FILE),
    ("pasted code", script_form.PASTED),
)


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
    choices: dict[str, Any] = {"workload": script_form.FILE if spec.is_script else spec.workload}
    choices |= {script_form.FILE: spec.workload} if spec.is_script else {}
    for name, value in (settings | ({"env": env} if env else {})).items():
        choices |= chosen(name, name, value, spec)
    return choices | baseline_form.baseline_choices(spec, against, baseline)


def is_same(asked: Experiment, spec: Spec, against: Mapping[str, Any]) -> bool:
    return (asked.spec, asked.against, asked.baseline) == (spec, against, None)


def after_edit(choices: Choices, key: str, value: Any) -> Choices:
    edited = (
        script_form.after_script_edit(choices, key, value)
        or after_upload(choices, key, value)
        or baseline_form.after_baseline_edit(choices, key, value)
        or {**choices, key: value}
    )
    is_now_a_script = choices["workload"] in WORKLOADS and edited["workload"] not in WORKLOADS
    if is_now_a_script and choices["compare"] == baseline_form.REFERENCE:  # none is stored for a script
        return baseline_form.differing_only_in(edited, "mxnet", catalog.REFERENCE_MXNET)
    return edited


def add_experiment(
    form: Form, choices: Choices, *, for_a_script: str, is_search: bool = False, hidden: Collection[str] = ()
) -> Experiment:
    """Adds the fields. `for_a_script` is what one is compared with where no baseline is chosen."""
    choices, workload = baseline_form.with_switch_on(choices), choices["workload"]
    bare = Spec(workload) if workload in WORKLOADS else script_form.script_of(form, choices)
    if _is_anothers_dataset(choices.get("dataset"), bare):
        choices = {**choices, "dataset": None}
    rows = dict(rows_of(["workload", *settings_of(bare)], bare, is_search=is_search))
    form.fields.insert(0, Field("workload", "workload", "menu", rows.pop("workload"), workload, _WORKLOADS))
    settings = [SettingControl(name, choices, bare) for name in rows if name not in hidden]
    spec = _read(form, settings, bare)
    plan = _planned(form, spec)
    objections = {name: _objections(name, spec, plan) for name in rows if name not in hidden}
    in_force = plan.spec if plan else _defaults(spec)

    def add(setting: SettingControl) -> None:
        name, row = setting.name, rows[setting.name]
        unset = None if name in _NEVER_OPEN else "auto"
        is_switch = name in MODE_FLAGS and not spec.is_script
        value = getattr(in_force, name, None)
        field = setting.field(row, value, objections[name], unset=unset, is_switch=is_switch)
        form.fields.append(in_plain_words(field, spec))
        form.fields += setting.path_fields(row if row.startswith(FOLDED) else "")

    releases = [setting for setting in settings if rows[setting.name] == RELEASES]
    for setting in releases:
        add(setting)
    offered = {"mxnet": menu("mxnet", spec)} | {
        setting.name: [value for value in setting.values if value not in objections[setting.name]]
        for setting in settings
    }
    unset = for_a_script if spec.is_script else _stored_baseline(spec)
    against, baseline = baseline_form.add_baseline(form, choices, spec, unset, offered)
    for setting in settings[len(releases) :]:
        add(setting)
    _add_reasons(form, objections, spec)
    return Experiment(spec, against, baseline)


def _stored_baseline(spec: Spec) -> str:
    gluonnlp = catalog.REFERENCE_GLUONNLP if WORKLOADS[spec.workload].uses_gluonnlp else None
    return f"stored: {Spec(spec.workload, mxnet=catalog.REFERENCE_MXNET, gluonnlp=gluonnlp).stack_name}"


def _read(form: Form, settings: list[SettingControl], bare: Spec) -> Spec:
    values = {}
    for setting in settings:
        form.files += setting.files()
        with form.noting_problems():
            values[setting.name] = setting.read()
    with form.noting_problems():
        return bare.changed(_in_effect(values, bare))
    return bare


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


def _objections(name: str, spec: Spec, plan: Plan | None) -> dict[Any, Refusal]:
    # Asking an own build about each value would start its Python dozens of times.
    if plan is None or (plan.build.is_own and name != "mxnet"):
        return {}
    tried = menu(name, spec) or ((1,) if name in CACHED_OP_FLAGS else ())
    return {value: refusal for value in tried if (refusal := objection(spec, name, value))}


def _add_reasons(form: Form, objections: Mapping[str, Mapping[Any, Refusal]], spec: Spec) -> None:
    if reasons := tuple(why_not_offered(objections, spec)):
        form.fields.append(Field("reasons", "", "reasons", group("Not offered"), options=reasons))


def _defaults(spec: Spec) -> Spec:
    """So that a mistake in one field leaves the others reading as they did."""
    plain = {name: value for name in (*MODE_FLAGS, "optimizer") if (value := getattr(spec, name)) is not None}
    return (
        Spec(spec.workload, mxnet=catalog.REFERENCE_MXNET)
        if spec.is_script
        else make_plan(Spec(spec.workload, **plain)).spec
    )
