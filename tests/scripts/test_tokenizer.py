"""The plain Python tokenizer that stands in for GluonNLP's compiled one, against Hugging Face's."""

import runpy

import pytest
from tokenizers import BertWordPieceTokenizer

from repro_kit.io import paths

PIECES = [
    "[UNK]",
    "[SEP]",
    "[CLS]",
    "un",
    "##aff",
    "##able",
    "##a",
    "cafe",
    ",",
    "$",
    "—",
    "中",
    "文",
    "a",
    "b",
]


@pytest.mark.parametrize(
    "text",
    ["Unaffable, CAFÉ!", "a\u00a0b\tb\n", "中文a$b—a", "a\x00a\u200b\ufffda", "unb una", "", "a" * 300],
)
def test_it_gives_the_same_tokens(text):
    ours = runpy.run_path(str(paths.WORKER_DIR / "bert_tokenizer.py"))
    words = ours["BasicTokenizer"]().tokenize(text)
    tokens = [piece for word in words for piece in ours["WordpieceTokenizer"](set(PIECES)).tokenize(word)]
    theirs = BertWordPieceTokenizer({piece: index for index, piece in enumerate(PIECES)})
    assert tokens == theirs.encode(text, add_special_tokens=False).tokens
