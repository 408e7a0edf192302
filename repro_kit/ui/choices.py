"""Which values a form may offer for a spec, and why not the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from repro_kit.core.errors import CausedError, KitError, Refusal
from repro_kit.core.spec import DEVICES, DTYPES, KVSTORES, MODE_FLAGS, OPTIMIZERS, SETTINGS, Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.programs import program_of
from repro_kit.runs.plan import make_plan
from repro_kit.stacks import catalog
from repro_kit.stacks.cuda import cards_in_use

SWITCHES = {
    "env.MXNET_SAFE_ACCUMULATION": ("0", "1"),
    "env.MXNET_MKLDNN_ENABLED": ("0", "1"),
    "env.MXNET_ENGINE_TYPE": ("NaiveEngine", "ThreadedEngine", "ThreadedEnginePerDevice"),
}


def settings_of(spec: Spec) -> list[str]:
    """Those that mean something to its workload."""
    return [name for name in (*SETTINGS, *SWITCHES) if name not in program_of(spec).lacks]


def menu(name: str, spec: Spec) -> Sequence[Any]:
    """The values of a setting that has few, or nothing for one that is typed."""
    if name in ("mxnet", "gluonnlp"):
        return [release.name for release in catalog.ladder(name)[::-1] + catalog.ladder(name, mkl=True)[::-1]]
    if name == "dataset":
        return WORKLOADS[spec.workload].datasets
    if name in ("hybridize", "static_alloc", "static_shape", "update_on_kvstore"):
        return True, False
    return {"optimizer": OPTIMIZERS, "device": DEVICES, "dtype": DTYPES, "kvstore": KVSTORES, **SWITCHES}.get(
        name, ()
    )


def objection(spec: Spec, name: str, value: Any) -> Refusal | None:
    """Why `value` cannot go with the spec's MXNet and flags."""
    needs_a_card = value in ("gpu", "float16")
    try:
        tried = make_plan(_what_decides(name, spec).changed({name: value}))
        if needs_a_card and not tried.build.is_own:
            tried.build.require_fit(cards_in_use())
        return tried.refusal
    except KitError as error:
        reason = error.cause if isinstance(error, CausedError) else str(error)
        return Refusal(name, f"{value}, since {reason}" if needs_a_card else reason)


def _what_decides(name: str, spec: Spec) -> Spec:
    """Only the settings that this one depends on, so that a mistake in another does not disable it."""
    kept = ["devices", "batch_size", "directory", "packages"]
    if name != "mxnet":
        kept.append("mxnet")
        kept += MODE_FLAGS[: MODE_FLAGS.index(name)] if name in MODE_FLAGS else MODE_FLAGS[:2]
    if name in ("forward_bulk_size", "backward_bulk_size"):
        kept += ["static_shape", "env"]
    return Spec(spec.workload, **{setting: getattr(spec, setting) for setting in kept})


def why_not_offered(name: str, objections: Mapping[Any, Refusal], values: Sequence[Any]) -> list[str]:
    """The objections to a menu's values, with a run of versions said once."""
    if name not in ("mxnet", "gluonnlp") or not objections:
        return list(dict.fromkeys(refusal.reason for refusal in objections.values()))
    if name == "mxnet":
        offered = sorted((value for value in values if value not in objections), key=catalog.version_number)
        return [f"MXNets outside {offered[0]} to {offered[-1]}, which cannot run this workload"]
    oldest = min(objections, key=catalog.version_number)
    if needed := objections[oldest].needs_mxnet:
        return [f"GluonNLP from {oldest} on, which needs MXNet {needed} or later"]
    return [objections[oldest].reason]
