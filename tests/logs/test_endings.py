"""Logs that end in a failure. The messages are model-written, in the form that MXNet, Python and shells print."""

import json

import pytest

from repro_kit.charts.logs import logs_chart
from repro_kit.cli.main import main
from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.log_comparison.findings import LogEnding
from repro_kit.log_comparison.verdicts import main_series
from repro_kit.logs import read_text, require_runs

FRAMES = (
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    loss = 0.5 * net(x)\n'
)
ERROR = f"{FRAMES}ValueError: loss is nan at step 4\n"
CRASHES = {
    ERROR: "ValueError: loss is nan at step 4",
    f"{FRAMES}KeyError: 3": "KeyError: 3",
    f"{FRAMES}AssertionError": "AssertionError",
    f"{FRAMES}StopIteration": "StopIteration",
    "[1]    412 abort      python train.py": "abort",
    FRAMES: "",
    f"{FRAMES}mxnet.base.MXNetError: Traceback (most recent call last):\n"
    '  File "../src/a.cc", line 7\nMXNetError: Check failed: a == b': "MXNetError: Check failed: a == b",
    "MXNetError      Traceback (most recent call last)\n<ipython-input-3> in <module>\n"
    "----> 2 loss = 0.25 * y\n\nMXNetError: shapes differ": "MXNetError: shapes differ",
    "mxnet.base.MXNetError: [10:00:00] src/a.cc:12: CUDA: an illegal memory access": "illegal memory access",
    "\nSegmentation fault: 11\n\nStack trace:\n  [bt] (0) libmxnet.so(+0x2f) [0x7f]": "Segmentation fault: 11",
    "run.sh: line 3:  412 Segmentation fault      (core dumped) python train.py": "Segmentation fault",
    "terminate called after throwing an instance of 'dmlc::Error'\n  what():  bad shape\nAborted": "bad shape",
    "Aborted (core dumped)": "Aborted",
    "Abort trap: 6": "Abort trap",
    "Bus error (core dumped)": "Bus error",
    "Illegal instruction": "Illegal instruction",
    "Fatal Error: Floating point exception": "Floating point exception",
    "*** Error in `python': double free or corruption (out): 0x00007f ***": "double free",
    "Process finished with exit code 139 (interrupted by signal 11: SIGSEGV)": "exit code 139",
    "Segmentation fault: 11\nKilled": "Segmentation fault",
}
STOPS = {
    "Killed": "outside",
    "run.sh: line 3:  412 Killed                  python train.py": "outside",
    "[1]+  Killed                  nohup python train.py": "outside",
    "Terminated": "outside",
    f"^C{FRAMES}KeyboardInterrupt": "outside",
    f"{FRAMES}KeyboardInterrupt\nSegmentation fault: 11": "outside",
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2020-01-01T10:00:00 DUE TO TIME LIMIT ***": "outside",
    "Process finished with exit code 137 (interrupted by signal 9: SIGKILL)": "outside",
    f"{FRAMES}OSError: [Errno 28] No space left on device": "outside",
    f"{FRAMES}MemoryError": "memory",
    f"{FRAMES}mxnet.base.MXNetError: [10:00:00] a.h:1: cudaMalloc failed: out of memory": "memory",
    "terminate called after throwing an instance of 'std::bad_alloc'\nAborted": "memory",
    "terminate called after throwing an instance of 'dmlc::Error'\n  what(): CUDA: out of memory": "memory",
}
HARMLESS = [
    "UserWarning: a large batch may run out of memory",
    "WARNING:root:ImportError: No module named cv2",
    f"Exception ignored in: <function NDArray.__del__>\n{FRAMES}TypeError: 'NoneType' is not callable",
    "Installed a handler for SIGSEGV",
    "Killed 3 dead units",
    "MeanError: 0.25",
]


def steps(last, first=1, scale=1):
    return "".join(f"step {n} loss={scale * 2 / n:.4f}\n" for n in range(first, last + 1))


def compare(*texts):
    return compare_runs(
        [run for name, text in zip("abc", texts, strict=False) for run in require_runs(text, name)]
    )


def outcome(*texts):
    comparison = compare(*texts)
    return comparison.verdict, comparison.first_step, comparison.worse


@pytest.mark.parametrize(("ending", "quoted"), CRASHES.items())
def test_an_early_end_in_an_error_crashes(ending, quoted):
    comparison = compare(steps(20), steps(3) + ending)
    assert (comparison.verdict, comparison.first_step, comparison.worse) == ("crashes", 4, "b")
    message = comparison.runs[1].failure.message
    assert quoted in message and bool(message) == bool(quoted)
    assert [series.y for series in comparison.runs[1].series] == [(2, 1, 0.6667)]


@pytest.mark.parametrize(
    "copied",
    [
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", "#015#012"),
        lambda text: "".join(f"[1,0]<stderr>:{line}" for line in text.splitlines(True)),
        lambda text: "".join(f"2020-01-01 10:00:00 {line}" for line in text.splitlines(True)),
        lambda text: "".join(f"    {line}" for line in text.splitlines(True)),
        lambda text: "".join(json.dumps({"log": line}) + "\n" for line in text.splitlines(True)),
    ],
)
def test_a_crash_survives_copying(copied):
    comparison = compare(steps(20), copied(steps(3) + ERROR))
    assert (comparison.verdict, comparison.first_step) == ("crashes", 4)
    assert "ValueError: loss is nan" in comparison.runs[1].failure.message
    assert [series.y for series in comparison.runs[1].series] == [(2, 1, 0.6667)]
    assert outcome(steps(20), copied(steps(3) + ERROR + steps(20, 4)))[0] == "matches"


