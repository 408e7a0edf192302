"""Rewrite the built-in sentence pairs in data/samples from templates: python -m tools.make_samples"""

import itertools

from repro_kit.inputs.stream import Stream
from repro_kit.io import paths

WHO = {
    "a man": "ein mann",
    "a woman": "eine frau",
    "a small child": "ein kleines kind",
    "the old teacher": "der alte lehrer",
    "a young doctor": "eine junge ärztin",
    "our neighbor": "unser nachbar",
}
DOES = {
    ("reads", "a book"): ("liest", "ein buch"),
    ("eats", "a red apple"): ("isst", "einen roten apfel"),
    ("writes", "a long letter"): ("schreibt", "einen langen brief"),
    ("drinks", "water"): ("trinkt", "wasser"),
    ("repairs", "a bicycle"): ("repariert", "ein fahrrad"),
    ("sings", "a song"): ("singt", "ein lied"),
}
WHERE = {
    "": "",
    "in the park": "im park",
    "at the station": "am bahnhof",
    "in front of the white house": "vor dem weißen haus",
    "on a bench by the river": "auf einer bank am fluss",
}
WHEN = {"": "", "today": "heute", "every morning": "jeden morgen", "late in the evening": "spät am abend"}


def sentence(*parts: str) -> str:
    return " ".join(part for part in (*parts, ".") if part)


def main() -> None:
    stream = Stream(0, "samples")
    scenes = stream.shuffled(list(itertools.product(WHO, DOES, WHERE, WHEN)))[:240]
    translations, entailments = [], ["index\tsentence1\tsentence2\tlabel"]
    for index, (who, does, where, when) in enumerate(scenes):
        english = sentence(who, *does, where, when)
        verb, thing = DOES[does]
        translations.append(f"{english}\t{sentence(WHO[who], verb, WHEN[when], WHERE[where], thing)}")
        claimed = stream.choice([other for other in DOES if other != does]) if index % 2 else does
        label = "entailment" if claimed == does else "not_entailment"
        entailments.append(f"{index}\t{english}\t{sentence(who, *claimed)}\t{label}")
    for name, lines in (("translations.tsv", translations), ("entailment.tsv", entailments)):
        (paths.data_dir() / "samples" / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
