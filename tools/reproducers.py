"""The scripts in tests/reproducers, which have the shapes that reporters write, and their right verdicts."""

import argparse
import json
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from repro_kit.cli.arguments import add_comparison, add_workload, against_from, spec_from
from repro_kit.core.spec import Spec

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "reproducers"
NAMES = sorted(case.parent.name for case in FOLDER.glob("*/case.json"))


@dataclass(frozen=True)
class Comparing:
    spec: Spec
    against: dict[str, Any]
    right: list[str]  # the verdicts

    @property
    def is_a_bug(self) -> bool:
        return set(self.right) <= {"diverges", "crashes"}


def comparisons(name: str, scratch: Path) -> Iterator[Comparing]:
    """Each must be run before the next is asked for, since a case may change its folder in between."""
    folder = shutil.copytree(FOLDER / name, scratch / name)
    parser = argparse.ArgumentParser()
    add_workload(parser)
    add_comparison(parser)
    parser.set_defaults(passed_on=[], device="cpu", directory=str(folder))
    for step in json.loads((folder / "case.json").read_bytes())["steps"]:
        if "shell" in step:
            subprocess.run(shlex.split(step["shell"]), cwd=folder, check=True)
            continue
        arguments = parser.parse_args(shlex.split(step["run"]))
        spec = spec_from(arguments)
        spec = spec if spec.module else replace(spec, workload=str(folder / spec.workload))
        yield Comparing(spec, against_from(arguments), step["want"])
