"""No run changes the user's files or sees the other side's, under an overlay or in a copy of the project."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import eventually, home_with, kit_json

from repro_kit import KitError, Listener, Spec
from repro_kit.io import paths
from repro_kit.programs.script import layer, project_copy
from repro_kit.programs.script.protection import protection_here
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train

OPERATIONS = Path(__file__).with_name("file_operations.py")
QUICKEST = {"mxnet": "1.0.0.post4", "device": "cpu"}
LARGE = 3000  # bytes, once `small_limits` is in force


def use(way, monkeypatch):
    if way == "overlay" and (obstacle := protection_here().obstacle):
        pytest.skip(f"this machine allows no overlay: {obstacle}")
    if way == "copy" and project_copy.landlock_abi() < 3:
        pytest.skip("this machine's Landlock is absent or old")
    if way == "copy without Landlock":
        monkeypatch.setattr(project_copy, "landlock_abi", lambda: 0)
    monkeypatch.setenv("REPRO_KIT_FILES", way.split()[0])


@pytest.fixture(params=["overlay", "copy"])
def way(request, monkeypatch):
    use(request.param, monkeypatch)
    return request.param


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(layer, "LARGEST_COPY", LARGE - 1)


@pytest.fixture
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "old").write_text("kept")
    return folder


def state(*folders):
    """All that there is to know of each file and folder. No change leaves a ctime as it was."""
    found = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return {path: (path.lstat().st_ctime_ns, path.is_file() and path.read_bytes()) for path in found}


def write_script(source, name="s.py"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("import os, sys, shutil, subprocess, mxnet as mx\n" + textwrap.dedent(source))


def one_run(script="s.py", listener=None, **settings):
    return train(make_plan(Spec(str(script), **QUICKEST).changed(settings)), listener or Listener())


def written(run):
    return {path.name: path.read_bytes() for path in Path(run.outputs).rglob("*") if path.is_file()}


def make_project(folder):
    """A folder of the same few files for each operation."""
    folder.mkdir()
    shutil.copy(OPERATIONS, folder)
    first = folder / "cases" / "0"
    for name in ("a.txt", "read only", "data/deep/y.bin", "out/run1/1.params", "out/run1/3.params"):
        (first / name).parent.mkdir(parents=True, exist_ok=True)
        (first / name).write_text("a " + name)
    (first / "out/run1/2.params").write_text("second")
    (first / "data/x.csv").write_text("1,2\n3,4\n")
    (first / "clean.sh").write_text("#!/bin/sh\nrm -f out/run1/*\n")
    (first / "clean.sh").chmod(0o755)
    (first / "read only").chmod(0o444)
    (first / "link").symlink_to("a.txt")
    with closing(sqlite3.connect(first / "rows.db")) as rows:
        rows.execute("create table t (a)")
    for path in (first, *first.rglob("*")):
        os.utime(path, (10**9, 10**9))
    for number in range(1, 80):
        shutil.copytree(first, first.with_name(str(number)), symlinks=True)
    time.sleep(0.02)  # a tick of the files' clock
    for newest in folder.glob("cases/*/out/run1/2.params"):
        os.utime(newest, (10**9, 10**9 + 1))
    return folder


@pytest.fixture(scope="module")
def seen_bare(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("bare") / "project")
    stack = make_plan(Spec(str(OPERATIONS), **QUICKEST)).stack(Listener())
    environment = stack.environment() | {"TMPDIR": str(project.parent)}
    subprocess.run([stack.python, OPERATIONS.name], cwd=project, env=environment, check=True)
    assert not any((project / "cases/0/out/run1").iterdir())
    return (project / "seen.txt").read_text().splitlines()


@pytest.mark.parametrize("how", ["overlay", "copy", "copy without Landlock"])
def test_file_operations_do_what_they_do_bare_and_change_nothing(how, seen_bare, tmp_path, monkeypatch):
    use(how, monkeypatch)
    project = make_project(tmp_path / "my, project: 1")
    before = state(project)
    run = one_run(project / OPERATIONS.name, directory=str(project))
    assert run.status == "finished", f"{run.ending}\n{run.details}"
    assert state(project) == before
    assert len(seen_bare) > 60 and written(run)["seen.txt"].decode().splitlines() == seen_bare


def test_a_child_that_names_the_project_by_its_whole_path_changes_nothing(way, tmp_path):
    (tmp_path / "a.txt").write_text("kept")
    write_script(f"os.system('echo 1 > {tmp_path}/a.txt; rm {tmp_path}/s.py'); print(open('a.txt').read())")
    before = state(tmp_path)
    run = one_run()
    assert state(tmp_path) == before
    if way == "overlay":
        assert (run.status, run.output[-1]) == ("finished", "1")
    else:
        assert run.status == "refused" and str(tmp_path / "a.txt") in run.ending.detail


def test_a_checkpoint_deep_in_a_project_of_many_files_is_not_removed(way, tmp_path, monkeypatch):
    monkeypatch.setattr(layer, "MOST_ENTRIES", 50)
    for name in (*(f"data/{n}" for n in range(40)), *(f"out/run1/{n}" for n in range(121))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    write_script("os.system('rm -f out/run1/*'); print('x' * 10000)")
    before = state(tmp_path)
    assert one_run().status == {"overlay": "finished", "copy": "refused"}[way]
    assert state(tmp_path) == before


@pytest.mark.parametrize("how", ["overlay", "copy", "copy without Landlock"])
def test_writes_to_large_files_and_outside_the_project_are_the_runs_own(
    how, compared, small_limits, outside, tmp_path, tmp_path_factory, monkeypatch
):
    use(how, monkeypatch)
    home, named = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("named")
    for name in (".mxnet", ".cache", "checkpoints"):
        (home / name).mkdir()
    monkeypatch.setenv("REPRO_KIT_HOME", str(paths.home()))
    monkeypatch.setenv("HOME", str(home))
    for name in ("appended", "saved", "moved", "read"):
        (tmp_path / name).write_bytes(b"x" * LARGE)
    (tmp_path / "link").symlink_to(outside)
    source = f"""
        import tempfile
        new = ["../{outside.name}/beside", "~/checkpoints/at home", sys.argv[1][6:] + "/by argument"]
        for name in map(os.path.expanduser, new + [tempfile.gettempdir() + "/temporary"]):
            open(name, "x").close()
        open("appended", "a").write("more"); open("link/old", "w").write("new")
        mx.nd.save("saved", [mx.nd.ones(2)])
        os.rename("moved", "renamed"); open("renamed", "r+").write("z")
        open("read", "r+").read()
        holds_a_lock = lambda: "WRITE %d " % os.getpid() in open("/proc/locks").read()
        assert not holds_a_lock()
        open(os.path.expanduser("~/.mxnet/" + os.environ["SIDE"]), "w").close()
        assert holds_a_lock()
        assert os.path.getsize("appended") == {LARGE} + 4 and open("../{outside.name}/old").read() == "new"
        print(mx.nd.load("saved")[0])
    """
    untouched = [outside, named, home / "checkpoints", *tmp_path.iterdir()]
    before = state(*untouched)
    result = compared(source, args=(f"--out={named}",))
    assert result.verdict == "matches", result.reason
    assert state(*untouched) == before and len(list(tmp_path.iterdir())) == 6
    assert sorted(os.listdir(home / ".mxnet")) == ["good", "run"]
    for folder in result.to_dict()["outputs"].values():
        kept = {path.name for path in Path(folder).rglob("*") if not path.is_dir()}
        assert kept == {"beside", "at home", "by argument", "appended", "old", "saved", "renamed"}
        assert folder in result.reason


def test_an_overlay_covers_any_whole_path_and_keeps_a_socket(outside, monkeypatch):
    use("overlay", monkeypatch)
    write_script(
        f"""
        import socket
        os.system("rm {outside}/old; echo 1 > {outside}/new")
        assert os.listdir("{outside}") == ["new", "s"]
        socket.socket(socket.AF_UNIX).connect("{outside}/s")
        """
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(outside / "s"))
        server.listen()
        before = state(outside)
        run = one_run()
        assert run.status == "finished", run.details
        assert state(outside) == before and written(run) == {"new": b"1\n"}


def test_a_script_may_change_to_a_folder_by_its_whole_path(way, outside, tmp_path):
    write_script(f"for folder in ('{tmp_path}', '{outside}'): os.chdir(folder); os.system('echo 1 > new')")
    before = state(tmp_path, outside)
    run = one_run()
    assert run.status == "finished", run.ending
    assert len(list(Path(run.outputs).rglob("new"))) == 2 and state(tmp_path, outside) == before


def test_the_project_is_the_repository_around_the_script_and_its_folder(way, tmp_path):
    for name in (".git", "runs", "data"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/a").write_text("kept")
    (tmp_path / "common.py").write_text("")
    write_script(
        """
        sys.path.append(os.path.join(os.path.dirname(__file__), ".."))
        import common
        subprocess.check_call("rm ../data/a; touch b " + os.path.dirname(__file__) + "/c", shell=True)
        """,
        "src/s.py",
    )
    before = state(tmp_path)
    run = one_run("src/s.py", directory="runs")
    assert run.status == "finished", run.ending
    assert state(tmp_path) == before and set(written(run)) == {"b", "c"}
    assert str(tmp_path / "common.py") in run.inputs


@pytest.mark.parametrize(
    ("how", "line"),
    [
        ("copy without Landlock", "try: os.remove(OLD)\nexcept OSError: mx.nd.zeros(1).asnumpy()"),
        ("copy without Landlock", "mx.nd.save(OLD, [mx.nd.ones(1)])"),
        ("copy", "subprocess.check_output(['cp', __file__, OLD], stderr=subprocess.PIPE)"),
        ("copy", "import sqlite3; sqlite3.connect(OLD + '.db').execute('create table t (a)')"),
    ],
)
def test_a_write_that_only_one_side_is_denied_is_not_blamed_on_it(how, line, compared, outside, monkeypatch):
    use(how, monkeypatch)
    before = state(outside)
    source = f"import subprocess; OLD = '{outside}/old'\nif BAD:\n{textwrap.indent(line, ' ')}\nprint(mx.nd.ones(1))"
    result = compared(source)
    assert (result.verdict, result.recording.status) == ("cannot-tell", "refused"), result.reason
    assert state(outside) == before


def test_each_way_out_of_a_denied_write_works(small_limits, outside, tmp_path, monkeypatch):
    use("copy", monkeypatch)
    (tmp_path / "large").write_bytes(b"x" * LARGE)
    write_script("os.system('echo 1 > large')")
    assert f"set REPRO_KIT_COPY={tmp_path}." in one_run().ending.detail
    monkeypatch.setenv("REPRO_KIT_COPY", str(tmp_path))
    assert written(one_run()) == {"large": b"1\n"} and (tmp_path / "large").stat().st_size == LARGE
    write_script(f"open('{outside}/new', 'w').close()")
    assert one_run().ending.detail.endswith(f"set REPRO_KIT_WRITABLE={outside}")
    monkeypatch.setenv("REPRO_KIT_WRITABLE", str(outside))
    assert one_run().status == "finished" and (outside / "new").exists()


def test_a_failure_that_a_bare_run_has_too_stays_the_scripts(way, tmp_path):
    (tmp_path / "tool.sh").write_text("true")
    write_script("os.system('./tool.sh'); open('absent/file', 'w')")
    run = one_run()
    assert run.status == "crashed" and "Permission denied" in run.output


def test_what_a_copy_cannot_protect_is_said_once_and_before_the_run(small_limits, tmp_path, monkeypatch):
    use("copy without Landlock", monkeypatch)
    (tmp_path / "large").write_bytes(b"x" * LARGE)
    write_script("")
    notes = []

    class Stopping(Listener):
        def note(self, text):
            notes.append(text)
            raise KitError("stopped at the note")

    with pytest.raises(KitError, match="stopped at the note"):
        one_run(listener=Stopping())
    assert one_run(listener=Stopping()).status == "finished"
    assert str(tmp_path / "large") in notes[0] and "no Landlock" in notes[0]


def test_doctor_says_which_way(way):
    _, found = kit_json("doctor", "--mxnet", "1.0.0.post4", "--device", "cpu")
    assert found["file protection"].startswith(way)


@pytest.mark.parametrize(("name", "value"), [("FILES", "mount"), ("COPY", "absent"), ("WRITABLE", "absent")])
def test_a_mistyped_variable_is_refused(name, value, monkeypatch):
    monkeypatch.setenv(f"REPRO_KIT_{name}", value)
    write_script("")
    with pytest.raises(KitError, match=f"REPRO_KIT_{name}"):
        one_run()


def test_a_notebook_that_is_saved_during_the_run_is_not_the_scripts_doing(
    way, compared, outside, tmp_path, monkeypatch
):
    monkeypatch.setenv("REPRO_KIT_WRITABLE", str(outside))
    (tmp_path / "notes.ipynb").write_text("{}")

    def autosave():
        eventually((outside / "started").exists)
        (tmp_path / "notes.ipynb").write_text('{"cells": []}')
        (tmp_path / "Untitled.ipynb").write_text("{}")
        (outside / "saved").touch()

    threading.Thread(target=autosave, daemon=True).start()
    result = compared(
        f"""
        import time
        open("{outside}/started", "w").close()
        while not os.path.exists("{outside}/saved"): time.sleep(0.02)
        print(mx.nd.ones(1))
        """
    )
    assert result.verdict == "matches" and result.scope == result.coverage
    assert result.to_dict()["outputs"] == {"run": None, "good": None}


def test_the_project_may_be_the_home_folder_and_hold_the_cache(way, tmp_path, monkeypatch):
    for name, value in home_with(tmp_path / "kit", Spec("ptb-lm", **QUICKEST)).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a").write_text("kept")
    write_script("subprocess.check_call('find . > /dev/null && echo 1 > a && echo 2 > ~/b', shell=True)")
    run = one_run()
    assert run.status == "finished", run.details
    assert written(run) == {"a": b"1\n", "b": b"2\n"}
    assert (tmp_path / "a").read_text() == "kept" and not (tmp_path / "b").exists()
    assert not any((tmp_path / "kit/scratch").iterdir())


# The rest set a scene in a user and mount namespace of their own, and run the kit inside it.
ONE_RUN = """
import json, sys
from repro_kit import Listener, Spec
from repro_kit.runs.plan import make_plan
from repro_kit.programs.script.protection import protection_here
from repro_kit.runs.train import train
run = train(make_plan(Spec("s.py", mxnet="1.0.0.post4", device="cpu")), Listener())
print(json.dumps([run.status, f"{run.ending} {run.details}", run.outputs, str(protection_here())]))
"""


def run_after(setup, *options, check="true"):
    """Returns the run's status and problem, its outputs, and the way that it was protected."""
    command = f'{setup} && "$@" && {check}'
    words = ["unshare", *options, "sh", "-c", command, "sh", sys.executable, "-c", ONE_RUN]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def namespaces():
    if protection_here().obstacle or not shutil.which("unshare"):
        pytest.skip("this machine allows no user namespace")


