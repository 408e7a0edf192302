"""A cause as an `Explanation`: its fields, its sentences, its table and its picture."""

from dataclasses import replace
from typing import Any

from repro_kit.experiment.result import Result
from repro_kit.investigate.answer import Answer, of_result
from repro_kit.investigate.comparison import FAILING
from repro_kit.investigate.explain import diagram, rows, wording
from repro_kit.investigate.explain.findings import (
    Cause,
    Fault,
    GraphDivergence,
    ReplaysAgree,
    Reproducer,
    is_clean,
)
from repro_kit.investigate.explain.result import Explanation
from repro_kit.investigate.explain.wording import Specs


def explanation_of(
    cause: Cause, reproducer: Reproducer | None, specs: Specs, judged: Result | None = None
) -> Explanation:
    if isinstance(cause, Fault):
        assert reproducer
        found = _of_fault(cause, reproducer, specs)
    elif isinstance(cause, GraphDivergence):
        found = _of_divergence(cause, reproducer, specs)
    else:
        summary = " ".join(wording.of_no_operator(cause, specs))
        found = Explanation(summary, "", wrong="neither" if is_clean(cause) else None, evidence=summary)
    stage = reproducer.stage if reproducer else None
    found = with_rows(
        replace(found, answer=first_row(specs, judged)),
        line=rows.of_line(cause, stage, specs["run"], judged),
        cause=rows.of_cause(cause, stage, specs, judged),
        wrong=rows.of_wrong(cause, stage, specs, judged),
        reproducer=found.reproducer,
    )
    if not judged:
        return found
    goes_without_saying = judged.verdict in FAILING and found.operators
    if not goes_without_saying:
        found = with_sentences(found, *wording.of_verdict(judged.verdict, judged.finding))
    if judged.free_runs and judged.verdict in FAILING and isinstance(cause, ReplaysAgree):
        found = with_sentences(found, *wording.of_chaos(judged.finding))
    return replace(found, verdict=judged.verdict)


def first_row(specs: Specs, judged: Result | None) -> Answer:
    return of_result(judged) if judged else Answer(rows.of_no_baseline(specs["run"]))


def with_rows(found: Explanation, **parts: Any) -> Explanation:
    return replace(found, answer=replace(found.answer, **parts))


def with_sentences(found: Explanation, *sentences: str) -> Explanation:
    return replace(found, summary=" ".join([found.summary, *sentences]))


def _of_fault(fault: Fault, reproducer: Reproducer, specs: Specs) -> Explanation:
    stage = reproducer.stage
    found = Explanation(
        " ".join(wording.of_fault(fault.whole, reproducer, specs)),
        "",
        wrong=stage.evidence.wrong,
        evidence=wording.of_evidence(stage, specs),
        phase=stage.mismatch.phase,
        operators=stage.case.names,
        reproducer=reproducer.code,
        _graph=diagram.case_boxes(stage),
        _values=diagram.shown_values(stage, specs),
        _blamed=diagram.blamed_rows(stage, specs),
    )
    if not stage.operator:
        return found
    return replace(found, block=stage.operator.block or None, line=stage.operator.place or None)


def _of_divergence(divergence: GraphDivergence, reproducer: Reproducer | None, specs: Specs) -> Explanation:
    ours, theirs = divergence.ours[-1], divergence.theirs[-1]
    return Explanation(
        " ".join(wording.of_divergence(divergence, reproducer, specs)),
        "",
        evidence=wording.divergence_evidence(divergence),
        phase="forward",
        operators=list(dict.fromkeys([ours.name, theirs.name])),
        block=ours.block or None,
        line=ours.place or None,
        reproducer=reproducer.code if reproducer else None,
        _graph=diagram.divergence_boxes(divergence, specs),
        _values=diagram.shown_values(reproducer.stage, specs) if reproducer else {},
    )