@pytest.mark.parametrize(("ending", "cause"), STOPS.items())
def test_lack_of_memory_and_a_stop_from_outside_blame_no_release(ending, cause):
    for comparison in (compare(steps(20), steps(3) + ending), compare(steps(3) + ending)):
        assert (comparison.verdict, comparison.worse) == ("cannot-tell", None)
        assert comparison.runs[-1].failure.cause == cause
        assert comparison.findings[0].ending is LogEnding.NOT_A_CRASH


@pytest.mark.parametrize("ending", HARMLESS)
def test_a_mention_is_no_failure(ending):
    assert read_text(steps(3) + ending)[0].failure is None


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        ([steps(3) + ERROR], ("crashes", None, "a")),
        ([steps(3) + ERROR, steps(20)], ("crashes", 4, "a")),
        ([steps(3) + ERROR + steps(20)], ("crashes", 4, "a (run 1)")),
        ([steps(20), steps(20), steps(3) + ERROR], ("crashes", 4, "c")),
        ([steps(20), ERROR], ("crashes", 1, "b")),
        ([steps(20) + "Killed", steps(3) + ERROR], ("crashes", 4, "b")),
        ([steps(3) + "val acc=0.9", steps(3) + ERROR], ("crashes", None, "b")),
        ([steps(300), steps(200) + ERROR], ("crashes", 201, "b")),
        ([f"Namespace(a=1, b=2)\n{steps(5)}Namespace(a=1, b=3)\n{ERROR}"], ("crashes", 1, "a (run 2)")),
        # Training went on, or was over.
        ([steps(300), steps(200) + ERROR + steps(250, 201)], ("matches", None, None)),
        ([ERROR + steps(20)], (None, None, None)),
        ([steps(20), steps(20) + ERROR], ("matches", None, None)),
        ([steps(20) + "Training finished.\nSegmentation fault"], (None, None, None)),
        ([steps(20), steps(9) + "Done\nSegmentation fault"], ("matches", None, None)),
        ([steps(9) + "Finished training epoch 1\nSegmentation fault"], ("crashes", None, "a")),
        # Nothing shows that the other run would have done better.
        ([steps(3) + ERROR, steps(3) + ERROR], ("cannot-tell", None, None)),
        ([steps(9) + ERROR, steps(3) + ERROR], ("cannot-tell", None, None)),
        ([ERROR, ERROR], ("cannot-tell", None, None)),
        ([steps(3), steps(9) + ERROR], ("cannot-tell", None, None)),
        # What the curves have shown stands.
        ([steps(20), steps(9, scale=9) + "Killed"], ("diverges", 1, "b")),
        (["step 1 loss=nan\nKilled"], ("diverges", 1, "a")),
    ],
)
def test_the_rule(texts, wanted):
    assert outcome(*texts) == wanted


def test_a_value_in_a_long_error_message_is_no_sign_of_life():
    ending = f"{FRAMES}MXNetError: Shape inconsistent,\n got mse = 5, step 1"
    (run,) = compare(steps(3) + ending).runs
    assert run.failure.cause == "crash"
    assert main_series(run).x == (1, 2, 3)


@pytest.mark.parametrize(
    ("texts", "ending"),
    [
        ([steps(9), steps(9)], None),
        ([steps(9), steps(3) + ERROR], LogEnding.CRASH),
        ([steps(9), steps(3) + "Done\n" + ERROR], LogEnding.AFTER_FINISH),
        ([steps(20), steps(9, scale=9) + "Killed"], LogEnding.AFTER_DIVERGING),
        ([steps(9), steps(9) + ERROR], LogEnding.WHERE_BOTH_END),
        ([steps(9) + ERROR, steps(3) + ERROR], LogEnding.BOTH_FAIL),
        ([steps(3), steps(9) + ERROR], LogEnding.OTHER_ENDS_SOONER),
    ],
)
def test_how_a_failure_bears_on_the_verdict(texts, ending):
    assert compare(*texts).findings[0].ending is ending


def test_the_finding_keeps_what_came_before_a_crash():
    (finding,) = compare(steps(9), f"{steps(2)}step 3 loss=nan\n{ERROR}").findings
    assert (finding.verdict, finding.evidence.first.run.name, finding.evidence.first.x) == ("crashes", "b", 3)


def test_a_run_with_no_metrics_is_described_and_left_out_of_the_chart():
    comparison = compare(steps(5), ERROR)
    assert "Run 2: b\n  no metrics" in comparison.describe()
    assert {row["run"] for row in logs_chart(comparison)["datasets"]["panel0"]} == {"a"}
    assert logs_chart(compare(ERROR)) is None


def test_the_command_exits_1_and_gives_the_failure(tmp_path, capsys):
    (tmp_path / "good.log").write_text(steps(9))
    (tmp_path / "bad.log").write_text(steps(3) + "Bus error")
    assert main(["logs", str(tmp_path / "good.log"), str(tmp_path / "bad.log"), "--json"]) == 1
    failures = [run["failure"] for run in json.loads(capsys.readouterr().out)["runs"]]
    assert failures == [None, {"cause": "crash", "message": "Bus error", "after_finish": False}]
