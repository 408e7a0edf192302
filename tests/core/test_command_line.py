import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from support import CASES, KIT, ROOT, kit, kit_json

import repro_kit
from repro_kit.cli.main import VERBS, main
from repro_kit.core.spec import as_spec, read_changes
from repro_kit.gallery.cases import cases_of_values, stretches
from repro_kit.runs.plan import make_plan
from repro_kit.stacks import catalog

SCRIPT = str(CASES / "kldiv_sum" / "train.py")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run ptb-lm --mxnet 1.5.7", "not a release that the kit knows. Choose from 0.9.5.post2"),
        ("run bert-pretrain --gluonnlp 0.5.0", "Choose from 0.6.0"),
        ("run ptb-lm --static-shape --no-static-alloc", "static_shape needs static_alloc"),
        ("run ptb-lm --steps 1000000000", "from 1 to 2000"),
        ("run ptb-lm --steps 0", "from 1 to 2000"),
        ("run ptb-lm --dataset empty.txt", "empty.txt is empty"),
        ("run ptb-lm --dataset nowhere.txt", "does not exist"),
        ("run ptb-lm --mxnet ./nowhere.whl", "does not exist"),
        ("run ptb-lm --mxnet ./", "not an MXNet source tree"),
        ("run ptb-lm --against mxnet", "SETTING=VALUE"),
        ("run ptb-lm --baseline empty.txt", "Cannot read the baseline"),
        ("run ptb-lm --colour red", "unrecognized arguments"),
        ("run bert", "neither a training script nor one of bert-pretrain"),
        (f"run {SCRIPT}", "--against mxnet=VERSION"),
        (f"run {SCRIPT} --against mxnet=1.6.0 --lr 1", "a script decides that itself"),
        ("stacks remove 1.1.0.post0x", "not a release"),
        ("cases nothing", "Choose from adam_two_devices"),
        ("logs empty.txt", "empty.txt"),
        ("fly", "invalid choice"),
    ],
)
def test_bad_input_exits_128_with_the_cause(tmp_path, capsys, words, message):
    (tmp_path / "empty.txt").touch()
    assert main(words.split()) == 128
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("ptb-lm --device gpu", "the GPU cannot be used"),
        ("ptb-lm --dtype float16", "float16 needs a GPU"),
        ("ptb-lm --mxnet 1.0.0.post4 --static-alloc", "static_alloc needs MXNet 1.3.0"),
    ],
)
def test_what_cannot_run_here_is_cannot_tell(monkeypatch, capsys, words, reason):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main(["run", *words.split(), "--json"]) == 125
    printed = json.loads(capsys.readouterr().out)
    assert (printed["verdict"], printed["curves"]) == ("cannot-tell", {})
    assert reason in printed["reason"]


def test_another_system_is_told_at_once_and_can_still_read_logs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert main(["run", "ptb-lm"]) == 128
    assert "need Linux on x86-64" in capsys.readouterr().err
    (tmp_path / "a.log").write_text("step 1 loss=0.5\nstep 2 loss=0.4\n")
    assert main(["logs", "a.log", "--json"]) == 0


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    assert f"repro-kit {verb}" in capsys.readouterr().out


def test_the_command_line_loads_no_heavy_library_and_touches_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path / "home"))
    code = "import sys, repro_kit.cli.main, repro_kit.cli.run; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "altair", "ipywidgets", "mxnet", "rattler"} & set(loaded)
    assert not (tmp_path / "home").exists()


def test_every_public_name_exists_and_is_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [
        name for name in repro_kit.__all__ if not getattr(repro_kit, name) or f"`{name}" not in manual
    ] == []


def test_logs_from_a_file_and_stdin_with_a_chart_and_a_csv(tmp_path):
    (tmp_path / "good.log").write_text(
        "".join(f"step {n} loss={3 / n:.4f} =cmd()={n}.5\n" for n in range(1, 9))
    )
    bad = "".join(f"step {n} loss={3 / n if n < 4 else 'nan'}\n" for n in range(1, 9))
    done = kit("logs", "good.log", "-", "--csv", "read.csv", input=bad)
    assert done.returncode == 1 and "diverges" in done.stdout
    assert (tmp_path / "repro-out" / "logs.png").read_bytes().startswith(b"\x89PNG")
    assert ",=" not in (tmp_path / "read.csv").read_text()


