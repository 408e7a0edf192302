"""Time `repro-kit explain`, and rewrite its timings in docs/explain.md: python -m tools.benchmark_explain

The cache that it runs from holds the stacks, and no run.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from repro_kit.io import paths
from tools.doc_tables import hardware, table, write_section
from tools.score_explanations import counted, known_cases

MEDIAN_SECONDS, BERT_SECONDS = 20, 60
KIT = [sys.executable, "-P", "-m", "repro_kit"]


class Timed(NamedTuple):
    case: str
    operators: str
    wrong: str
    workaround: str
    seconds: float
    cpu_seconds: float


def timed_case(name: str, home: Path, *words: object) -> Timed:
    command = [*KIT, "explain", "--json", "--device", "cpu", *map(str, words)]
    started, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"REPRO_KIT_HOME": str(home)}
    )
    seconds = round(time.perf_counter() - started, 1), round(sum(os.times()[2:4]) - used, 1)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stdout}{done.stderr}")
    found = json.loads(done.stdout)
    workaround = f"`{found['workaround']}`" if found["workaround"] else "none found"
    row = Timed(name, counted(found["operators"]), found["wrong"] or "null", workaround, *seconds)
    print(*row, sep=" | ", flush=True)
    return row


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for shared in ("stacks", "downloads"):
            (paths.home() / shared).mkdir(parents=True, exist_ok=True)
            (home / shared).symlink_to(paths.home() / shared)
        bert = timed_case(
            "GluonNLP 0.9.1's BERT", home, "bert-pretrain", "--mxnet", "1.6.0", "--gluonnlp", "0.9.1"
        )
        rows = [
            timed_case(case.name, home, case.script, "--mxnet", case.bad, "--against", f"mxnet={case.good}")
            for case in known_cases()
        ]
    targets = [
        ("the median case", statistics.median(row.seconds for row in rows), MEDIAN_SECONDS),
        (bert.case, bert.seconds, BERT_SECONDS),
    ]
    text = [
        table(["case", "operators", "wrong", "workaround", "seconds", "CPU seconds"], [*rows, bert]),
        table(
            ["what", "measured", "target: under", "result"],
            [
                [what, f"{took:.1f} s", f"{most} s", "met" if took < most else "missed"]
                for what, took, most in targets
            ],
        ),
        f"{hardware()} The load average over the last five minutes of it was {os.getloadavg()[1]:.1f}.",
    ]
    write_section("explain.md", "timings", "\n\n".join(text))
    print(*text[1:], sep="\n\n")


if __name__ == "__main__":
    main()
