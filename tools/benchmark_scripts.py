"""Time a script's runs, and rewrite their tables in docs/speed.md: python -m tools.benchmark_scripts [TABLE]"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from repro_kit import Listener, Spec
from repro_kit.programs.script.protection import WAY_VARIABLE
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train
from tools.benchmark import KIT, met, timed
from tools.doc_tables import hardware, table, write_section

ROUNDS = 3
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


def peak_memory(folder: Path, steps: int) -> int:
    (script := folder / "train.py").write_text(SCRIPT)
    spec = Spec(str(script), mxnet=GOOD, device="cpu", directory=str(folder), args=("1000", str(steps)))
    return train(make_plan(spec), Listener()).memory_mb


def time_comparisons() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for size, args in SIZES.items():
            rounds = [one_round(Path(tempfile.mkdtemp(dir=scratch)), args) for _ in range(ROUNDS)]
            took = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
            rows.append([size, "the bare script", f"{took['bare']:.2f} s", "", ""])
            for what, name, limit in (
                ("one recorded run", "recorded", 1.2),
                ("a comparison that matches", "healthy", 2),
                ("a comparison that diverges", "diverging", 4),
            ):
                ratio = took[name] / took["bare"]
                rows.append(
                    ["", what, f"{took[name]:.2f} s, {ratio:.2f} ×", f"{limit:g} ×", met(ratio < limit)]
                )
        short, long = (peak_memory(Path(scratch), steps) for steps in (40, 400))
    memory = f"With 3 million weights, the worker's peak memory is {short} MB over 40 steps and {long} MB over 400."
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
