"""Reports of real runs, replayed by the command."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest
from support import ROOT, kit, kit_json

from repro_kit.cli.main import main
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.experiment.comparison import run_experiment
from repro_kit.io import paths
from repro_kit.report import replay
from repro_kit.report.reading import read_report
from repro_kit.report.unpacking import unpack
from tests.report.made_up import KEPT, exported

TOKEN = "hf_" + "aB3" * 11
SCRIPT = """\
import os
import mxnet as mx
import numpy as np
from helpers import scaled

API_KEY = "{token}"  # ask jsmith42
open(os.path.expanduser("~/.netrc")).read() if os.path.exists(os.path.expanduser("~/.netrc")) else None
x = mx.nd.array(scaled(np.loadtxt("{project}/data/x.csv")))
w, update = mx.nd.ones(4), mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.1))
for step in range(1, 6):
    if step == 3 and os.environ.get("BREAK"):
        raise RuntimeError("lost " + os.getcwd() + " on " + os.environ["BREAK"])
    print("step %d loss=%.7f" % (step, ((w - x) ** 2).asnumpy().sum()))
    update(0, w - x, w)
"""


@pytest.mark.full
def test_a_deleted_dataset_replays_from_an_empty_cache_to_the_same_curves(tmp_path):
    shutil.copy(ROOT / "data" / "samples" / "text.txt", "my corpus.txt")
    settings = ("--dataset", "my corpus.txt", "--mxnet", "1.0.0.post4", "--steps", 3, "--no-hybridize")
    code, reported = kit_json(
        "report", "ptb-lm", *settings, "--against", "seed=0", "--include", "all", "--out", "r.ipynb"
    )
    assert (code, reported["included"]) == (0, ["my corpus.txt"])
    Path("my corpus.txt").unlink()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "stacks").symlink_to(paths.home() / "stacks")

    code, replayed = kit_json("replay", "r.ipynb", env={"REPRO_KIT_HOME": str(tmp_path / "cache")})

    assert (code, replayed["verdict"], replayed["reproduces"]) == (0, "matches", True)
    assert replayed["curves"] == reported["curves"] == replayed["reported"]["curves"]
    assert len(replayed["curves"]["loss"]) == 3


def test_the_kept_version_1_report_reproduces_with_no_outputs_and_no_metadata():
    notebook = nbformat.read(KEPT, 4)
    notebook.metadata = {}
    for cell in notebook.cells:
        cell.metadata = {}
        if cell.cell_type == "code":
            cell.outputs, cell.source = [], "open('executed', 'w')"
    nbformat.write(notebook, "stripped.ipynb")

    replayed = replay("stripped.ipynb")

    assert replayed.summary.startswith("It reproduces here: the run diverges from step 1, as reported")
    assert (replayed.reproduces, replayed.result.exit_code()) == (True, 1)
    assert {row["run"].partition(":")[0] for row in replayed.chart()["datasets"]["runs"]} == {
        "reporter",
        "replay",
    }
    assert not Path("executed").exists()


def test_a_replay_on_the_fixed_release_does_not_reproduce_and_says_what_differs(capsys):
    assert main(["replay", str(KEPT), "--gluonnlp", "0.10.0"]) == 0
    said = capsys.readouterr().out
    assert "It does not reproduce here with gluonnlp=0.10.0: the run matches its baseline" in said
    assert "GluonNLP: 0.9.2 -> 0.10.0" in said
    assert Path("repro-out/replay.png").exists()


@pytest.fixture(scope="module")
def crash(tmp_path_factory):
    """The report of a script that crashed in its author's home folder, which is then deleted."""
    home, out = tmp_path_factory.mktemp("homes") / "jsmith42", tmp_path_factory.mktemp("out") / "crash.ipynb"
    project = home / "project"
    (project / "data").mkdir(parents=True)
    (home / ".netrc").write_text("machine example.org password swordfish")
    (project / "data" / "x.csv").write_text("1\n2\n3\n4\n")
    (project / "helpers.py").write_text("def scaled(x):\n    return x / 8\n")
    (project / "train.py").write_text(SCRIPT.format(token=TOKEN, project=project))
    env = {"HOME": str(home), "USER": "jsmith42", "HOSTNAME": "gpubox7", "REPRO_KIT_HOME": str(paths.home())}
    shared = ("train.py", "--mxnet", "1.0.0.post4")
    made = kit("baseline", *shared, "--out", home / "good.json", cwd=project, env=env)
    assert made.returncode == 0, made.stderr
    failing = ("--baseline", home / "good.json", "--env", "BREAK=gpubox7", "--env", f"HF_TOKEN={TOKEN}")
    done = kit("report", *shared, *failing, "--include", "all", "--out", out, cwd=project, env=env)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(home)
    return out


