"""The library of MXNet 1.6.0 is packed with UPX. Left as it is, it aborts on every error."""

import subprocess
from pathlib import Path

import pytest
from support import kit, kit_json, source_tree, trained

import repro_kit
from repro_kit import Listener
from repro_kit.runs.plan import stack_plan
from repro_kit.runs.train import probe

CATCHES = """
import mxnet as mx

def catch():
    try:
        mx.nd.ones((2, 3)) + mx.nd.ones((4, 5))
    except mx.MXNetError:
        print("caught")
"""
IN_EVERY_PROCESS = """
import multiprocessing, os, subprocess, sys

if __name__ == "__main__":
    catch()
    try:
        mx.nd.take(mx.nd.ones(2), mx.nd.array([5]), mode="raise").asnumpy()
    except mx.MXNetError:
        print("caught on the engine's thread")
    for way in ("fork", "spawn"):
        child = multiprocessing.get_context(way).Process(target=catch)
        child.start()
        child.join()
    own_path = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    subprocess.run([sys.executable, "-c", "import s; s.catch()"], env=own_path)
"""


def python(code, mxnet="1.6.0", **env):
    stack = stack_plan({"mxnet": mxnet}).stack(Listener())
    command = [stack.python, "-c", code]
    return subprocess.run(command, env=stack.environment(chosen=env), capture_output=True, text=True)


def test_every_process_of_a_script_catches_its_errors():
    Path("s.py").write_text(CATCHES + IN_EVERY_PROCESS)
    printed = trained("s.py", mxnet="1.6.0").output.splitlines()
    assert printed == ["caught", "caught on the engine's thread", *["caught"] * 3]


@pytest.mark.parametrize("mxnet", ["1.6.0", pytest.param("1.5.1", marks=pytest.mark.full)])
def test_a_stacks_own_python_catches_an_error(mxnet):
    done = kit("stacks", "python", "--mxnet", mxnet, "--", "-c", CATCHES + "catch()")
    assert (done.returncode, done.stdout) == (0, "caught\n")


def test_an_own_tree_or_interpreter_is_cured_by_what_its_library_is(tmp_path):
    stack = stack_plan({"mxnet": "1.6.0"}).stack(Listener())
    subprocess.run([stack.python, "-m", "venv", "--without-pip", "env"], check=True)
    Path("env/lib/python3.6/site-packages/mine.pth").write_text("\n".join(map(str, stack.python_path)))
    for build in (source_tree(tmp_path / "tree", "1.6.0"), tmp_path / "env/bin/python"):
        assert python(CATCHES + "catch()", build).stdout == "caught\n"


def test_the_users_sitecustomize_runs_as_it_would_have(tmp_path):
    Path("sitecustomize.py").write_text("import sys, mxnet\nsys.path.append('mine')\nprint('started')")
    code = CATCHES + "catch(); import sitecustomize, sys; print(sitecustomize.__file__, sys.path[-1])"
    done = python(code, PYTHONPATH=str(tmp_path))
    assert (done.stdout, done.stderr) == (f"started\ncaught\n{tmp_path}/sitecustomize.py mine\n", "")


def test_an_error_in_the_users_sitecustomize_is_told_as_python_tells_it(tmp_path):
    Path("sitecustomize.py").write_text("import not_there")
    done = python("print('went on')", PYTHONPATH=str(tmp_path))
    assert done.stdout == "went on\n" and "No module named 'not_there'" in done.stderr


def test_with_no_sitecustomize_of_the_users_there_seems_to_be_none():
    done = python("try: import sitecustomize\nexcept ImportError as error: print(error)")
    assert (done.stdout, done.stderr) == ("No module named 'sitecustomize'\n", "")


def test_an_abort_on_a_stack_that_cannot_catch_an_error_is_nobodys_fault(tmp_path):
    """The tree's patch simulates a library for which the cure does not work."""
    tree = source_tree(tmp_path / "tree", patch="import os\nMXNetError.__new__ = lambda *_: os.abort()")
    Path("s.py").write_text(CATCHES + "catch()")
    result = repro_kit.run("s.py", mxnet=tree, against="mxnet=1.0.0.post4", device="cpu")
    assert result.verdict == "cannot-tell" and "this build aborts on every error" in result.finding
    code, found = kit_json("doctor", "--mxnet", tree, "--device", "cpu")
    assert code == 1 and found["product"].startswith("FAILED: catching an error fails: it died of Aborted")


@pytest.mark.parametrize(
    "mxnet",
    ["1.6.0", *(pytest.param(name, marks=pytest.mark.full) for name in ("0.9.5", "1.5.1", "2.0.0b1"))],
)
def test_a_release_passes_its_check(mxnet):
    assert probe(stack_plan({"mxnet": mxnet, "device": "cpu"}), Listener())[1] is None
