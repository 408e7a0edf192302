"""BERT pre-training: masked words and next sentences, in bucketed batches."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.inputs.batching import Batch, Pick, evaluation_picks, loss_terms, padded, training_plan
from repro_kit.inputs.bert_source import CLS, MASK, SEP, SPECIAL, UNK, BertSource
from repro_kit.inputs.pretraining_data import is_npz, read_examples
from repro_kit.inputs.stream import Stream
from repro_kit.inputs.text import held_out, read_documents, vocabulary
from repro_kit.programs.builtin.arrays import Arrays
from repro_kit.programs.builtin.recipes.bert_pairs import Pair, bert_model, lengths, make_pair, pair_batch

MAX_LENGTH = 64
MAX_VOCABULARY, MAX_PREPARED_VOCABULARY = 4000, 32_000
EVALUATED_PAIRS = 32
# A sentence ends at its stop, or after 40 words in text that has none.
_SENTENCE = re.compile(r"(?:\S+(?<![.!?]) ){0,39}\S+")

_Neighbours = tuple[list[int], list[int]]  # a sentence, and the one that follows it


class Corpus(NamedTuple):
    vocabulary: list[str]
    train: Sequence[Pair]
    evaluation: Sequence[Pair]


def make_arrays(spec: Spec, data: Sequence[Path], weights: Sequence[Path]) -> Arrays:
    assert spec.batch_size and spec.seed is not None
    source = BertSource(weights)
    is_prepared = is_npz(data[0])
    read = _prepared_pairs if is_prepared else _pairs_of_text
    tokens, pairs, eval_pairs = read(data[0], source, spec)
    max_length = spec.max_len or (max(lengths([*pairs, *eval_pairs])) if is_prepared else MAX_LENGTH)
    picks, epochs = training_plan(lengths(pairs), spec)
    masks, eval_masks = Stream(spec.seed, "masks"), Stream(spec.seed, "evaluation masks")
    model, start = bert_model("pretrain", source, tokens, max_length, spec)
    return Arrays(
        model | epochs,
        start,
        [_masked_batch(pairs, pick, len(tokens), masks) for pick in picks],
        [
            _masked_batch(eval_pairs, pick, len(tokens), eval_masks)
            for pick in evaluation_picks(lengths(eval_pairs), spec.batch_size)
        ],
    )


def _prepared_pairs(path: Path, source: BertSource, spec: Spec) -> Corpus:
    """They keep the masks that the file gives them."""
    examples = read_examples(path, source.tokens_by_number(), spec.max_len)
    used = (token for each in examples for token in (*each.tokens, *each.answers.values()))
    index = vocabulary(used, SPECIAL, MAX_PREPARED_VOCABULARY)
    pairs = [
        Pair(
            [index.get(token, UNK) for token in each.tokens],
            each.segments,
            each.is_random_next,
            {position: index.get(token, UNK) for position, token in each.answers.items()},
        )
        for each in examples
    ]
    train, evaluation = held_out(pairs, 4, "examples")
    return Corpus(list(index), train, evaluation[:EVALUATED_PAIRS])


def _pairs_of_text(path: Path, source: BertSource, spec: Spec) -> Corpus:
    documents = _tokenized_documents(path, source)
    tokens = (token for document in documents for sentence in document for token in sentence)
    index = vocabulary(tokens, SPECIAL, MAX_VOCABULARY)
    if len(index) == len(SPECIAL):
        raise KitError(f"{path} has no word that BERT's vocabulary knows. Try {Option('weights', 'random')}.")
    neighbours: list[_Neighbours] = []
    for document in documents:
        neighbours += pairwise([index.get(token, UNK) for token in sentence] for sentence in document)
    train, evaluation = held_out(neighbours, 4, "sentences that another follows")

    stream = Stream(spec.seed or 0, "next sentences")
    others = [second for _, second in neighbours]
    max_length = spec.max_len or MAX_LENGTH

    def next_sentence_pairs(part: Sequence[_Neighbours]) -> list[Pair]:
        """Each sentence twice: with the one that follows it (label 0), and with a random one (label 1)."""
        pairs = []
        for first, second in part:
            pairs.append(make_pair(first, second, 0, max_length))
            pairs.append(make_pair(first, stream.choice(others), 1, max_length))
        return pairs

    return Corpus(
        list(index), next_sentence_pairs(train), next_sentence_pairs(evaluation[: EVALUATED_PAIRS // 2])
    )


def _tokenized_documents(path: Path, source: BertSource) -> list[list[list[str]]]:
    """Each document is a list of sentences, and each sentence a list of tokens."""
    documents = []
    for lines in read_documents(path):
        sentences = [sentence for line in lines for sentence in _SENTENCE.findall(line)]
        documents.append([tokens for tokens in source.tokenize(sentences) if tokens])
    with_neighbours = sum(len(document) > 1 for document in documents)
    if with_neighbours < len(documents) / 2:  # one text, with a blank line after each line
        return [[sentence for document in documents for sentence in document]]
    return documents


def _masked_batch(pairs: Sequence[Pair], pick: Pick, words: int, stream: Stream) -> Batch:
    batch = pair_batch(pairs, pick)
    positions, answers = [], []
    for row, example in zip(batch["tokens"], pick.examples, strict=True):
        masked = pairs[example].answers or _mask(row, pairs[example].tokens, words, stream)
        positions.append(list(masked))
        answers.append(list(masked.values()))
    width = max(_masked_count(pick.length), *map(len, positions))
    batch |= {"positions": padded(positions, width), "masked_words": padded(answers, width)}
    return batch | {"masked_shares": loss_terms(batch["positions"], pick)}


def _mask(row: NDArray[Any], tokens: Sequence[int], words: int, stream: Stream) -> dict[int, int]:
    """BERT's recipe: of 15% of the tokens, 8 in 10 are masked, 1 is replaced and 1 is kept."""
    candidates = [position for position, token in enumerate(tokens) if token not in (CLS, SEP)]
    chosen = sorted(stream.shuffled(candidates)[: _masked_count(len(tokens))])
    for position in chosen:
        other_word = len(SPECIAL) + stream.below(words - len(SPECIAL))
        row[position] = stream.choice([MASK] * 8 + [other_word, tokens[position]])
    return {position: tokens[position] for position in chosen}


def _masked_count(length: int) -> int:
    return max(1, (length * 15 + 50) // 100)
