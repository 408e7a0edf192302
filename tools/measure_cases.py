"""Run every case of the gallery on every build in the catalog, and list each build in its case.json.

    python -m tools.measure_cases [CASE ...] [--builds BUILD ...]

A build that is listed already keeps its place, because the accuracy table scores the kit against those
lists. Where the kit now says otherwise, that is printed, and the exit code is 1. A case of speed or
memory is run only where it is named, since its result depends on the machine.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

import repro_kit as kit
from repro_kit.gallery.cases import cases_of_values
from repro_kit.stacks import catalog

LIST_OF = {
    "matches": "good",
    "drifts": "drifts",
    "diverges": "bad",
    "crashes": "bad",
    "cannot-tell": "cannot_run",
}


def measure(case: kit.Case, only: list[str] | None) -> bool:
    """Whether every build that was listed is still where it was."""
    file = Path(case.script).with_name("case.json")
    stored = json.loads(file.read_bytes())
    listed = {build: key for key in LIST_OF.values() for build in stored[key]}
    builds = [release.name for release in catalog.all_releases("mxnet")]
    agrees = True
    for build in only or builds:
        result = kit.run(
            case.script, mxnet=build, device="cpu", judge=case.judge, against={"mxnet": stored["reference"]}
        )
        is_as_listed = listed.setdefault(build, LIST_OF[result.verdict]) == LIST_OF[result.verdict]
        agrees &= is_as_listed
        mark = "" if is_as_listed else f"LISTED AS {listed[build]}, but "
        print(f"{case.name} {build}: {mark}{result.verdict}. {result.finding}", flush=True)
    stored |= {key: [build for build in builds if listed.get(build) == key] for key in LIST_OF.values()}
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in stored.items())
    file.write_text(f"{{\n{lines}\n}}\n")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    builds = [release.name for release in catalog.all_releases("mxnet")]
    parser.add_argument("--builds", nargs="+", choices=builds, metavar="BUILD", help="only these")
    cases, arguments = kit.cases(), parser.parse_args()
    wanted = arguments.cases or list(cases_of_values())
    if unknown := set(wanted) - set(cases):
        parser.error(f"there is no case {min(unknown)}")
    outcomes = [measure(cases[name], arguments.builds) for name in wanted]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
