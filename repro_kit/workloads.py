"""The built-in workloads, declared as plain data. The flags, menus, examples, tools and tests follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Showcase:
    """An experiment worth one click."""

    title: str
    settings: Mapping[str, Any]
    story: str = ""
    against: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    title: str
    recipe: str  # the module of programs/builtin/recipes that makes its batches and weights
    builtin: str  # its file in data/samples
    datasets: tuple[str, ...]
    defaults: Mapping[str, Any]  # it has `layers`, `weights` and `buckets` only where they are here
    rates: Mapping[str, float]  # gentle enough for each optimizer that 20 steps do not turn chaotic
    also_stored: tuple[str, ...] = ()  # the datasets, besides its default, that have a stored baseline
    examples: tuple[Showcase, ...] = ()
    uses_gluon: bool = True
    uses_gluonnlp: bool = False
    has_perplexity: bool = True
    eval_prefix: str = "eval_"


_TEXTS = ("builtin", "sample", "ptb", "rte", "multi30k")
_BERT = dict(dataset="builtin", weights="pretrained", buckets=4, layers=2, clip=1.0)
_BERT_RATES = dict(sgd=3e-3, nag=3e-3, adam=1e-4, bertadam=5e-5, adagrad=3e-4, rmsprop=1e-4, lamb=1e-3)
_LSTM_RATES = dict(sgd=0.5, nag=0.5, adam=0.01, bertadam=0.002, adagrad=0.05, rmsprop=0.002, lamb=0.05)
_ATTENTION_BUG = Showcase(
    "GluonNLP 0.9.1 computes the wrong attention",
    dict(mxnet="1.6.0", gluonnlp="0.9.1"),
    "GluonNLP 0.9 joins the query, key and value biases in the wrong order: "
    "https://github.com/dmlc/gluon-nlp/pull/1296",
)
_NAG_BUG = Showcase(
    "NAG runs as SGD on MXNet 1.0",
    dict(mxnet="1.0.0.post4", optimizer="nag"),
    "From 0.12 to 1.1 NAG ran as plain momentum. https://github.com/apache/mxnet/issues/9697",
)

WORKLOADS = {
    "bert-pretrain": Workload(
        "BERT-Tiny pre-training",
        recipe="bert_pretrain",
        builtin="text.txt",
        datasets=_TEXTS,
        defaults=dict(_BERT, optimizer="adam", batch_size=8),
        rates=_BERT_RATES,
        also_stored=("sample",),
        examples=(
            _ATTENTION_BUG,
            Showcase("The release before it, 0.8.3, is healthy", dict(mxnet="1.6.0", gluonnlp="0.8.3")),
            Showcase("The fix, in 0.10.0", dict(mxnet="1.6.0", gluonnlp="0.10.0")),
            Showcase("Dropout hides that bug", dict(mxnet="1.6.0", gluonnlp="0.9.1", dropout=0.1)),
            Showcase(
                "The set-up of the 2019 cached-op report",
                dict(mxnet="1.5.0", gluonnlp="0.6.0", optimizer="bertadam")
                | dict(accumulate=4, devices=2, kvstore="device"),
                "Its nightly builds are gone. Build the commit, and pick “my own build…” from the MXNet menu.",
                {"static_alloc": False},
            ),
        ),
        uses_gluonnlp=True,
        has_perplexity=False,
    ),
    "ptb-lm": Workload(
        "LSTM word model",
        recipe="ptb_lm",
        builtin="text.txt",
        datasets=_TEXTS,
        defaults=dict(dataset="ptb", optimizer="adam", batch_size=16, layers=2, clip=0.25),
        rates=_LSTM_RATES,
        also_stored=("builtin",),
        examples=(
            _NAG_BUG,
            Showcase(
                "A cached op forgets to accumulate on MXNet 1.0", dict(mxnet="1.0.0.post4", accumulate=2)
            ),
            Showcase(
                "Safe accumulation on and off, on two devices",
                dict(mxnet="1.5.0", devices=2, env={"MXNET_SAFE_ACCUMULATION": "1"}),
                "The experiment of https://github.com/apache/mxnet/issues/14722",
                {"env.MXNET_SAFE_ACCUMULATION": "0"},
            ),
            Showcase(
                "Adam miscounts its steps on two devices",
                dict(mxnet="1.4.1", devices=2, update_on_kvstore=False),
            ),
        ),
    ),
    "bert-rte": Workload(
        "BERT-Tiny fine-tuning on RTE",
        recipe="bert_rte",
        builtin="entailment.tsv",
        datasets=("builtin", "rte"),
        defaults=dict(_BERT, optimizer="bertadam", batch_size=16),
        rates=_BERT_RATES,
        also_stored=("rte",),
        examples=(_ATTENTION_BUG, Showcase("GLUE's RTE data", dict(dataset="rte"))),
        uses_gluonnlp=True,
        has_perplexity=False,
        eval_prefix="dev_",
    ),
    "nmt": Workload(
        "Translation on BucketingModule",
        recipe="nmt",
        builtin="translations.tsv",
        datasets=("builtin", "multi30k"),
        defaults=dict(dataset="builtin", optimizer="adam", batch_size=16, buckets=4, layers=1, clip=0.1),
        rates=_LSTM_RATES,
        also_stored=("multi30k",),
        examples=(
            _NAG_BUG,
            Showcase("The oldest release", dict(mxnet="0.9.5.post2")),
            Showcase("Multi30k's data", dict(dataset="multi30k")),
        ),
        uses_gluon=False,
    ),
}
