"""BERT's tokenizer and starting weights, from a Hugging Face checkpoint or from nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import BertWordPieceTokenizer
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.inputs.stream import random_weights
from repro_kit.io.encoding import decode

SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
PAD, UNK, CLS, SEP, MASK = range(len(SPECIAL))
Shape = tuple[int, ...]
_Size = Annotated[int, msgspec.Meta(gt=0, lt=2**20)]


class _Config(msgspec.Struct):
    hidden_size: _Size
    intermediate_size: _Size
    num_attention_heads: _Size
    num_hidden_layers: _Size
    max_position_embeddings: _Size = 512


class BertSource:
    """`files` is config.json, vocab.txt and model.safetensors, or empty for random weights and whole words."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._rows: dict[str, int] = {}
        self.units, self.hidden_size, self.heads, self.depth, self._longest = 128, 512, 2, 1, 512
        if not files:
            return
        try:
            config = msgspec.json.decode(decode(files[0].read_bytes()), type=_Config, strict=False)
        except ValueError as error:
            raise KitError(f"{files[0]} is not a BERT's configuration ({error}).") from None
        self.units, self.hidden_size, self.heads, self.depth, self._longest = msgspec.structs.astuple(config)
        tokens = decode(files[1].read_bytes()).replace("\r\n", "\n").split("\n")
        self._rows = {token.strip(): row for row, token in enumerate(tokens)}
        if not set(SPECIAL) <= set(self._rows):
            raise KitError(f"{files[1]} is not a BERT's vocabulary: it needs {', '.join(SPECIAL)}.")
        self._tokenizer = BertWordPieceTokenizer(self._rows, lowercase="The" not in self._rows)

    def tokens_by_number(self) -> dict[int, str]:
        """Empty for random weights."""
        return {row: token for token, row in self._rows.items()}

    def tokenize(self, sentences: Sequence[str]) -> list[list[str]]:
        if not self._files:
            clean, split = BertNormalizer(lowercase=True).normalize_str, BertPreTokenizer().pre_tokenize_str
            return [[word for word, _ in split(clean(sentence))] for sentence in sentences]
        return [self._tokenizer.encode(sentence, add_special_tokens=False).tokens for sentence in sentences]

    def weights(
        self, tokens: Sequence[str], length: int, layers: int, pretraining: bool, seed: int
    ) -> dict[str, NDArray[Any]]:
        """By GluonNLP's names, cut to the tokens and positions in use."""
        if length > self._longest:
            raise KitError(
                f"These weights know {self._longest} positions. Give {Option('max_len', self._longest)} or less."
            )
        layout = self._layout(len(tokens), length, layers, pretraining)
        weights = random_weights({name: shape for name, (_, shape) in layout.items()}, 0.035, seed)
        if not self._files:
            return weights
        try:
            with safe_open(self._files[2], "numpy") as checkpoint:
                stored = {_usual_name(name): name for name in checkpoint.keys()}  # noqa: SIM118
                for name, (source, shape) in layout.items():
                    if source is None:
                        continue
                    array = checkpoint.get_tensor(stored[source])
                    if name in ("word_embed.0.weight", "decoder.3.bias"):
                        array = array[[self._rows[token] for token in tokens]]
                    elif name == "encoder.position_weight":
                        array = array[:length]
                    if array.shape != shape:
                        raise ValueError(f"{source} is {array.shape}, and config.json implies {shape}")
                    weights[name] = array.astype(np.float32)
        except (SafetensorError, KeyError, ValueError, IndexError, TypeError) as error:
            raise KitError(
                f"{self._files[2]} lacks a tensor that this workload needs, or is damaged: {error}"
            ) from None
        return weights

    def _layout(
        self, words: int, length: int, layers: int, pretraining: bool
    ) -> dict[str, tuple[str | None, Shape]]:
        """GluonNLP's name -> the checkpoint's name and the shape, in the order of the forward pass."""
        units = self.units
        layout: dict[str, tuple[str | None, Shape]] = {
            "word_embed.0.weight": ("embeddings.word_embeddings.weight", (words, units)),
            "token_type_embed.0.weight": ("embeddings.token_type_embeddings.weight", (2, units)),
            "encoder.position_weight": ("embeddings.position_embeddings.weight", (length, units)),
        }

        def dense(ours: str, theirs: str | None, outputs: int = units, inputs: int = units) -> None:
            layout[f"{ours}weight"] = theirs and f"{theirs}.weight", (outputs, inputs)
            layout[f"{ours}bias"] = theirs and f"{theirs}.bias", (outputs,)

        def layer_norm(ours: str, theirs: str) -> None:
            layout[f"{ours}.gamma"] = f"{theirs}.LayerNorm.weight", (units,)
            layout[f"{ours}.beta"] = f"{theirs}.LayerNorm.bias", (units,)

        layer_norm("encoder.layer_norm", "embeddings")
        for index in range(layers):  # a model deeper than the checkpoint repeats its layers
            cell, layer = f"encoder.transformer_cells.{index}", f"encoder.layer.{index % self.depth}"
            for part in ("query", "key", "value"):
                dense(f"{cell}.attention_cell.{part}_", f"{layer}.attention.self.{part}")
            dense(f"{cell}.proj.", f"{layer}.attention.output.dense")
            layer_norm(f"{cell}.layer_norm", f"{layer}.attention.output")
            dense(f"{cell}.ffn.ffn_1.", f"{layer}.intermediate.dense", outputs=self.hidden_size)
            dense(f"{cell}.ffn.ffn_2.", f"{layer}.output.dense", inputs=self.hidden_size)
            layer_norm(f"{cell}.ffn.layer_norm", f"{layer}.output")
        dense("pooler.", "pooler.dense")
        if pretraining:
            dense("classifier.", "cls.seq_relationship", outputs=2)
            dense("decoder.0.", "cls.predictions.transform.dense")
            layer_norm("decoder.2", "cls.predictions.transform")
            layout["decoder.3.bias"] = "cls.predictions.bias", (words,)
        else:
            dense("head.", None, outputs=2)
        return layout


def _usual_name(stored: str) -> str:
    return stored.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