def test_a_project_with_another_disk_mounted_in_it_is_covered(namespaces, tmp_path):
    (tmp_path / "data/disk").mkdir(parents=True)
    (tmp_path / "a").write_text("kept")
    write_script(
        "subprocess.check_call('echo 1 > a; echo 2 >> data/disk/b; mkdir data/c; rm s.py', shell=True)"
    )
    before = state(tmp_path)
    setup = "mount -t tmpfs none data/disk && echo kept > data/disk/b"
    status, problem, outputs, way = run_after(setup, "-Urm", check='test "$(cat data/disk/b)" = kept')
    assert (status, way[:7]) == ("finished", "overlay"), problem
    assert Path(outputs, "data/disk/b").read_text() == "kept\n2\n" and state(tmp_path) == before


def test_a_cache_that_cannot_hold_an_upper_layer_still_gets_an_overlay(namespaces, outside, monkeypatch):
    for name, value in home_with(outside, Spec("ptb-lm", **QUICKEST)).items():
        monkeypatch.setenv(name, value)
    (outside / "scratch").mkdir()
    write_script("open('a', 'w').close()")
    status, problem, outputs, way = run_after(f"mount -t ramfs none {outside}/scratch", "-Urm")
    assert (status, way[:7]) == ("finished", "overlay"), problem
    assert os.listdir(outputs) == ["a"] and not os.path.exists("a")


