"""The Examples menu: experiments that are one click away."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from repro_kit.gallery import cases
from repro_kit.spec import Spec


@dataclass(frozen=True)
class Example:
    title: str
    story: str
    spec: Spec
    against: dict[str, Any] = field(default_factory=dict)


def _attention_bug(workload: str) -> Example:
    story = "GluonNLP 0.9 joins the query, key and value biases in the wrong order: https://github.com/dmlc/gluon-nlp/pull/1296"
    return Example(
        "GluonNLP 0.9.1 computes the wrong attention", story, Spec(workload, mxnet="1.6.0", gluonnlp="0.9.1")
    )


def _nag_bug(workload: str) -> Example:
    story = "From 0.12 to 1.1 NAG ran as plain momentum. https://github.com/apache/mxnet/issues/9697"
    return Example(
        "NAG runs as SGD on MXNet 1.0", story, Spec(workload, mxnet="1.0.0.post4", optimizer="nag")
    )


_EXAMPLES = {
    "bert-pretrain": [
        Example(
            "The release before it, 0.8.3, is healthy",
            "",
            Spec("bert-pretrain", mxnet="1.6.0", gluonnlp="0.8.3"),
        ),
        Example("The fix, in 0.10.0", "", Spec("bert-pretrain", mxnet="1.6.0", gluonnlp="0.10.0")),
        Example(
            "Dropout hides that bug", "", Spec("bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1", dropout=0.1)
        ),
        Example(
            "The set-up of the 2019 cached-op report",
            "Its nightly builds are gone. Build the commit, and pick “my own build…” from the MXNet menu.",
            Spec(
                "bert-pretrain",
                mxnet="1.5.0",
                gluonnlp="0.6.0",
                optimizer="bertadam",
                accumulate=4,
                devices=2,
                kvstore="device",
            ),
            {"static_alloc": False},
        ),
    ],
    "ptb-lm": [
        _nag_bug("ptb-lm"),
        Example(
            "A cached op forgets to accumulate on MXNet 1.0",
            "",
            Spec("ptb-lm", mxnet="1.0.0.post4", accumulate=2),
        ),
        Example(
            "Safe accumulation on and off, on two devices",
            "The experiment of https://github.com/apache/mxnet/issues/14722",
            Spec("ptb-lm", mxnet="1.5.0", devices=2, env={"MXNET_SAFE_ACCUMULATION": "1"}),
            {"env.MXNET_SAFE_ACCUMULATION": "0"},
        ),
        Example(
            "Adam miscounts its steps on two devices",
            "",
            Spec("ptb-lm", mxnet="1.4.1", devices=2, update_on_kvstore=False),
        ),
    ],
    "bert-rte": [Example("GLUE's RTE data", "", Spec("bert-rte", dataset="rte"))],
    "nmt": [
        _nag_bug("nmt"),
        Example("The oldest release", "", Spec("nmt", mxnet="0.9.5.post2")),
        Example("Multi30k's data", "", Spec("nmt", dataset="multi30k")),
    ],
}


def examples_for(spec: Spec) -> list[Example]:
    if not spec.is_script:
        return [
            _attention_bug("bert-rte" if spec.workload == "bert-rte" else "bert-pretrain"),
            *_EXAMPLES[spec.workload],
        ]
    return [
        Example(
            case.title,
            f"{case.title}. {case.story} {case.upstream or ''}".strip(),
            Spec(case.script, mxnet=case.shown_bad),
            {"mxnet": case.shown_good},
        )
        for case in cases().values()
    ]
