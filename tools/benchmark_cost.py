"""Try `--judge speed` with one core kept busy, and rewrite its figures in docs/cost.md.

    python -m tools.benchmark_cost            # the benchmark
    python -m tools.benchmark_cost --store    # measure data/measurements.json again, for the tests and lesson 7

A comparison is the whole `run --json` command, with the releases installed and no run cached.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import repro_kit as kit
from repro_kit.core.spec import Spec
from repro_kit.experiment.cost import MOST_ROUNDS
from repro_kit.gallery.measurements import FORMAT, measurements_file
from repro_kit.record.recording import Variation
from repro_kit.record.trace import Trace
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train
from repro_kit.stacks.machine import describe_machine
from tools.benchmark_explain import KIT, Script, bare_seconds, cache_without_runs
from tools.doc_tables import hardware, table, write_section

SLOWDOWN, LEAK = "norm_slow", "grows_with_shapes"
SELF_COMPARISONS, SLOW_COMPARISONS, CAUGHT, MOST_BARE_RUNS = 30, 10, 9, 12


@contextlib.contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def compared(case: kit.Case, release: str) -> tuple[str, float]:
    """The verdict, and the seconds that it took."""
    words = [case.script, "--mxnet", release, "--against", f"mxnet={case.shown_good}", "--judge", "speed"]
    with cache_without_runs() as home:
        started = time.perf_counter()
        done = subprocess.run(
            [*KIT, "run", *words, "--json", "--device", "cpu"],
            capture_output=True,
            text=True,
            env=os.environ | {"REPRO_KIT_HOME": str(home)},
        )
        seconds = time.perf_counter() - started
    found = json.loads(done.stdout)
    print(f"{seconds:.1f} s, {found['verdict']}: {found['reason'].partition(' This covers')[0]}", flush=True)
    return found["verdict"], seconds


def benchmark() -> None:
    case = kit.cases()[SLOWDOWN]
    with busy_cores(1), tempfile.TemporaryDirectory() as folder:
        bare = bare_seconds(Script(Path(case.script), case.shown_bad, None), Path(folder))
        alike = Counter(compared(case, case.shown_good)[0] for _ in range(SELF_COMPARISONS))
        slow = [compared(case, case.shown_bad) for _ in range(SLOW_COMPARISONS)]
    caught = sum(verdict == "diverges" for verdict, _ in slow)
    costs = [seconds / bare for _, seconds in slow]
    rows = [
        (
            f"{SELF_COMPARISONS} comparisons of a release with itself",
            ", ".join(f"{count} `{verdict}`" for verdict, count in alike.most_common()),
            "no alarm",
            alike.keys() <= {"matches", "cannot-tell"},
        ),
        (f"the real slowdown, {SLOW_COMPARISONS} times", f"caught {caught} times", CAUGHT, caught >= CAUGHT),
        (
            f"one of those, in bare runs of {bare:.2f} s",
            f"{statistics.median(costs):.1f} at the median, {max(costs):.1f} at most",
            f"under {MOST_BARE_RUNS}",
            max(costs) < MOST_BARE_RUNS,
        ),
    ]
    header = ["what", "measured", "target", "result"]
    figures = table(header, [(*row, "met" if is_met else "**missed**") for *row, is_met in rows])
    write_section("cost.md", "figures", f"{figures}\n\n{hardware()}")
    print(figures)


def rounds_of(case: kit.Case, release: str, busy: int) -> dict[str, object]:
    """As many rounds as any comparison takes. A lap is its step, its seconds, its memory and its peak."""
    sides: dict[str, list[object]] = {"run": [], "baseline": []}
    with busy_cores(busy):
        for _ in range(MOST_ROUNDS if case.judge == "speed" else 2):
            for side, build in (("baseline", case.shown_good), ("run", release)):
                plan = make_plan(Spec(case.script, mxnet=build, device="cpu", judge=case.judge))
                laps = train(plan, kit.Listener(), Variation.measuring(Trace(), None)).laps
                kept = [lap for lap in laps if not lap.is_the_end]
                sides[side].append(
                    [
                        [lap.step, round(lap.seconds, 5), round(lap.memory_mb, 2), round(lap.peak_mb, 2)]
                        for lap in kept
                    ]
                )
    facts = {"case": case.name, "release": release, "against": case.shown_good, "busy": busy}
    return facts | {"has_the_fault": release in case.bad} | sides


def store() -> None:
    slowdown, leak = (kit.cases()[name] for name in (SLOWDOWN, LEAK))
    crowded = 2 * (os.cpu_count() or 1)
    pairs = [
        *(
            rounds_of(slowdown, release, busy)
            for busy in (0, crowded)
            for release in (slowdown.shown_good, slowdown.shown_bad)
        ),
        *(rounds_of(leak, release, 0) for release in ("1.5.0", leak.shown_bad)),
    ]
    stored = {"format": FORMAT, "cpu": describe_machine()["cpu"], "pairs": pairs}
    measurements_file().write_text(json.dumps(stored, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--store", action="store_true")
    (store if parser.parse_args().store else benchmark)()
