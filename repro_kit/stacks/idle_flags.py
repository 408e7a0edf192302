"""When MXNet accepts a flag of `hybridize()` and never acts on it. The rules are in the catalog's features."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from repro_kit.core.errors import Refusal
from repro_kit.core.spec import Spec
from repro_kit.io.paths import catalog_file
from repro_kit.stacks.catalog import Number, version_number

Facts = Mapping[str, Any]  # of one cached op, by the names in a rule's `when`. What is not known is left out


class _Rule(msgspec.Struct):
    flags: list[str]
    when: dict[str, Any]
    reason: str
    since: str
    before: str | None = None

    def holds(self, facts: Facts, mxnet: Number) -> bool:
        is_too_new = self.before is not None and mxnet >= version_number(self.before)
        if mxnet < version_number(self.since) or is_too_new:
            return False
        return all(facts.get(name) == value for name, value in self.when.items())


def why_idle(flag: str, cached_ops: Sequence[Facts], mxnet: Number) -> Refusal | None:
    """None if the flag can act on at least one of these cached ops."""
    if not cached_ops:
        return Refusal(flag, f"{flag} has no effect, since no hybridized block was run")
    rules = msgspec.convert(catalog_file("features")["idle_flags"], list[_Rule])
    holding = [
        [rule for rule in rules if flag in rule.flags and rule.holds(facts, mxnet)] for facts in cached_ops
    ]
    return Refusal(flag, f"{flag} has no effect {holding[0][0].reason}") if all(holding) else None


def facts_of_spec(spec: Spec) -> Facts:
    """What the settings alone say of every cached op. A script's own flags show only when it runs."""
    static_alloc = True if spec.static_shape else spec.static_alloc
    static_shape = False if static_alloc is False else spec.static_shape
    return {"static_alloc": static_alloc, "static_shape": static_shape, **(spec.env or {})}


def facts_of_run(readback: Mapping[str, Any]) -> list[Facts]:
    """Of each cached op that the worker saw being built."""
    return [{**facts, **readback.get("switches", {})} for facts in readback.get("cached_ops", ())]
