"""What a printed name stands for."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from repro_kit.logs.model import Split

Kind = Literal["loss", "perplexity", "score", "other"]
NameRole = Literal["epoch", "step", "batch", "checkpoint", "rank", "metric", "ignored"]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LOSS = _set(
    "loss losses cost nll ce xent xe entropy crossentropy mse rmse mae mape msle smoothl smooth huber hinge"
    " kl kld kldiv bce ctc elbo objective err error errors wer cer bpc bpw likelihood loglikelihood"
)
_PERPLEXITY = _set("perplexity ppl perp")
_SCORE = _set(
    "acc accuracy accuracies bleu chrf rouge rougel meteor map ap auc auroc iou miou pixacc dice precision"
    " prec recall em mcc pearsonr pearson spearman psnr ssim ndcg mrr score top match"
)
_TRAIN = _set("train training trn tr")
_EVAL = _set("val valid validation validate validating dev eval evaluation evaluating test testing")
_IGNORED = _set(
    "lr learning speed throughput time times walltime timestamp date elapsed eta latency duration runtime sec"
    " secs second seconds ms minutes wps wc ups wpb bsz fps tps samples sample examples tokens words mem"
    " memory gpu cpu size scale scaler momentum wd decay dropout seed best delta patience smoothing version"
    " epsilon eps clip threshold port pid code errno line count num number progress remaining took"
    " warmup interval lambda coef factor util utilization data highest lowest"
)
_PHASES = _set(
    "forward backward fwd bwd update io load loading read infer inference predict sync copy save preprocess"
)
_COUNTERS: dict[str, NameRole] = {
    **dict.fromkeys(_set("epoch epochs ep"), "epoch"),
    **dict.fromkeys(_set("step steps iter iters iteration iterations it itr update updates"), "step"),
    **dict.fromkeys(_set("batch batches minibatch nbatch"), "batch"),
    **dict.fromkeys(_set("checkpoint"), "checkpoint"),
    **dict.fromkeys(_set("rank node worker"), "rank"),
}
_COUNTER_TRIM = _set("global num n no id idx index number current cur local trainer") | _TRAIN
_SUMMARY = " (summary)"
_SYNONYMS = {
    **dict.fromkeys(_EVAL | _TRAIN, ""),
    **{"test": "test", "testing": "test", "acc": "accuracy", "ppl": "perplexity"},
}
_WORD = re.compile(r"mAP|m?IoU|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_]+")
_F_SCORE = re.compile(r"(?<![a-z])[fr][12](?![0-9])|f-?measure")
_L_LOSS = re.compile(r"(?<![a-z])l[12](?![0-9])|l[12]$")


@lru_cache(maxsize=4096)
def name_parts(name: str) -> tuple[str, ...]:
    """`Train-RPNLogLoss_2` -> train, rpn, log, loss, 2."""
    return tuple(word.lower() for word in _WORD.findall(name))


def _is_loss_word(word: str) -> bool:
    return word.startswith("loss") or word.endswith("loss")


@lru_cache(maxsize=4096)
def metric_kind(name: str) -> Kind:
    """Lower is better for a loss or a perplexity, higher for a score; for the rest nobody knows."""
    parts, lower = name_parts(name), name.lower()
    if "norm" in parts:
        return "other"
    if _PERPLEXITY.intersection(parts):
        return "perplexity"
    if _LOSS.intersection(parts) or any(map(_is_loss_word, parts)) or _L_LOSS.search(lower):
        return "loss"
    if _SCORE.intersection(parts) or _F_SCORE.search(lower) or lower.endswith(("acc", "accuracy")):
        return "score"
    return "other"


@lru_cache(maxsize=4096)
def split_of(name: str) -> Split | None:
    parts = name_parts(name)
    if _EVAL.intersection(parts):
        return "eval"
    return "train" if _TRAIN.intersection(parts) else None


def split_of_metric(name: str) -> Split | None:
    """A metric named just `train` may be the class of that name, in a list of per-class scores."""
    return None if name.lower() == "train" else split_of(name)


def is_test(name: str) -> bool:
    return not {"test", "testing"}.isdisjoint(name_parts(name))


@lru_cache(maxsize=4096)
def role_of(name: str) -> NameRole:
    """Whether a name is a counter, a metric, or something never judged, such as a speed or a rate."""
    if name in ("E", "B"):  # Sockeye 2
        return "epoch" if name == "E" else "batch"
    parts = name_parts(name)
    core = [part for part in parts if part not in _COUNTER_TRIM]
    if len(core) == 1 and core[0] in _COUNTERS:
        return _COUNTERS[core[0]]
    if not parts or parts[-1] in ("weight", "weights") or name.lower().endswith(("/s", "/it")):
        return "ignored"
    if parts in (("training", "cost"), ("eval", "cost")):
        return "ignored"  # GluonCV and GluonNLP print seconds under this name
    if parts == ("x", "norm"):
        return "ignored"  # InsightFace prints the length of its embeddings beside each score
    unwanted = _IGNORED.intersection(parts)
    if parts[-1] == "loss":  # `size_loss` is a loss, `loss_scale` is not
        unwanted &= {"best"}
    elif metric_kind(name) != "other":
        unwanted -= {"sample", "samples", "tokens", "words", "gpu", "cpu", "data"}
    return "ignored" if unwanted else "metric"


def timings_among(names: Iterable[str]) -> set[str]:
    """A `cost` is a loss, but `forward_cost` is a time, and so is a `total_cost` printed with it."""
    costs = {name for name in names if "cost" in name_parts(name) and len(name_parts(name)) > 1}
    phases = {name for name in costs if _PHASES.intersection(name_parts(name))}
    if not phases:
        return set()
    return phases | {name for name in costs if "total" in name_parts(name)}


def summary_name(metric: str) -> str:
    """Of the curve of a metric's totals, where its batch values have its own name."""
    return metric + _SUMMARY


def metric_of(curve_name: str) -> str:
    """The reverse of `summary_name`. Saved baselines mark such a curve by its name alone."""
    return curve_name.removesuffix(_SUMMARY)


def pairing_key(name: str) -> tuple[str, ...]:
    """Equal for spellings of one metric: `Train-accuracy` and `acc`, `val_loss` and `valid Loss`."""
    return tuple(filter(None, (_SYNONYMS.get(part, part) for part in name_parts(name))))
