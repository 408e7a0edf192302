"""A word-level language model: windows of running text, and the word after each word."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from repro_kit.core.spec import Spec
from repro_kit.inputs.batching import Batch, Pick, evaluation_picks, loss_terms, training_plan
from repro_kit.inputs.stream import random_weights
from repro_kit.inputs.text import held_out, read_documents, vocabulary
from repro_kit.programs.builtin.arrays import Arrays

UNITS = 64
WINDOW = 20
MAX_VOCABULARY = 2000
EVALUATED_WINDOWS = 32


def make_arrays(spec: Spec, data: Sequence[Path], weights: Sequence[Path]) -> Arrays:
    assert spec.batch_size and spec.layers and spec.seed is not None
    units = spec.hidden or UNITS
    texts: Sequence[Sequence[str]] = [
        [word for document in read_documents(path) for line in document for word in (*line.split(), "<eos>")]
        for path in (data[:1] if spec.dataset == "multi30k" else data)
    ]
    if len(texts) == 1:
        texts = held_out(texts[0], 2 * WINDOW, "words")
    index = vocabulary(texts[0], ["<unk>"], MAX_VOCABULARY)
    train, evaluation = (_windows([index.get(word, 0) for word in text]) for text in texts)
    evaluation = evaluation[:EVALUATED_WINDOWS]

    shapes: dict[str, tuple[int, ...]] = {"embed_weight": (len(index), units)}
    for layer in range(spec.layers):
        shapes |= lstm_shapes(f"lstm_l{layer}", units)
    shapes |= {"decoder_weight": (len(index), units), "decoder_bias": (len(index),)}
    picks, epochs = training_plan([WINDOW] * len(train), spec)
    return Arrays(
        {"module": "word_lm", "units": units, "vocabulary": len(index), "warmup_steps": 1, **epochs},
        random_weights(shapes, 0.1, spec.seed),
        [_batch(train, pick) for pick in picks],
        [_batch(evaluation, pick) for pick in evaluation_picks([WINDOW] * len(evaluation), spec.batch_size)],
    )


def lstm_shapes(prefix: str, units: int) -> dict[str, tuple[int, ...]]:
    parts = {"weight": (4 * units, units), "bias": (4 * units,)}
    return {f"{prefix}_{side}_{part}": shape for part, shape in parts.items() for side in ("i2h", "h2h")}


def _windows(words: list[int]) -> list[list[int]]:
    width = min(WINDOW, len(words) - 1)
    return [words[start : start + width + 1] for start in range(0, len(words) - width, width)]


def _batch(windows: Sequence[list[int]], pick: Pick) -> Batch:
    rows = np.array([windows[index] for index in pick.examples], np.int32)
    words, next_words = np.ascontiguousarray(rows[:, :-1]), np.ascontiguousarray(rows[:, 1:])
    return {"words": words, "next_words": next_words, "shares": loss_terms(np.ones(words.shape), pick)}
