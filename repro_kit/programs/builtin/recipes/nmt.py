"""Translation: sentence pairs in buckets, for a sequence-to-sequence model."""

from collections.abc import Sequence
from pathlib import Path

from repro_kit.core.spec import Spec
from repro_kit.inputs.batching import Batch, Pick, evaluation_picks, loss_terms, padded, training_plan
from repro_kit.inputs.stream import random_weights
from repro_kit.inputs.text import held_out, read_documents, read_translations, vocabulary
from repro_kit.programs.builtin.arrays import Arrays
from repro_kit.programs.builtin.recipes.ptb_lm import lstm_shapes

UNITS = 64
SENTENCE_WORDS = 23
MAX_VOCABULARY = 1000
EVALUATED_PAIRS = 32
SPECIAL = ("<pad>", "<unk>", "<s>", "</s>")
_UNKNOWN, _START, _END = 1, 2, 3
Translation = tuple[list[int], list[int]]


def make_arrays(spec: Spec, data: Sequence[Path], weights: Sequence[Path]) -> Arrays:
    assert spec.batch_size and spec.layers and spec.seed is not None
    units = spec.hidden or UNITS
    if len(data) == 1:
        pairs = read_translations(data[0])
    else:
        pairs = list(zip(read_documents(data[0])[0], read_documents(data[1])[0], strict=True))
    source_index, sources = _encoded([source for source, _ in pairs])
    target_index, targets = _encoded([target for _, target in pairs])
    examples = list(zip(sources, targets, strict=True))
    train, evaluation = held_out(examples, 4, "sentence pairs")
    evaluation = evaluation[:EVALUATED_PAIRS]

    shapes: dict[str, tuple[int, ...]] = {}
    for side, index in (("source", source_index), ("target", target_index)):
        shapes[f"{side}_embed_weight"] = (len(index), units)
        for layer in range(spec.layers):
            shapes |= lstm_shapes(f"{side}_l{layer}", units)
    shapes |= {"output_weight": (len(target_index), units), "output_bias": (len(target_index),)}
    sizes = {"source_vocabulary": len(source_index), "target_vocabulary": len(target_index)}
    sizes["max_length"] = max(_lengths(examples))
    picks, epochs = training_plan(_lengths(train), spec)
    return Arrays(
        {"module": "seq2seq", "units": units, "warmup_steps": 1, **sizes, **epochs},
        random_weights(shapes, 0.1, spec.seed),
        [_batch(train, pick) for pick in picks],
        [_batch(evaluation, pick) for pick in evaluation_picks(_lengths(evaluation), spec.batch_size)],
    )


def _encoded(sentences: list[str]) -> tuple[dict[str, int], list[list[int]]]:
    """The vocabulary of one language, and its sentences as numbers."""
    split = [sentence.lower().split()[:SENTENCE_WORDS] for sentence in sentences]
    index = vocabulary((word for words in split for word in words), SPECIAL, MAX_VOCABULARY)
    return index, [[index.get(word, _UNKNOWN) for word in words] for words in split]


def _lengths(examples: Sequence[Translation]) -> list[int]:
    return [max(len(source), len(target) + 1) for source, target in examples]


def _batch(examples: Sequence[Translation], pick: Pick) -> Batch:
    chosen = [examples[index] for index in pick.examples]
    labels = padded([[*target, _END] for _, target in chosen], pick.length)
    return {
        # Reversed and padded in front, so that the encoder ends on the words that the decoder needs first.
        "source": padded([source[::-1] for source, _ in chosen], pick.length, at_start=True),
        "target": padded([[_START, *target] for _, target in chosen], pick.length),
        "labels": labels,
        "shares": loss_terms(labels, pick),
    }
