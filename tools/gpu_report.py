"""Train each workload on this machine's card, and write one file to send back: ./check --gpu"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from repro_kit.cli.terminal import TerminalListener
from repro_kit.compare.noise import widest_gaps
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.experiment.comparison import run_experiment
from repro_kit.io.storage import as_json, readable_json, write_atomically
from repro_kit.stacks.machine import describe_machine

FILE = Path("repro-out", "gpu-report.json")
HEALTHY = [
    *map(Spec, WORKLOADS),
    *(Spec(name, dropout=0.1) for name in ("bert-pretrain", "ptb-lm")),
    *(Spec(name, dtype="float16") for name in ("bert-pretrain", "ptb-lm")),
]


def measured(spec: Spec) -> dict[str, Any]:
    spec = spec.changed({"device": "gpu"})
    try:
        with TerminalListener() as listener:
            result = run_experiment(spec, listener)
    except KitError as error:
        return {"command": spec.command(), "verdict": "error", "reason": str(error)}
    found, run, good = result.to_dict(), result.recording, result.good_side
    gaps = widest_gaps(good.curves, [run.curves]) if run and good else {}
    wanted = ("command", "verdict", "reason", "stack", "readback", "seconds", "details", "curves", "baseline")
    return {name: found[name] for name in wanted} | {"largest_gaps": {n: max(gap) for n, gap in gaps.items()}}


def write(file: Path, specs: Iterable[Spec]) -> bool:
    """Whether every run passed. The file is written after each, so that an interrupt leaves what there is."""
    runs: list[dict[str, Any]] = []
    for spec in specs:
        runs.append(measured(spec))
        print(f"{runs[-1]['command']}\n  {runs[-1]['verdict']}: {runs[-1]['reason']}", flush=True)
        content = {"kind": "gpu report", "format": 1, "machine": describe_machine(), "runs": runs}
        write_atomically(file, readable_json(as_json(content)).replace(str(Path.home()), "~"))
    return all(run["verdict"] in ("matches", "drifts") for run in runs)


if __name__ == "__main__":
    has_passed = write(FILE, HEALTHY)
    print(f"\nPlease attach {FILE} to an issue, whatever it says.")
    sys.exit(not has_passed)
