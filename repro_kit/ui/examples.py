"""The Examples menu: experiments that are one click away."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from repro_kit.core.spec import Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.gallery.cases import cases


@dataclass(frozen=True)
class Example:
    title: str
    story: str
    spec: Spec
    against: dict[str, Any] = field(default_factory=dict)


def examples_for(spec: Spec) -> list[Example]:
    if not spec.is_script:
        return [
            Example(each.title, each.story, Spec(spec.workload, **each.settings), dict(each.against))
            for each in WORKLOADS[spec.workload].examples
        ]
    return [
        Example(
            case.title,
            f"{case.title}. {case.story} {case.upstream or ''}".strip(),
            Spec(case.script, mxnet=case.shown_bad, judge=case.judge),
            {"mxnet": case.shown_good},
        )
        for case in cases().values()
    ]
