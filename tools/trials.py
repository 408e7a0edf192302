"""The runs that the verdict is scored on, each with the right answer."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repro_kit.core.spec import OPTIMIZERS, Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.gallery.cases import cases_of_values
from repro_kit.runs.plan import make_plan
from repro_kit.stacks import catalog
from tools import reproducers

# The cheaper workloads get more runs.
HEALTHY_RUNS = {"ptb-lm": 70, "nmt": 70, "bert-pretrain": 45}
HEALTHY_RUNS |= {name: 15 for name in WORKLOADS if name not in HEALTHY_RUNS}
BUILDS = [r.name for r in catalog.ladder("mxnet") + catalog.ladder("mxnet", mkl=True)]
# The gallery's labels on these builds were made without the kit. Those on the others are its own verdicts,
# from tools/measure_cases.py, so scoring it against them would prove nothing.
LABELLED_APART = """
    0.9.5.post2 0.10.0.post2 0.11.0 0.12.1 1.0.0.post4 1.1.0.post0 1.2.0 1.2.1.post1 1.3.0.post0 1.3.1
    1.4.0.post0 1.4.1 1.5.0 1.5.1.post0 1.6.0 1.7.0.post2 1.8.0.post0 1.9.0 1.9.1 2.0.0b1
    mkl-1.2.1.post1 mkl-1.3.1 mkl-1.4.1 mkl-1.5.0 mkl-1.5.1.post0 mkl-1.6.0
"""


@dataclass(frozen=True)
class Trial:
    truth: str  # healthy, bug or cannot run
    spec: Spec
    against: dict[str, Any] = field(default_factory=dict)
    set_the_thresholds: bool = False
    source: str = "built-in workloads"


def case_trials() -> Iterator[Trial]:
    """Each script of the gallery on each build that was labelled without the kit."""
    for case in cases_of_values().values():
        listed = json.loads(Path(case.script).with_name("case.json").read_bytes())
        for key, truth in (
            ("good", "healthy"),
            ("drifts", "healthy"),
            ("bad", "bug"),
            ("cannot_run", "cannot run"),
        ):
            for build in listed[key]:
                if build != listed["reference"] and build in LABELLED_APART.split():
                    yield Trial(
                        truth,
                        Spec(case.script, mxnet=build, device="cpu"),
                        {"mxnet": listed["reference"]},
                        True,
                        "gallery scripts",
                    )


def reproducer_trials(scratch: Path) -> Iterator[Trial]:
    """Snippets, assertions, notebooks and the like. Each must be run before the next is asked for."""
    for name in reproducers.NAMES:
        for each in reproducers.comparisons(name, scratch):
            truth = "bug" if each.is_a_bug else "cannot run" if each.right == ["cannot-tell"] else "healthy"
            yield Trial(truth, each.spec, each.against, True, "reporters' shapes")


def bug_trials() -> Iterator[Trial]:
    """Real bugs, as the built-in workloads meet them."""
    for gluonnlp in ("0.9.0.post0", "0.9.1", "0.9.2"):
        yield Trial("bug", Spec("bert-pretrain", mxnet="1.6.0", gluonnlp=gluonnlp, device="cpu"), {}, True)
    specs = [
        *(
            Spec(name, gluonnlp="0.9.1", optimizer=each)
            for name in ("bert-pretrain", "bert-rte")
            for each in ("sgd", "bertadam", "lamb")
        ),
        Spec("bert-pretrain", gluonnlp="0.9.2", seed=1),
        *(
            Spec(name, mxnet=build, optimizer="nag")
            for name in ("ptb-lm", "nmt")
            for build in ("0.12.1", "1.0.0.post4", "1.1.0.post0")
        ),
        *(Spec("ptb-lm", mxnet=build, devices=2, update_on_kvstore=False) for build in ("1.3.1", "1.4.1")),
        Spec("ptb-lm", mxnet="1.0.0.post4", accumulate=2),
    ]
    yield from (Trial("bug", spec.changed({"device": "cpu"})) for spec in specs)


def healthy_trials() -> Iterator[Trial]:
    chance = random.Random(0)
    for workload, count in HEALTHY_RUNS.items():
        specs: dict[str, Spec] = {}
        while len(specs) < count:
            spec = _draw(workload, chance)
            if not make_plan(spec).refusal and not _meets_a_known_change(spec):
                specs[repr(make_plan(spec).spec)] = spec
        for spec in specs.values():
            yield Trial("healthy", spec, {}, workload in ("bert-pretrain", "ptb-lm") and not spec.maths())


def _draw(workload: str, chance: random.Random) -> Spec:
    maths: list[dict[str, Any]] = [
        {},
        {},
        *(
            {"optimizer": name}
            for name in OPTIMIZERS
            if name != "adam" or WORKLOADS[workload].defaults["optimizer"] != "adam"
        ),
    ]
    if workload != "bert-rte":
        maths += [{"seed": 1}, {"dropout": 0.1}]
    if workload in ("ptb-lm", "nmt"):
        maths += [{"seed": 2}] * 2 + [{"steps": 200}] * chance.choice([0, 1])
    execution: list[dict[str, Any]] = [
        {},
        {"threads": 2},
        {"devices": 2},
        {"env.MXNET_ENGINE_TYPE": "NaiveEngine"},
        {"env.MXNET_SAFE_ACCUMULATION": 1},
    ]
    if WORKLOADS[workload].uses_gluon:
        execution += [
            {"hybridize": False},
            {"static_alloc": False},
            {"static_shape": True},
            {"accumulate": 2},
            {"static_alloc": False, "inline_limit": 0, "forward_bulk_size": 1},
        ]
    spec = Spec(workload, mxnet=chance.choice(BUILDS), device="cpu").changed(
        chance.choice(maths) | chance.choice(execution)
    )
    if WORKLOADS[workload].uses_gluonnlp:
        spec = spec.changed({"gluonnlp": chance.choice(["0.6.0", "0.7.1", "0.8.3", "0.10.0"])})
    return spec


def _meets_a_known_change(spec: Spec) -> bool:
    number = catalog.version_number(str(spec.mxnet))
    # NAG changed at 1.2, and again at 1.6 where the rate changes, as it does under BERT's warm-up.
    nag_from = (1, 6) if spec.workload.startswith("bert") else (1, 2)
    if spec.optimizer == "rmsprop" and number < (0, 10):  # its epsilon is outside the root
        return True
    # Early cached ops overwrite the gradient that they are asked to add to.
    return (spec.optimizer == "nag" and number < nag_from) or (bool(spec.accumulate) and number < (1, 1))