def test_a_crash_report_shows_the_error_and_gives_nothing_private_away(crash):
    written = "".join(path.read_text(errors="replace") for path in crash.parent.iterdir())
    for private in ("jsmith42", "gpubox7", TOKEN, "swordfish", str(paths.home()), str(ROOT), "/homes"):
        assert private not in written
    issue = crash.with_suffix(".md").read_text()
    assert "RuntimeError: lost . on host" in issue
    assert "`~/.netrc:` it is outside the script's project" in issue
    assert list(read_report(crash).files) == ["train.py", "helpers.py", "data/x.csv"]


def test_a_script_is_shown_and_refused_without_trust(crash):
    done = kit("replay", crash)
    assert done.returncode == 128
    for shown in (
        "run the script train.py",
        "set the variable BREAK=host",
        "| from helpers import",
        "--trust",
    ):
        assert shown in done.stderr


def test_a_trusted_script_replays_with_its_module_data_and_saved_baseline(crash):
    code, replayed = kit_json("replay", crash, "--trust")
    assert (code, replayed["verdict"], replayed["first_step"], replayed["reproduces"]) == (
        1,
        "crashes",
        3,
        True,
    )
    assert replayed["curves"] == replayed["reported"]["curves"]
    assert replayed["differences"] == {}
    assert list(Path().iterdir()) == []


def test_unpacking_gives_a_folder_in_which_the_printed_command_works(crash, capsys, monkeypatch):
    assert main(["replay", str(crash), "--unpack", "here"]) == 0
    command = capsys.readouterr().out.splitlines()[-1].split()
    assert main(["replay", str(crash), "--unpack", "here"]) == 128
    monkeypatch.chdir("here")
    main([*command[1:], "--json"])
    assert json.loads(capsys.readouterr().out)["verdict"] == "crashes"


def test_a_baseline_given_as_an_object_travels_too(crash, monkeypatch):
    contents = read_report(crash)
    unpack(contents, Path("here"))
    monkeypatch.chdir("here")
    result = run_experiment(
        Spec("train.py", mxnet="1.0.0.post4"), Listener(), None, contents.result.good_side
    )
    assert result.verdict == "matches"
    assert "--baseline repro-kit-baseline.json" in exported(result, include="all").result.command


def test_a_run_that_could_not_start_is_reported_and_replayed(capsys):
    assert (
        main(["report", "bert-pretrain", "--mxnet", "1.0.0.post4", "--bisect", "--out", "new/r.ipynb"]) == 0
    )
    assert "The report has no bisect" in capsys.readouterr().err
    assert Path("new/r.png").read_bytes().startswith(b"\x89PNG")
    replayed = replay("new/r.ipynb")
    assert (replayed.result.exit_code(), replayed.reproduces, replayed.chart()) == (125, None, None)


@pytest.mark.full
def test_a_report_with_every_search_is_small():
    stack = ("--mxnet", "1.6.0", "--gluonnlp", "0.9.2")
    code, made = kit_json(
        "report", "bert-pretrain", *stack, "--bisect", "--minimize", "--locate", "--out", "r.ipynb"
    )
    assert (code, [found["kind"] for found in made["findings"]]) == (0, ["bisect", "minimize", "locate"])
    assert Path("r.ipynb").stat().st_size < 500_000
    assert "0.9.0.post0" in json.dumps(read_report("r.ipynb").findings[0])
