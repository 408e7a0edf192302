"""The .npz files of GluonNLP's create_pretraining_data.py: sentence pairs that are tokenized and masked."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.inputs.pickled_rows import read_rows
from repro_kit.inputs.text import MAX_PAIRS

_FIELDS = (
    *("input_ids", "segment_ids", "valid_lengths", "next_sentence_labels"),
    *("masked_lm_positions", "masked_lm_ids", "masked_lm_weights"),
)
_MOST_UNPACKED_BYTES, _LONGEST = 200_000_000, 512
# By the number of [CLS]. GluonNLP moved Google's special tokens to the front, and left the others in place.
_SPECIAL_NUMBERS = {
    2: {0: "[UNK]", 1: "[PAD]", 2: "[CLS]", 3: "[SEP]", 4: "[MASK]"},
    101: {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]"},
}


@dataclass(frozen=True)
class MaskedPair:
    tokens: list[str]
    segments: list[int]
    is_random_next: int
    answers: dict[int, str]  # by position


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)


def read_examples(path: Path, known: Mapping[int, str], max_length: int | None) -> list[MaskedPair]:
    """`known` is the weights' vocabulary, or empty where any will do."""
    try:
        rows = zip(*_columns(path), strict=True)
        found = [_example(row, known, max_length or _LONGEST) for row in rows]
    except KitError:
        raise
    except Exception as error:  # a pickle can go wrong in any way
        raise KitError(
            f"{path} was refused: {str(error)[:200]}. Give a .npz from GluonNLP's create_pretraining_data.py, "
            "or plain text."
        ) from None
    return [example for example in found if example.answers]


def _columns(path: Path) -> list[Sequence[Any]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_UNPACKED_BYTES / 1e6:g} MB")
        names = [name for name in _FIELDS if f"{name}.npy" in archive.namelist()]
        columns = [read_rows(archive.read(f"{name}.npy")) for name in names]
    if missing := [name for name in _FIELDS if name not in names]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    if len(set(map(len, columns))) > 1:
        raise ValueError("its arrays do not have the same number of examples")
    return [column[:MAX_PAIRS] for column in columns]


def _example(row: Sequence[Any], known: Mapping[int, str], max_length: int) -> MaskedPair:
    numbers, segments, length, label, positions, answers, weights = row
    length, label = (int(each[0] if hasattr(each, "__len__") else each) for each in (length, label))
    if not 0 < length <= min(len(numbers), len(segments)):
        raise ValueError("an example is shorter than its valid_lengths says")
    kept = [*range(min(length, max_length) - 1), length - 1]  # one that is cut keeps its last [SEP]
    special = _SPECIAL_NUMBERS.get(int(numbers[0]), {})

    def token(number: int) -> str:
        if known and not (special and number in known):
            raise KitError(
                "The dataset was made with another vocabulary than that of the weights. "
                f"Give the {Option('weights')} that it was made for, or {Option('weights', 'random')}."
            )
        return special.get(number) or known.get(number) or str(number)

    parts = [int(segments[at]) for at in kept]
    if not {*parts, label} <= {0, 1}:
        raise ValueError("a segment or a next-sentence label is neither 0 nor 1")
    masked = zip(positions[:_LONGEST], answers[:_LONGEST], weights[:_LONGEST], strict=True)
    right = {
        int(at): token(int(answer)) for at, answer, weight in masked if weight and 0 < at < len(kept) - 1
    }
    return MaskedPair([token(int(numbers[at])) for at in kept], parts, label, right)
