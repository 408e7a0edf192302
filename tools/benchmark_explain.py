"""Time `repro-kit explain`, and rewrite its timings in docs/explain.md.

    python -m tools.benchmark_explain [NAME ...]

With names, it prints only those rows and writes nothing. The cache that it runs from holds the stacks, and no run.
A bare run is the script on the bad release, in that release's Python with nothing of the kit around it.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from repro_kit import Listener
from repro_kit.io import paths
from repro_kit.runs.plan import stack_plan
from tools.doc_tables import hardware, table, write_section
from tools.score_causes import scripts_with_known_causes
from tools.score_explanations import counted, known_cases

MEDIAN_BARE_RUNS, BERT_SECONDS = 7, 60
BERT = "gluonnlp_bert"
KIT = [sys.executable, "-P", "-m", "repro_kit"]
_BARE_RUNS = 3


class Script(NamedTuple):
    path: Path
    bad: str
    good: str | None


class Timed(NamedTuple):
    case: str
    cause: str
    workaround: str
    seconds: float
    cpu_seconds: float
    bare_seconds: float | None = None

    @property
    def bare_runs(self) -> float | None:
        return self.seconds / self.bare_seconds if self.bare_seconds else None

    def row(self) -> list[str]:
        bare = (
            [f"{self.bare_seconds:.2f}", f"{self.bare_runs:.1f}"] if self.bare_seconds else ["no script", ""]
        )
        return [
            self.case,
            self.cause,
            self.workaround,
            f"{self.seconds:.1f}",
            f"{self.cpu_seconds:.1f}",
            *bare,
        ]


def scripts() -> dict[str, Script]:
    found = {case.name: Script(case.script, case.bad, case.good) for case in known_cases()}
    for case in scripts_with_known_causes():
        found[case.name] = Script(Path(case.workload), case.bad["mxnet"], case.good.get("mxnet"))
    return found


def bare_seconds(script: Script, folder: Path) -> float:
    """The median of a few. A script that shows its fault by failing is timed as far as it gets."""
    stack, seconds = stack_plan({"mxnet": script.bad}).stack(Listener()), []
    for _ in range(_BARE_RUNS):
        started = time.perf_counter()
        subprocess.run([stack.python, script.path], env=stack.environment(), cwd=folder, capture_output=True)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def timed_case(name: str, home: Path, words: Sequence[object], bare: float | None = None) -> Timed:
    command = [*KIT, "explain", "--json", "--device", "cpu", *map(str, words)]
    started, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"REPRO_KIT_HOME": str(home)}
    )
    seconds = time.perf_counter() - started, sum(os.times()[2:4]) - used
    if done.returncode:
        sys.exit(f"{command} failed: {done.stdout}{done.stderr}")
    found = json.loads(done.stdout)
    cause = f"`{found['functions'][0]}`" if found["functions"] else counted(found["operators"])
    timed = Timed(name, cause, f"`{found['workaround']}`" if found["workaround"] else "none", *seconds, bare)
    print(*timed.row(), sep=" | ", flush=True)
    return timed


@contextlib.contextmanager
def cache_without_runs() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for shared in ("stacks", "downloads"):
            (paths.home() / shared).mkdir(parents=True, exist_ok=True)
            Path(folder, shared).symlink_to(paths.home() / shared)
        yield Path(folder)


def timed_cases(names: Sequence[str], known: Mapping[str, Script]) -> list[Timed]:
    with cache_without_runs() as home, tempfile.TemporaryDirectory() as for_bare_runs:
        rows = []
        for name in names:
            if script := known.get(name):
                against = ["--against", f"mxnet={script.good}"] if script.good else []
                words = [script.path, "--mxnet", script.bad, *against]
                rows.append(timed_case(name, home, words, bare_seconds(script, Path(for_bare_runs))))
            else:
                rows.append(
                    timed_case(name, home, ["bert-pretrain", "--mxnet", "1.6.0", "--gluonnlp", "0.9.1"])
                )
    return rows


def write_timings(rows: Sequence[Timed]) -> None:
    header = ["case", "cause", "workaround", "seconds", "CPU seconds", "a bare run's seconds", "in bare runs"]
    costs = {row.case: row.bare_runs for row in rows if row.bare_runs}
    first = [costs[case.name] for case in known_cases()]
    targets = [
        (
            f"the median of the first {len(first)} scripts",
            statistics.median(first),
            MEDIAN_BARE_RUNS,
            "bare runs",
        ),
        (f"the median of all {len(costs)}", statistics.median(costs.values()), MEDIAN_BARE_RUNS, "bare runs"),
        ("GluonNLP 0.9.1's BERT", next(row.seconds for row in rows if row.case == BERT), BERT_SECONDS, "s"),
    ]
    text = [
        table(header, [row.row() for row in rows]),
        table(
            ["what", "measured", "target: under", "result"],
            [
                [what, f"{took:.1f} {unit}", f"{most} {unit}", "met" if took < most else "missed"]
                for what, took, most, unit in targets
            ],
        ),
        f"{hardware()} The load average over the last five minutes of it was {os.getloadavg()[1]:.1f}.",
    ]
    write_section("explain.md", "timings", "\n\n".join(text))
    print(*text[1:], sep="\n\n")


def main(names: list[str]) -> None:
    known = scripts()
    every_name = [*known, BERT]
    if unknown := [name for name in names if name not in every_name]:
        sys.exit(f"There is no case {unknown[0]}. The cases are {', '.join(every_name)}.")
    rows = timed_cases(names or every_name, known)
    if not names:
        write_timings(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
