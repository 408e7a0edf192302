"""What minimize found, in plain sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from repro_kit.core.spec import change_words
from repro_kit.core.text import count_of, listed
from repro_kit.investigate.minimize.result import Minimized


@dataclass(frozen=True)
class Checks:
    """What came of the runs that test the smallest case."""

    fresh_verdict: str
    unsure: Sequence[str] = ()  # settings that stayed, though the run did not pass without them
    cure: Mapping[str, Any] | None = None  # the slightest change that makes it pass
    has_second_fault: bool = False  # the run as given still fails with that change


def summary_sentences(found: Minimized, finding: str, checks: Checks) -> list[str]:
    """`finding` is that of the smallest case."""
    if found.needed:
        sentences = [f"The failure needs {listed(change_words(found.needed))}."]
    else:
        sentences = ["The failure needs no setting: the plainest run shows it."]
    sizes = [
        count_of(count, noun) for count, noun in ((found.steps, "step"), (found.layers, "layer")) if count
    ]
    with_sizes = f" with {listed(sizes)}" if sizes else ""
    sentences += [f"It still {found.verdict}{with_sizes}.", finding]
    if found.confirmed:
        sentences.append("A fresh run confirmed it.")
    else:
        sentences.append(
            f"A fresh run did not fail in the same way ({checks.fresh_verdict}), so the failure comes and goes "
            "and these settings may be wrong."
        )
    if checks.unsure:
        sentences.append(
            f"Without {listed(checks.unsure)} the run failed in another way or could not be judged."
        )
    if checks.cure:
        cure = change_phrase(checks.cure)
        sentences.append(f"It passes {cure}.")
        if checks.has_second_fault:
            sentences.append(f"The run as given still fails {cure}, which suggests a second fault.")
    return sentences


def change_phrase(changes: Mapping[str, Any]) -> str:
    """Such as `without hybridize, with steps=2`."""
    dropped = [name for name, value in changes.items() if value is None or value is False]
    if changes.get("devices") == 1:
        dropped.append("devices")
    changed = change_words({name: value for name, value in changes.items() if name not in dropped})
    phrases = []
    if dropped:
        phrases.append(f"without {listed(dropped)}")
    if changed:
        phrases.append(f"with {listed(changed)}")
    return ", ".join(phrases)
