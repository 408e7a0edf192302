"""Time a script's runs, and rewrite their tables in docs/speed.md: python -m tools.benchmark_scripts [TABLE]"""

import argparse
import functools
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from repro_kit import Listener, Spec
from repro_kit.experiment.lockstep import train_in_lockstep
from repro_kit.programs.script.protection import WAY_VARIABLE
from repro_kit.record.recording import Variation
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.runs.train import train
from tools import reproducers
from tools.benchmark import KIT, met, timed
from tools.doc_tables import hardware, table, write_section

ROUNDS = 5
GOOD, HEALTHY, FAULTY = "1.5.0", "1.4.1", "1.0.0.post4"  # the last one runs NAG as plain momentum
# Dense layers on small batches do the least work for each weight, so recording costs them most.
SCRIPT = """
import sys
import mxnet as mx
import numpy as np
width, steps = int(sys.argv[1]), int(sys.argv[2])
rng = np.random.RandomState(0)
x, y = mx.nd.array(rng.randn(64, width)), mx.nd.array(rng.randn(64, width))
net = mx.gluon.nn.Sequential()
net.add(*[mx.gluon.nn.Dense(width, activation="tanh") for _ in range(3)])
net.initialize(mx.init.Xavier())
trainer = mx.gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.1, "momentum": 0.9})
for step in range(steps):
    with mx.autograd.record():
        loss = mx.nd.mean(mx.nd.square(net(x) - y))
    loss.backward()
    trainer.step(1)
    print("step %d loss=%.7f" % (step, loss.asscalar()))
"""
SIZES = {"800 weights, 20 steps": ("16", "20"), "3 million weights, 100 steps": ("1000", "100")}
TARGETS = {
    "recorded": ("one recorded run", 1.2),
    "healthy": ("a comparison that matches", 2),
    "diverging": ("a comparison that diverges", 4),
    "chaotic": ("a chaotic comparison, from the same weights", 7),
}
CHAOTIC, CHAOTIC_SIDES = reproducers.FOLDER / "chaotic_resnet" / "script.py", ("1.9.1", "1.6.0")
PROJECT_FILES, DATASET_MB, FILE_ROUNDS = 20_000, 500, 5
READS_AND_SAVES = """
import os
import mxnet as mx
import numpy as np
os.chdir(os.path.dirname(__file__))
with open("data.rec", "rb") as data:
    mx.nd.save("model.params", [mx.nd.array(np.frombuffer(data.read(1000), np.uint8))])
"""


def one_round(folder: Path, args: tuple[str, str]) -> dict[str, float]:
    """In a new folder, so that nothing comes from the cache."""
    (script := folder / "train.py").write_text(SCRIPT)
    plan = make_plan(Spec(str(script), mxnet=GOOD, device="cpu", directory=str(folder), args=args))
    stack = plan.stack(Listener())
    compare = [*KIT, "run", str(script), "--json", "--device", "cpu", "--directory", str(folder)]

    def comparison(mxnet: str, seed: str, status: int) -> float:
        return timed(
            [*compare, "--seed", seed, "--mxnet", mxnet, "--against", f"mxnet={GOOD}", "--", *args],
            None,
            status,
        )

    return {
        "bare": timed([str(stack.python), str(script), *args], stack.environment()),
        "recorded": train(plan, Listener()).seconds,
        "healthy": comparison(HEALTHY, "1", 0),
        "diverging": comparison(FAULTY, "2", 1),
    }


def chaotic_round(folder: Path) -> dict[str, float]:
    script, (judged, good) = str(shutil.copy(CHAOTIC, folder)), CHAOTIC_SIDES
    stack = make_plan(Spec(script, mxnet=good, device="cpu")).stack(Listener())
    sides = ["--mxnet", judged, "--against", f"mxnet={good}", "--device", "cpu", "--directory", str(folder)]
    return {
        "bare": timed([str(stack.python), script], stack.environment()),
        "chaotic": timed([*KIT, "run", script, "--json", *sides]),
    }


def peak_memory_in_lockstep(folder: Path, steps: int) -> int:
    """Of the largest of the four workers."""
    plan = large_plan(folder, steps)
    pair = train_in_lockstep(plan, plan, Variation(), {}, Listener())
    assert pair.baseline_run and pair.verdict.name == "matches", pair.verdict.differences
    return max(run.memory_mb for run in (pair.run, pair.baseline_run, *(each.run for each in pair.reruns)))


