"""Time the kit beside a bare script, and rewrite the tables in docs/speed.md: python -m tools.benchmark"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

import repro_kit
from repro_kit.programs.builtin.prepared import prepare
from repro_kit.runs.plan import make_plan
from tools.doc_tables import hardware, table, write_section
from tools.lab_driver import Lab, browser_on, lab_server

ROUNDS = 5
CHOOSING_SECONDS = 4
KIT = [sys.executable, "-P", "-m", "repro_kit"]
RUN = [*KIT, "run", "bert-pretrain", "--device", "cpu"]
SPEC = repro_kit.Spec("bert-pretrain", device="cpu")


def timed(command: list[str], env: Mapping[str, str] | None = None, status: int = 0) -> float:
    started = time.perf_counter()
    if subprocess.run(command, env=env, capture_output=True, check=False).returncode != status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started


def bare_script() -> tuple[list[str], dict[str, str]]:
    plan, listener = make_plan(SPEC), repro_kit.Listener()
    stack, inputs = plan.stack(listener), prepare(plan.spec, listener).arrays.parent
    command = [str(stack.python), str(Path(__file__).with_name("bare_script.py")), str(inputs)]
    lines = subprocess.run(
        command, env=stack.environment(), capture_output=True, text=True, check=True
    ).stdout
    curves = repro_kit.run(SPEC).curves
    pairs = zip(lines.splitlines(), curves["loss"] + curves["eval_loss"], strict=True)
    if any(abs(float(line.split()[0]) - loss) > 1e-4 for line, loss in pairs):
        sys.exit("The bare script does not do the same work as the kit.")
    return command, stack.environment()


def click_to_verdict(lab: Lab) -> float:
    lab.sees("Done.")
    time.sleep(CHOOSING_SECONDS)
    badges = "[...document.querySelectorAll('.repro-live .repro-badge')]"
    answered = f"before => {badges}.filter(badge => badge.textContent === 'matches').length > before"
    before = lab.page.locator(".repro-live .repro-badge", has_text="matches").count()
    started = time.perf_counter()
    lab.button("Run").click()
    lab.page.wait_for_function(answered, arg=before, polling=20)
    seconds = time.perf_counter() - started
    lab.sees("Done.")
    time.sleep(CHOOSING_SECONDS)  # so that the next spare worker does not slow what is timed next
    return seconds


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def peak_of_command(command: list[str]) -> float:
    peak = 0.0
    host = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while host.poll() is None:
        with suppress(OSError, IndexError):
            peak = peak_megabytes(host)
        time.sleep(0.02)
    return peak


def warm_table(folder: Path) -> str:
    bare = bare_script()
    long_run = [*RUN, "--json", "--steps", "200"]
    timed(long_run)  # makes its baseline
    with lab_server(folder) as url, browser_on(url) as lab:
        lab.open("bert-pretrain.ipynb")
        lab.command("notebook:run-all-cells")
        jobs: dict[str, Callable[[], float]] = {
            "click": lambda: click_to_verdict(lab),
            "bare": lambda: timed(*bare),
            "json": lambda: timed([*RUN, "--json"]),
            "long": lambda: timed(long_run),
            "help": lambda: timed([*KIT, "--help"]),
        }
        rounds = [{name: job() for name, job in jobs.items()} for _ in range(ROUNDS)]
        children = psutil.Process().children(recursive=True)
        kernel = max(peak_megabytes(child) for child in children if "ipykernel_launcher" in child.cmdline())
    took = {name: statistics.median(each[name] for each in rounds) for name in jobs}
    command = peak_of_command([*RUN, "--steps", "200", "--chart", str(folder / "chart.png")])

    def row(what: str, name: str, over: str, limit: float) -> list[str]:
        ratio, other = took[name] / took[over], {"bare": "the bare script", "json": "20 steps"}[over]
        return [what, f"{took[name]:.2f} s, {ratio:.2f} × {other}", f"{limit:g} ×", met(ratio < limit)]

    rows = [
        ["the bare script", f"{took['bare']:.2f} s", "", ""],
        row("from the click on Run to the verdict's text", "click", "bare", 1),
        row("`repro-kit run --json`", "json", "bare", 1.3),
        row("the same with 200 steps", "long", "json", 10),
        ["`repro-kit --help`", f"{took['help']:.2f} s", "0.3 s", met(took["help"] < 0.3)],
        [
            "peak memory of the command, with 200 steps and a chart",
            f"{command:.0f} MB",
            "400 MB",
            met(command < 400),
        ],
        [
            f"peak memory of the notebook's kernel, after {ROUNDS + 1} runs",
            f"{kernel:.0f} MB",
            "400 MB",
            met(kernel < 400),
        ],
    ]
    return table(["what", "measured", "target: under", "result"], rows)


def met(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


class PhaseClock(repro_kit.Listener):
    """Each stretch of time goes to the phase that was last announced."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)
        self._phase, self._since = "prepare", time.perf_counter()

    def progress(self, phase: str, text: str = "", done: float = 0, total: float = 0) -> None:
        now = time.perf_counter()
        self.seconds[self._phase] += now - self._since
        self._phase, self._since = phase, now


def cold_table() -> str:
    jobs: dict[str, Callable[[PhaseClock], object]] = {
        "first `run bert-pretrain`": lambda clock: repro_kit.run(SPEC, listener=clock),
        "`bisect bert-pretrain` over GluonNLP 0.7.1 to 0.9.2": lambda clock: repro_kit.bisect(
            SPEC, mxnet="1.6.0", good="gluonnlp=0.7.1", bad="gluonnlp=0.9.2", listener=clock
        ),
        "`bisect ptb-lm --optimizer nag` over MXNet 1.0.0 to 1.9.1": lambda clock: repro_kit.bisect(
            "ptb-lm",
            optimizer="nag",
            device="cpu",
            bad="mxnet=1.0.0.post4",
            good="mxnet=1.9.1",
            listener=clock,
        ),
    }
    rows = []
    for name, job in jobs.items():
        with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, REPRO_KIT_HOME=home):
            job(clock := PhaseClock())
            clock.progress("over")
        split, total = (
            [clock.seconds[phase] for phase in ("download", "install", "train")],
            sum(clock.seconds.values()),
        )
        rows.append([name, *(f"{seconds:.1f} s" for seconds in (*split, total - sum(split), total))])
    return table(["from an empty cache", "download", "install", "training", "the rest", "in all"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = "\n\n".join([warm_table(Path(folder)), cold_table(), hardware()])
    print(text)
    write_section("speed.md", "timings", text)


if __name__ == "__main__":
    main()