def test_a_machine_that_forbids_the_namespace_gets_a_copy(namespaces):
    write_script("os.system('touch a')")
    status, problem, outputs, way = run_after("echo 0 > /proc/sys/user/max_user_namespaces", "-Ur")
    assert (status, way[:4]) == ("finished", "copy"), problem
    assert os.listdir(outputs) == ["a"] and not os.path.exists("a")


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs files of two owners")
def test_root_can_change_copies_of_another_users_files(way, tmp_path):
    (tmp_path / "theirs").mkdir(mode=0o700)
    (tmp_path / "theirs/a").write_text("kept")
    for path in (tmp_path / "theirs", tmp_path / "theirs/a"):
        os.chown(path, 4321, 4321)
    write_script("subprocess.check_call('echo 1 >> theirs/a', shell=True)")
    assert written(one_run()) == {"a": b"kept1\n"} and (tmp_path / "theirs/a").read_text() == "kept"


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs files of two owners")
def test_an_ordinary_user_keeps_their_id_and_can_write_in_a_groups_folder(namespaces, tmp_path):
    """In a namespace, root becomes user 1000 with no capability, and user 4321 has no name."""
    (tmp_path / "team").mkdir()
    for name in ("read only", "team/small"):
        (tmp_path / name).write_text("kept")
    with (tmp_path / "team/large").open("wb") as large:
        large.truncate(layer.LARGEST_COPY + 1)
    (tmp_path / "read only").chmod(0o444)
    for path in (tmp_path / "team", *(tmp_path / "team").iterdir()):
        path.chmod(0o777)
        os.chown(path, 4321, 4321)
    as_a_user = ("--map-user=1000", "--map-group=1000")
    write_script(
        """
        assert (os.getuid(), os.getgid()) == (1000, 1000) and not os.access("read only", os.W_OK)
        try: open("read only", "w")
        except PermissionError: subprocess.check_call("echo 1 >> team/small; touch team/new", shell=True)
        """
    )
    status, problem, outputs, way = run_after("true", *as_a_user)
    assert (status, way[:7]) == ("finished", "overlay"), problem
    assert sorted(os.listdir(outputs)) == ["new", "small"] and (tmp_path / "team/small").read_text() == "kept"
