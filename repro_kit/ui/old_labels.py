"""A saved run's settings as today's form words them, so that the run still counts as that form's own."""

from collections.abc import Mapping

from repro_kit.core.advice import label_of
from repro_kit.core.releases import short_name
from repro_kit.ui.baseline_form import in_words
from repro_kit.ui.fields import Choices

_BASELINE_MENU = "compare with"
_RELEASE_MENUS = ("MXNet", "GluonNLP", "good MXNet", "good end", "bad end", "each MXNet", "each GluonNLP")


def with_todays_labels(settings: Mapping[str, str], choices: Choices) -> dict[str, str]:
    today = dict(settings)
    for label in today.keys() & _RELEASE_MENUS:
        today[label] = ", ".join(map(short_name, today[label].split(", ")))
    if today.pop(_BASELINE_MENU, None) is None:  # a replay names only its baseline's MXNet
        return {label.replace("good MXNet", label_of("against")): text for label, text in today.items()}
    changed = choices.get("changed", ())
    for name in changed:
        today.pop(f"good {label_of(name)}", None)
        today.pop(f"good {label_of(name)} path", None)
    words = in_words(choices, changed)
    return today | ({label_of("against"): words} if words else {})
