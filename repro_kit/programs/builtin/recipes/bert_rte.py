"""BERT fine-tuning: does the first sentence entail the second?"""

from collections.abc import Sequence
from pathlib import Path

from repro_kit.core.spec import Spec
from repro_kit.inputs.batching import evaluation_picks, training_plan
from repro_kit.inputs.bert_source import SPECIAL, UNK, BertSource
from repro_kit.inputs.text import held_out, read_entailment, vocabulary
from repro_kit.programs.builtin.arrays import Arrays
from repro_kit.programs.builtin.recipes.bert_pairs import Pair, bert_model, lengths, make_pair, pair_batch

MAX_LENGTH = 128
MAX_VOCABULARY = 32_000

_Row = tuple[list[str], list[str], int]  # the tokens of two sentences, and the label


def make_arrays(spec: Spec, data: Sequence[Path], weights: Sequence[Path]) -> Arrays:
    assert spec.batch_size
    source = BertSource(weights)
    max_length = spec.max_len or MAX_LENGTH
    tables: Sequence[Sequence[tuple[str, str, int]]] = [read_entailment(path) for path in data]
    if len(tables) == 1:
        tables = held_out(tables[0], 4, "pairs")
    train_rows, dev_rows = (_tokenized(table, source) for table in tables)
    tokens = (token for first, second, _ in train_rows + dev_rows for token in first + second)
    index = vocabulary(tokens, SPECIAL, MAX_VOCABULARY)

    def encoded(sentence: list[str]) -> list[int]:
        return [index.get(token, UNK) for token in sentence]

    def pairs(rows: list[_Row]) -> list[Pair]:
        return [
            make_pair(encoded(first), encoded(second), label, max_length) for first, second, label in rows
        ]

    train, dev = pairs(train_rows), pairs(dev_rows)
    picks, epochs = training_plan(lengths(train), spec)
    model, start = bert_model("classify", source, list(index), max_length, spec)
    return Arrays(
        model | epochs,
        start,
        [pair_batch(train, pick) for pick in picks],
        [pair_batch(dev, pick) for pick in evaluation_picks(lengths(dev), spec.batch_size)],
    )


def _tokenized(table: Sequence[tuple[str, str, int]], source: BertSource) -> list[_Row]:
    rows = []
    for first, second, label in table:
        first_tokens, second_tokens = source.tokenize([first, second])
        rows.append((first_tokens, second_tokens, label))
    return rows
