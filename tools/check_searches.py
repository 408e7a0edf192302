"""Check bisect and locate against the real regressions in data/cases.

    python -m tools.check_searches [CASE ...]

For each good stretch of releases next to a bad one, plain and MKL builds apart, a bisect between their far
ends must name the change, and locate must give the phase in case.json.
"""

from __future__ import annotations

import argparse
import itertools
import json
import sys
from dataclasses import dataclass

from repro_kit.core.errors import KitError
from repro_kit.gallery.cases import cases_of_values
from repro_kit.investigate.bisect.search import bisect
from repro_kit.investigate.locate.search import locate
from repro_kit.io import paths
from repro_kit.stacks import catalog


@dataclass(frozen=True)
class Change:
    case: str
    phase: str
    good: tuple[str, ...]  # each stretch from the change outwards
    bad: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.case} good={self.good[-1]} bad={self.bad[-1]}"


def changes() -> list[Change]:
    found = []
    for name in cases_of_values():
        file = paths.data_dir() / "cases" / name / "case.json"
        case = json.loads(file.read_bytes())
        is_good = dict.fromkeys(case["good"] + case["drifts"], True) | dict.fromkeys(case["bad"], False)
        for mkl in (False, True):
            measured = [r.name for r in catalog.ladder("mxnet", mkl=mkl) if r.name in is_good]
            stretches = [tuple(names) for _, names in itertools.groupby(measured, is_good.get)]
            for older, newer in itertools.pairwise(stretches):
                good, bad = (older[::-1], newer) if is_good[older[0]] else (newer, older[::-1])
                found.append(Change(name, case["phase"], good, bad))
    return found


def check(change: Change) -> tuple[bool, str]:
    script = str(paths.data_dir() / "cases" / change.case / "train.py")
    good, bad = (f"mxnet={stretch[-1]}" for stretch in (change.good, change.bad))
    try:
        found = bisect(script, good=good, bad=bad, device="cpu")
        place = locate(script, mxnet=change.bad[-1], against=good, device="cpu")
    except KitError as error:
        return False, str(error)
    is_named = (found.last_good, found.first_bad) == (change.good[0], change.bad[0])
    text = f"good {found.last_good}, bad {found.first_bad}; {place.phase} of step {place.step}, {place.name}"
    if is_named and place.phase == change.phase:
        return True, text
    return False, f"{text}\n{found}\n{place}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    wanted = parser.parse_args().cases
    if unknown := set(wanted) - {change.case for change in changes()}:
        parser.error(f"there is no case {min(unknown)}")
    outcomes = []
    for change in changes():
        if not wanted or change.case in wanted:
            is_right, text = check(change)
            outcomes.append(is_right)
            print(f"{'ok   ' if is_right else 'WRONG'} {change}: {text}", flush=True)
    print(f"{sum(outcomes)} of {len(outcomes)} changes were named and placed.")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
