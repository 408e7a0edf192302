"""What both BERT workloads do with a pair of sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro_kit.core.spec import Spec
from repro_kit.inputs.batching import Batch, Pick, loss_terms, padded
from repro_kit.inputs.bert_source import CLS, SEP, BertSource


@dataclass(frozen=True)
class Pair:
    tokens: list[int]
    segments: list[int]
    label: int
    answers: Mapping[int, int] | None = None  # the right token at each position, where it comes masked


def make_pair(first: Sequence[int], second: Sequence[int], label: int, max_length: int) -> Pair:
    """The longer sentence gives way first."""
    room = max_length - 3
    first = first[: max(room - len(second), room // 2)]
    second = second[: room - len(first)]
    first_segment, second_segment = [CLS, *first, SEP], [*second, SEP]
    segments = [0] * len(first_segment) + [1] * len(second_segment)
    return Pair(first_segment + second_segment, segments, label)


def lengths(pairs: Sequence[Pair]) -> list[int]:
    return [len(pair.tokens) for pair in pairs]


def pair_batch(pairs: Sequence[Pair], pick: Pick) -> Batch:
    chosen = [pairs[index] for index in pick.examples]
    return {
        "tokens": padded([pair.tokens for pair in chosen], pick.length),
        "segments": padded([pair.segments for pair in chosen], pick.length),
        "lengths": np.array(lengths(chosen), np.int32),
        "labels": np.array([pair.label for pair in chosen], np.int32),
        "shares": loss_terms(np.ones(len(chosen)), pick),
    }


def bert_model(
    task: str, source: BertSource, tokens: Sequence[str], max_length: int, spec: Spec
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Its sizes, and its starting weights."""
    sizes = {"units": source.units, "hidden_size": source.hidden_size, "heads": source.heads}
    sizes |= {"vocabulary": len(tokens), "max_length": max_length}
    if not spec.layers:
        sizes["layers"] = source.depth
    weights = source.weights(
        tokens, max_length, spec.layers or source.depth, task == "pretrain", spec.seed or 0
    )
    # With no --warmup-ratio it is fixed, so that a shorter run is the start of a longer one.
    return {"module": "bert", "task": task, "warmup_steps": 10, **sizes}, weights
