"""BERT pre-training: masked words and next sentences, in bucketed batches."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from repro_kit.errors import KitError
from repro_kit.inputs.batching import Batch, Pick, evaluation_picks, loss_terms, padded, training_picks
from repro_kit.inputs.bert_source import CLS, MASK, SEP, SPECIAL, UNK, BertSource
from repro_kit.inputs.stream import Stream
from repro_kit.inputs.text import held_out, read_documents, vocabulary
from repro_kit.programs.builtin.arrays import Arrays
from repro_kit.programs.builtin.recipes.bert_pairs import Pair, bert_model, lengths, make_pair, pair_batch
from repro_kit.spec import Spec

MAX_LENGTH = 64
MAX_VOCABULARY = 4000
EVALUATED_PAIRS = 32
# A sentence ends at its stop, or after 40 words in text that has none.
_SENTENCE = re.compile(r"(?:\S+(?<![.!?]) ){0,39}\S+")


def make_arrays(spec: Spec, data: Sequence[Path], weights: Sequence[Path]) -> Arrays:
    assert spec.steps and spec.batch_size and spec.buckets and spec.layers and spec.seed is not None
    source = BertSource(weights)
    texts = ([s for line in lines for s in _SENTENCE.findall(line)] for lines in read_documents(data[0]))
    documents = [[tokens for tokens in source.tokenize(text) if tokens] for text in texts]
    if sum(len(document) > 1 for document in documents) * 2 < len(documents):  # a blank line after each line
        documents = [[sentence for document in documents for sentence in document]]
    index = vocabulary(
        (token for d in documents for sentence in d for token in sentence), SPECIAL, MAX_VOCABULARY
    )
    if len(index) == len(SPECIAL):
        raise KitError(f"{data[0]} has no word that BERT's vocabulary knows. Try --weights random.")
    encoded = [[[index.get(token, UNK) for token in sentence] for sentence in d] for d in documents]
    neighbours = [pair for document in encoded for pair in pairwise(document)]
    train, evaluation = held_out(neighbours, 4, "sentences that another follows")

    stream = Stream(spec.seed, "next sentences")
    sentences = [second for _, second in neighbours]
    pairs, eval_pairs = (
        [
            make_pair(first, stream.choice(sentences) if swapped else second, swapped, MAX_LENGTH)
            for first, second in part
            for swapped in (0, 1)
        ]
        for part in (train, evaluation[: EVALUATED_PAIRS // 2])
    )
    picks = training_picks(lengths(pairs), spec.buckets, spec.batch_size, spec.steps, spec.seed)
    masks, eval_masks = Stream(spec.seed, "masks"), Stream(spec.seed, "evaluation masks")
    return Arrays(
        bert_model("pretrain", source, len(index), MAX_LENGTH),
        source.weights(list(index), MAX_LENGTH, spec.layers, pretraining=True, seed=spec.seed),
        [_masked_batch(pairs, pick, len(index), masks) for pick in picks],
        [
            _masked_batch(eval_pairs, pick, len(index), eval_masks)
            for pick in evaluation_picks(lengths(eval_pairs), spec.batch_size)
        ],
    )


def _masked_batch(pairs: Sequence[Pair], pick: Pick, words: int, stream: Stream) -> Batch:
    """BERT's recipe: of 15% of the tokens, 8 in 10 are masked, 1 is replaced and 1 is kept."""
    batch = pair_batch(pairs, pick)
    positions, answers = [], []
    for row, example in zip(batch["tokens"], pick.examples, strict=True):
        tokens = pairs[example].tokens
        candidates = [position for position, token in enumerate(tokens) if token not in (CLS, SEP)]
        chosen = sorted(stream.shuffled(candidates)[: _masked_count(len(tokens))])
        for position in chosen:
            other_word = len(SPECIAL) + stream.below(words - len(SPECIAL))
            row[position] = stream.choice([MASK] * 8 + [other_word, tokens[position]])
        positions.append(chosen)
        answers.append([tokens[position] for position in chosen])
    width = _masked_count(pick.length)
    batch |= {"positions": padded(positions, width), "masked_words": padded(answers, width)}
    return batch | {"masked_shares": loss_terms(batch["positions"], pick)}


def _masked_count(length: int) -> int:
    return max(1, (length * 15 + 50) // 100)