def large_plan(folder: Path, steps: int) -> Plan:
    (script := folder / "train.py").write_text(SCRIPT)
    spec = Spec(str(script), mxnet=GOOD, device="cpu", directory=str(folder), args=("1000", str(steps)))
    return make_plan(spec)


def rows_of(model: str, take_a_round: Callable[[Path], dict[str, float]], scratch: str) -> list[list[str]]:
    rounds = [take_a_round(Path(tempfile.mkdtemp(dir=scratch))) for _ in range(ROUNDS)]
    took = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    rows = [[model, "the bare script", f"{took['bare']:.2f} s", "", ""]]
    for name, (what, limit) in TARGETS.items():
        if name in took:
            ratio = took[name] / took["bare"]
            rows.append(["", what, f"{took[name]:.2f} s, {ratio:.2f} ×", f"{limit:g} ×", met(ratio < limit)])
    return rows


def time_comparisons() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for size, args in SIZES.items():
            rows += rows_of(size, functools.partial(one_round, args=args), scratch)
        rows += rows_of("a ResNet-20, 30 steps", chaotic_round, scratch)
        free = [train(large_plan(Path(scratch), steps), Listener()).memory_mb for steps in (20, 200)]
        linked = [peak_memory_in_lockstep(Path(scratch), steps) for steps in (20, 200)]
    memory = (
        f"With 3 million weights, the worker's peak memory is {free[0]} MB over 20 steps and {free[1]} MB over 200. "
        f"From the same weights, that of the largest worker is {linked[0]} MB and {linked[1]} MB."
    )
    text = "\n\n".join(
        [table(["model", "what", "measured", "target: under", "result"], rows), memory, hardware()]
    )
    print(text)
    write_section("speed.md", "scripts", text)


def large_project(folder: Path) -> Path:
    """Returns its script, which reads the start of the dataset and saves a checkpoint."""
    for number in range(PROJECT_FILES):
        file = folder / "images" / str(number // 100) / f"{number}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(2000))
    with (folder / "data.rec").open("wb") as dataset:
        for _ in range(DATASET_MB):
            dataset.write(os.urandom(10**6))
    (script := folder / "train.py").write_text(READS_AND_SAVES)
    os.sync()
    return script


def seconds_of_a_run(script: Path, way: str) -> float:
    """All of it: preparing its files, the run, and keeping what it wrote."""
    os.environ[WAY_VARIABLE] = way
    plan = make_plan(Spec(str(script), mxnet=GOOD, device="cpu", directory=str(script.parent)))
    started = time.perf_counter()
    run = train(plan, Listener())
    assert run.status == "finished" and run.outputs, run.ending
    return time.perf_counter() - started


def time_a_large_project() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        script = large_project(Path(scratch))
        stack = make_plan(Spec(str(script), mxnet=GOOD, device="cpu")).stack(Listener())
        bare = [str(stack.python), str(script)]
        timed(bare, stack.environment())  # so that no round pays for reading MXNet from the disk
        rounds = [
            {"bare": timed(bare, stack.environment())}
            | {way: seconds_of_a_run(script, way) for way in ("overlay", "copy")}
            for _ in range(FILE_ROUNDS)
        ]
    added = {way: [each[way] - each["bare"] for each in rounds] for way in ("overlay", "copy")}
    overlay, first, copy = (
        statistics.median(added["overlay"]),
        added["overlay"][0],
        statistics.median(added["copy"]),
    )
    rows = [
        ["the bare script", f"{statistics.median(each['bare'] for each in rounds):.2f} s", "", ""],
        ["a run under the overlay", f"{overlay:+.2f} s", "+1 s", met(overlay < 1)],
        ["the very first run, which also takes the dataset's checksum", f"{first:+.2f} s", "", ""],
        ["a run in a copy of the project", f"{copy:+.2f} s", "", ""],
    ]
    text = "\n\n".join([table(["what", "measured", "target: under", "result"], rows), hardware()])
    print(text)
    write_section("speed.md", "files", text)


def main() -> None:
    tables = {"comparisons": time_comparisons, "files": time_a_large_project}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="only this one")
    chosen = parser.parse_args().table
    for name in [chosen] if chosen else tables:
        tables[name]()


if __name__ == "__main__":
    main()
