import subprocess
import zipfile

from support import home_with, source_tree

import repro_kit
from repro_kit import Listener, Spec
from repro_kit.experiment.run import run_experiment
from repro_kit.plan import stack_plan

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
