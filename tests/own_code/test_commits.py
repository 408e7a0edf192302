"""A project against its own commits."""

import os
import shlex
from pathlib import Path

import pytest
from support import kit

import repro_kit
from repro_kit.core.errors import KitError
from repro_kit.investigate.follow_ups import follow_ups

FAULT = ("model.py", "'tanh'", "'relu'")


def everything_here():
    files = (path for path in Path().rglob("*") if not path.is_dir())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize("way", ["", "copy"])
def test_uncommitted_edits_are_judged_and_the_checkout_is_not_touched(project, way, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_FILES", way)
    project.edit(
        "train.py", "net = ", "open('data/log', 'a').write('x'); open('model.py', 'a').write('#')\nnet = "
    )
    Path("data/log").write_text("")
    project.commit("It writes")
    project.edit(*FAULT)
    before = everything_here()
    result = project(against="commit=HEAD")
    assert (result.verdict, result.changed_files) == ("diverges", ("model.py",)), result.reason
    assert everything_here() == before
    assert "bisect" not in follow_ups(result)


def test_a_commit_has_its_own_settings_and_shares_the_data_beside_the_checkout(project, monkeypatch):
    Path("repo").mkdir()
    for name in (".git", ".gitignore", "train.py", "model.py"):
        Path(name).rename(Path("repo", name))
    monkeypatch.chdir("repo")
    project.edit("train.py", "'data/", "'../data/")
    project.edit("train.py", "0.1}", "float(open(__import__('sys').argv[1]).read())}")
    Path("rate.cfg").write_text("0.1")
    project.commit("A file of settings")
    Path("rate.cfg").write_text("0.2")
    result = project(against="commit=HEAD", args=[os.path.abspath("rate.cfg")])
    assert (result.verdict, result.changed_files) == ("diverges", ("rate.cfg",)), result.reason


def test_a_commit_never_runs_the_checkouts_code(project):
    Path("src").mkdir()
    Path("model.py").rename("src/model.py")
    project.commit("A folder of sources")
    project.edit("src/model.py", *FAULT[1:])
    assert project(against="commit=HEAD", env={"PYTHONPATH": os.path.abspath("src")}).verdict == "diverges"
    project.edit(
        "train.py", "import model", f"import sys; sys.path.append({os.path.abspath('src')!r}); import model"
    )
    project.git("commit", "-qm", "A whole path", "train.py")
    result = project(against="commit=HEAD")
    assert result.verdict == "cannot-tell" and "src/model.py from your checkout" in result.finding


def test_bisect_skips_broken_commits_and_takes_a_script_that_git_does_not_track(project):
    project.git("rm", "-q", "--cached", "train.py")
    Path(".git/info/exclude").write_text("train.py\n")
    good = project.commit("good")
    project.edit("model.py", "def make():", "def make()")
    broken = project.commit("broken")
    project.edit("model.py", "def make()", "def make():")
    project.commit("mended")
    project.edit(*FAULT)
    fault = project.commit("the fault")
    project.commit("later")
    found = project(repro_kit.bisect, good=f"commit={good}", bad="commit=HEAD")
    assert (found.first_bad, found.commits[0]["files"], found.link) == (fault, ["model.py"], None)
    assert project(repro_kit.sweep, over={"commit": [good, broken, fault]}).groups == {
        "A": [{"commit": good}],
        "B": [{"commit": fault}],
    }
    done = kit(*shlex.split(found.command)[1:])
    assert done.returncode == 0 and "Chart: " in done.stdout and "“the fault”" in done.stdout


def test_locate_and_a_replay_have_the_commits_code(project):
    project.edit("train.py", "trainer = ", "net[2].bias.lr_mult = 3\ntrainer = ")
    project.commit("A faster bias")
    found = project(repro_kit.locate, against="commit=HEAD~1")
    assert (found.phase, found.name) == ("update", "dense2_bias")
    result = project(against="commit=HEAD~1")
    assert follow_ups(result)["bisect"].command.endswith("--good 'commit=HEAD~1' --bad commit=HEAD")
    report = repro_kit.write_report(result, "bug.ipynb")
    assert set(report.included) == {
        "train.py",
        "model.py",
        "repro-kit-baseline/train.py",
        "repro-kit-baseline/model.py",
    }
    assert list(report.left_out) == ["data/rows.csv"]
    assert repro_kit.replay("bug.ipynb", trust=True, data="data").result.finding == result.finding


def test_a_submodule_is_at_the_commit_that_was_recorded(project):
    Path("lib").mkdir()
    Path("model.py").rename("lib/model.py")
    project.edit("train.py", "import model", "from lib import model")
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"]):
        project.git("-C", "lib", *words)
    project.git("submodule", "add", "./lib", "lib")
    project.commit("A submodule")
    project.edit("lib/model.py", *FAULT[1:])
    assert project(against="commit=HEAD").changed_files == ("lib/model.py",)


def test_what_cannot_be_compared_is_refused_before_anything_runs(project, tmp_path_factory):
    Path("new.py").write_text("import mxnet")
    with pytest.raises(KitError, match="has no commit 'nowhere'"):
        project(against="commit=nowhere")
    with pytest.raises(KitError, match=r"neither new\.py nor a module that it imports"):
        project(script="new.py", against="commit=HEAD")
    project.commit("new")
    with pytest.raises(KitError, match=r"has no new\.py"):
        project(script="new.py", against="commit=HEAD~1")
    with pytest.raises(KitError, match=r"gone\.py is neither"):
        project(against="script=gone.py")
    with pytest.raises(KitError, match="built in"):
        project(script="ptb-lm", against="script=train.py")
    (elsewhere := tmp_path_factory.mktemp("elsewhere") / "a.py").write_text("import mxnet")
    with pytest.raises(KitError, match="in no git repository"):
        project(script=str(elsewhere), against="commit=HEAD")
