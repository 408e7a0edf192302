"""Counts the symptoms that `repro-kit logs` finds in logs of runs that are known to be healthy.

python -m tools.score_log_symptoms FILE ...
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from repro_kit.io.encoding import decode
from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.logs import read_text

_PIECE_LINES = (30, 120)
_PIECE_STARTS = (0, 0.3, 0.6)


def _pastes(text: str) -> Iterator[tuple[str, str]]:
    """A report seldom holds a whole log, so pieces of it are tried too."""
    yield "whole runs", text
    lines = text.split("\n")
    for length in _PIECE_LINES:
        for share in _PIECE_STARTS:
            start = int(share * len(lines))
            if start + length < len(lines):
                yield "pieces", "\n".join(lines[start : start + length])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    counts: dict[str, Counter[str]] = {"whole runs": Counter(), "pieces": Counter()}
    for file in parser.parse_args().files:
        for part, text in _pastes(decode(file.read_bytes())):
            for run in read_text(text, file.name):
                alone = compare_runs([run])
                counts[part].update(["read", *(symptom.kind for symptom in alone.symptoms)])
                if alone.symptoms:
                    print(f"{part}: {alone.reason}")
    for part, count in counts.items():
        print(
            f"{count['read']} {part}: {count['nonfinite']} NaN, {count['jump']} jumps, {count['stall']} stalls"
        )


if __name__ == "__main__":
    main()
