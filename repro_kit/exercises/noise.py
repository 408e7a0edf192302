"""Lesson 1: the student's rule for telling a bug from rounding, tried on real runs beside the kit's verdicts."""

from __future__ import annotations

from collections.abc import Callable

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.exercises.feedback import NotYet, yes_or_no
from repro_kit.experiment.comparison import run_experiment
from repro_kit.gallery.cases import cases


def check(listener: Listener, is_a_bug: Callable[[list[float], list[float]], bool]) -> str:
    runs = _runs()
    for name, (spec, against) in runs.items():
        result = run_experiment(spec, listener, against, cached_run=True)
        if result.verdict not in ("matches", "diverges"):
            raise KitError(f"Your rule cannot be tried on {name}. {result.finding}")
        losses, baseline = result.curves["loss"], result.baseline["loss"]
        has_a_bug = result.verdict == "diverges"
        if _says_bug(is_a_bug, losses, baseline) != has_a_bug:
            raise NotYet(
                f"Your rule misses a real bug: it passes {name}."
                if has_a_bug
                else f"Your rule raises a false alarm on {name}, which differs only by rounding."
            )
        if _says_bug(is_a_bug, baseline, losses) != has_a_bug:
            raise NotYet(
                f"Your rule changes its mind about {name} when the two curves swap places. "
                "A bug can lower a loss as well as raise it."
            )
    return f"Your rule agrees with the kit on all {len(runs)} real runs, healthy and faulty."


def _runs() -> dict[str, tuple[Spec, dict[str, str]]]:
    """Each with what its baseline changes. The last is right for six steps, and never half a percent off."""
    bert = Spec("bert-pretrain", device="cpu", mxnet="1.6.0")
    subtle = Spec(cases()["static_alloc_validation"].script, mxnet="1.5.0")
    return {
        "the LSTM on MXNet 1.5.0": (Spec("ptb-lm", device="cpu", mxnet="1.5.0"), {}),
        "BERT on GluonNLP 0.9.1": (bert.changed({"gluonnlp": "0.9.1"}), {}),
        "BERT on GluonNLP 0.8.3": (bert.changed({"gluonnlp": "0.8.3"}), {}),
        "a small network on MXNet 1.5.0": (subtle, {"mxnet": "1.6.0"}),
    }


def _says_bug(rule: Callable[..., object], losses: list[float], baseline: list[float]) -> bool:
    return yes_or_no(rule, list(losses), list(baseline))