def test_doctor_and_stacks_list_describe_a_real_stack():
    code, found = kit_json("doctor", "--mxnet", "1.0.0.post4", "--device", "cpu")
    assert (code, found["mxnet_version"], found["ok"]) == (0, "1.0.0", True)
    sizes = {
        part["name"]: part["bytes"]
        for part in json.loads(kit("stacks", "list", "--json").stdout)["installed"]
    }
    assert sizes["mxnet-1.0.0.post4"] > 20_000_000
    code = "import mxnet; print(mxnet.__version__)"
    assert kit("stacks", "python", "1.0.0.post4", "--device", "cpu", "-c", code).stdout == "1.0.0\n"


@pytest.mark.parametrize("number", range(1, 11))
def test_a_mystery_hides_its_name_and_marks_an_answer(number):
    puzzle = repro_kit.mystery(number)
    case = puzzle._case
    assert case.name not in str(puzzle) and '"""' not in open(puzzle.script).read()  # noqa: SIM115
    assert puzzle.good in case.good and puzzle.bad in case.bad
    ends = (puzzle.good, puzzle.bad)
    (neighbour, *good), (culprit, *bad) = next(s for s in stretches(case) if (s[0][-1], s[1][-1]) == ends)
    other_phase = "update" if case.phase == "forward" else "forward"
    assert case.story in puzzle.check(culprit, case.phase)
    assert "release is right, and the phase is not right" in puzzle.check(culprit, other_phase)
    assert puzzle.is_solved_by(neighbour, case.phase)
    assert not any(puzzle.is_solved_by(release, case.phase) for release in good + bad)


def test_a_mystery_is_answered_from_the_command_line():
    answer = ["cases", "--mystery", "2", "--phase", "update", "--release"]
    assert [main([*answer, release]) for release in ("1.1.0", "1.2.0", "1.2.1", "0.12.0")] == [0, 0, 1, 1]


def test_every_case_lists_every_build_once():
    builds = sorted(release.name for release in catalog.all_releases("mxnet"))
    for case in cases_of_values().values():
        stored = json.loads(Path(case.script).with_name("case.json").read_bytes())
        assert sorted(b for key in ("good", "drifts", "bad", "cannot_run") for b in stored[key]) == builds


def test_a_closed_pipe_leaves_the_verdicts_exit_code(tmp_path):
    (tmp_path / "a.log").write_text("step 1 loss=2.5\nstep 2 loss=nan")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*KIT, "logs", "a.log", "--json"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_commands_start_as_the_kit_was_started_and_the_users_text_stays(monkeypatch, capsys):
    monkeypatch.setenv("REPRO_KIT_COMMAND", "./repro")
    Path("train.py").write_text(
        "import os, mxnet\nprint(1.5)\nassert 'BAD' not in os.environ, 'mine: repro-kit is my word'"
    )
    words = ["run", "train.py", "--mxnet", "1.0.0.post4", "--env", "BAD=1", "--against", "env=GOOD=1"]
    assert main([*words, "--hunt", "crashes"]) == 1
    printed = capsys.readouterr().out
    assert "mine: repro-kit is my word" in printed and ": ./repro explain train.py" in printed
    main([*words, "--json"])
    assert json.loads(capsys.readouterr().out)["command"].startswith("repro-kit run")


def test_report_prints_commands_as_the_kit_was_started_and_writes_its_usual_name(monkeypatch, capsys):
    monkeypatch.setenv("REPRO_KIT_COMMAND", "./repro")
    Path("train.py").write_text("import mxnet\nprint(1.5)")
    words = ["report", "train.py", "--mxnet", "1.0.0.post4", "--out", "report.ipynb"]
    assert main(words) == 128
    assert "`./repro baseline`" in capsys.readouterr().err
    assert main([*words, "--against", "env=GOOD=1"]) == 0
    written = Path("report.md").read_text() + Path("report.ipynb").read_text()
    assert "repro-kit run train.py" in written and "./repro run" not in written


def test_a_tilde_that_no_shell_saw_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("train.py").write_text("import mxnet")
    Path("a.log").write_text("step 1 loss=2.5\nstep 2 loss=1.5\n")
    plan = make_plan(as_spec("~/train.py", {"directory": "~"}))
    assert (plan.spec.workload, plan.spec.directory) == (str(tmp_path / "train.py"), str(tmp_path))
    assert read_changes("directory=~/other") == {"directory": str(tmp_path / "other")}
    assert main(["logs", "~/a.log", "--json", "--csv=~/a.csv"]) == 0 and Path("a.csv").is_file()
