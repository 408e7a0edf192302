"""No output of any verb costs the user a file, and no chart costs a verdict."""

import json
import os
import resource
import stat
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from support import KIT, home_with, kit

import repro_kit
from repro_kit import KitError
from repro_kit.cli.main import main

LOG = "step 1 loss=2.5\nstep 2 loss=1.5\n"
QUICK = ["nmt", "--mxnet", "1.0.0.post4", "--device", "cpu"]
OUTPUTS = [
    (["sweep", *QUICK, "--over", "seed=0,1", "--csv"], "mine.tsv"),
    (["logs", "a.log", "--csv"], "mine.csv"),
    (["logs", "a.log", "--chart"], "mine.html"),
    (["run", *QUICK, "--chart"], "mine.png"),
    (["bisect", "nmt", "--bad", "mxnet=1.0.0", "--chart"], "mine.svg"),
    (["baseline", *QUICK, "--out"], "mine.json"),
    (["explain", *QUICK, "--out"], "mine.py"),
    (["report", *QUICK, "--out"], "mine.ipynb"),
]


@pytest.fixture(autouse=True)
def a_log():
    Path("a.log").write_text(LOG)


@pytest.mark.parametrize("through", [None, os.symlink, os.link])
@pytest.mark.parametrize(("words", "name"), OUTPUTS)
def test_a_file_that_the_kit_did_not_write_is_left_alone(words, name, through, capsys):
    Path("precious" if through else name).write_text("a year's work")
    if through:
        through("precious", name)
    assert main([*words, name]) == 128
    assert "left alone" in capsys.readouterr().err and Path(name).read_text() == "a year's work"


def test_an_earlier_output_is_replaced_unless_it_is_read(capsys):
    assert main(["logs", "a.log", "--json", "--csv", "out.csv"]) == 0
    Path("out.csv").chmod(0o600)
    assert main(["logs", "a.log", "a.log", "--json", "--csv", "out.csv"]) == 0
    written = Path("out.csv").read_text()
    assert written.count("\n") == 5 and stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600
    assert main(["sweep", "nmt", "--over", "dataset=builtin,out.csv", "--csv", "./out.csv"]) == 128
    assert "which this command reads" in capsys.readouterr().err and Path("out.csv").read_text() == written


def test_a_link_stays_a_link_and_a_pipe_stays_a_pipe():
    os.symlink("elsewhere.csv", "link.csv")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link.csv", "link.csv", "pipe", os.devnull):
        assert main(["logs", "a.log", "--json", "--csv", name]) == 0
    assert os.path.islink("link.csv") and Path("pipe").is_fifo() and Path(os.devnull).is_char_device()
    assert os.read(reader, 1000) == Path("elsewhere.csv").read_bytes() != b""


def test_a_chart_replaces_a_chart_and_no_other_picture(capsys):
    Image.new("RGBA", (9, 9)).save("mine.png")
    codes = [
        main(["logs", "a.log", "--chart", name])
        for name in ("mine.png", "new.png", "new.png", "a.svg", "a.svg")
    ]
    assert codes == [128, 0, 0, 0, 0] and "no chart" not in capsys.readouterr().err


def test_a_redirected_stdout_gets_both_the_table_and_the_verdict():
    with open("out.txt", "w") as out:
        subprocess.run([*KIT, "logs", "a.log", "--json", "--csv", "/dev/stdout"], stdout=out, check=True)
    lines = Path("out.txt").read_text().splitlines()
    assert lines[0].startswith("run,metric") and "verdict" in json.loads(lines[3])


def test_any_fault_in_a_chart_leaves_the_exit_code(monkeypatch, capsys):
    monkeypatch.setattr("repro_kit.charts.logs.logs_chart", lambda comparison: 1 / 0)
    Path("b.log").write_text(LOG.replace("1.5", "nan"))
    assert main(["logs", "a.log", "b.log"]) == 1 and "no chart" in capsys.readouterr().err


def test_under_a_limit_on_address_space_the_verdict_and_the_report_stand():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (16_000_000 * 1024,) * 2)

    run = kit("run", *QUICK, "--optimizer", "nag", preexec_fn=limit)
    assert run.returncode == 1 and "\ndiverges: " in run.stdout and "ulimit -v" in run.stderr
    assert kit("report", *QUICK, "--out", "bug.ipynb", preexec_fn=limit).returncode == 0
    assert repro_kit.replay("bug.ipynb").reproduces


def test_a_run_that_lacks_the_baselines_metric_is_skipped_by_git_bisect(capsys):
    Path("train.py").write_text(
        "import os, mxnet\nfor step in range(4):\n"
        "    print('step', step, 'accuracy=0.5' if 'OTHER' in os.environ else 'loss=%f' % (1 / (step + 1)))"
    )
    assert main(["baseline", "train.py", *QUICK[1:], "--out", "good.json"]) == 0
    assert main(["run", "train.py", *QUICK[1:], "--env", "OTHER=1", "--baseline", "good.json"]) == 125
    assert "no chart" not in capsys.readouterr().err


def test_stacks_python_names_the_variables_that_it_drops():
    code = "import os; print(os.environ.get('MXNET_ENGINE_TYPE'))"
    done = kit("stacks", "python", "1.0.0.post4", "--", "-c", code, env={"MXNET_ENGINE_TYPE": "NaiveEngine"})
    assert done.stdout == "None\n" and "MXNET_ENGINE_TYPE. Use --env" in done.stderr


def test_a_saved_baseline_holds_no_whole_path_and_still_notices_other_data(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    (data := tmp_path / "data.txt").write_text("1 2")
    (work / "train.py").write_text(
        "import sys, numpy, mxnet\nprint(__file__, sys.argv[1], 7)\n"
        "print(mxnet.nd.array(numpy.loadtxt(sys.argv[1])).asnumpy())"
    )
    settings = {"mxnet": "1.0.0.post4", "device": "cpu", "env": {"HF_TOKEN": "made-up"}}
    args = [str(data), "--password", "made-up"]
    elsewhere = home_with(tmp_path / "another machine", repro_kit.Spec("any", mxnet="1.0.0.post4"))
    repro_kit.save_baseline(work / "train.py", "good.json", args=args, **settings)
    saved = Path("good.json").read_text()
    assert not any(each in saved for each in (str(tmp_path), str(Path.home()), "made-up"))
    assert json.loads(saved)["spec"]["workload"] == "./train.py"
    assert repro_kit.run("train.py", baseline="good.json", **settings).verdict == "matches"
    monkeypatch.setenv("REPRO_KIT_HOME", elsewhere["REPRO_KIT_HOME"])
    assert repro_kit.run("train.py", baseline="good.json", args=args, **settings).verdict == "matches"
    with pytest.raises(KitError, match="arguments after -- again"):
        repro_kit.run("train.py", baseline="good.json", **settings)
    data.write_text("1 3")
    changed = repro_kit.run("train.py", baseline="good.json", args=args, **settings)
    assert changed.verdict == "cannot-tell" and "data.txt" in changed.finding
