import shutil
import subprocess
import zipfile

import pytest
from support import home_with, source_tree

import repro_kit
from repro_kit import Listener, Spec
from repro_kit.experiment.comparison import run_experiment
from repro_kit.runs.plan import stack_plan

SIMULATED_FAULT = """
_step = gluon.Trainer.step
gluon.Trainer.step = lambda self, size: _step(self, size * 1e6)
"""


def test_a_rebuilt_tree_is_never_served_from_the_cache(tmp_path):
    spec = Spec("ptb-lm", mxnet=source_tree(tmp_path / "tree"), device="cpu")
    init = tmp_path / "tree/python/mxnet/__init__.py"
    verdicts = []
    for addition in ("", SIMULATED_FAULT, "import not_built_yet"):
        init.write_text(init.read_text() + addition)
        verdicts.append(run_experiment(spec, Listener(), cached_run=True).verdict)
    assert verdicts == ["matches", "diverges", "cannot-tell"]


def test_a_rebuilt_library_is_never_served_from_the_cache(tmp_path):
    tree = source_tree(tmp_path / "tree")
    shutil.copytree(tree / "lib", tree / "build", symlinks=True)
    spec = Spec("nmt", mxnet=tree, device="cpu")
    assert run_experiment(spec, Listener(), cached_run=True).verdict == "matches"
    (tree / "lib" / "libmxnet.so").unlink()  # the one that MXNet loads
    (tree / "lib" / "libmxnet.so").write_bytes(b"a link that was cut short")
    result = run_experiment(spec, Listener(), cached_run=True)
    assert result.verdict == "cannot-tell" and "libmxnet.so" in result.finding


@pytest.mark.parametrize(
    "library", ["tree/lib/libmkldnn.so.0", "tree/build/libmkldnn.so", "elsewhere/libgcc_s.so.1"]
)
def test_a_tree_is_known_by_the_other_libraries_that_it_loads(tmp_path, monkeypatch, library):
    tree, (runtime,) = tmp_path / "tree", stack_plan({}).stack(Listener()).library_path
    (tree / "python" / "mxnet").mkdir(parents=True)
    (tree / "python" / "mxnet" / "__init__.py").write_text("__version__ = '1.5.0'")
    for folder in ("lib", "build"):
        (tree / folder).mkdir()
        shutil.copy(runtime / "libgfortran.so.3", tree / folder / "libmxnet.so")  # small, and links libgcc_s
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "elsewhere"))

    def identity_with(addition):
        (tmp_path / library).write_bytes((runtime / "libgcc_s.so.1").read_bytes() + addition)
        return stack_plan({"mxnet": tree}).stack(Listener()).identity

    first = identity_with(b"")
    assert first == stack_plan({"mxnet": tree}).stack(Listener()).identity != identity_with(b"rebuilt")


def test_a_wheel_is_known_by_its_content(tmp_path, monkeypatch):
    installed = stack_plan({"mxnet": "1.0.0.post4"}).stack(Listener()).python_path[0]
    with zipfile.ZipFile(tmp_path / "mine.whl", "w") as wheel:
        for file in (installed / "mxnet").rglob("*"):
            if file.suffix != ".pyc":
                wheel.write(file, file.relative_to(installed))
    monkeypatch.setenv(
        "REPRO_KIT_HOME", home_with(tmp_path / "home", Spec("any", mxnet="1.0.0.post4"))["REPRO_KIT_HOME"]
    )
    result = repro_kit.run("nmt", mxnet="mine.whl", device="cpu")
    assert result.verdict == "matches"
    with zipfile.ZipFile(tmp_path / "mine.whl", "a") as wheel:
        wheel.writestr("mxnet/rebuilt.py", "")
    assert (
        stack_plan({"mxnet": "mine.whl"}).stack(Listener()).identity != result.to_dict()["stack"]["identity"]
    )


def test_an_interpreter_that_has_mxnet_is_a_stack(tmp_path):
    stack = stack_plan({"mxnet": "1.0.0.post4"}).stack(Listener())
    subprocess.run([stack.python, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (tmp_path / "env/lib/python3.6/site-packages/mine.pth").write_text("\n".join(map(str, stack.python_path)))
    result = repro_kit.run("nmt", mxnet=tmp_path / "env/bin/python", device="cpu")
    assert result.verdict == "matches" and result.to_dict()["stack"]["package"].startswith("own build")
