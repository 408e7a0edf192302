"""What the tests of the searches share."""

import json
import shutil

import pytest

from repro_kit.charts.drawing import picture
from repro_kit.charts.investigation import investigation_chart
from repro_kit.core.events import Listener
from repro_kit.stacks import catalog
from repro_kit.stacks.wheels import install_wheel


class Recorder(Listener):
    def __init__(self):
        super().__init__()
        self.partial, self.phases = [], set()

    def progress(self, phase, text, done=0, total=0):
        self.phases.add(phase)

    def found(self, so_far):
        self.partial.append(so_far)


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture
def drawn():
    """Checks a result's JSON, and draws its chart from that alone."""

    def draw(found):
        text = json.dumps(found, allow_nan=False)
        assert len(text) < 60_000 and found["summary"] and found["command"].startswith("repro-kit ")
        chart = investigation_chart(json.loads(text))
        assert picture(chart).startswith(b"\x89PNG")
        return json.dumps(chart)

    return draw


@pytest.fixture
def source_tree(tmp_path):
    """The Python of a real MXNet 1.0.0 wheel, laid out as a built checkout."""
    installed = install_wheel(catalog.find_release("mxnet", "1.0.0.post4").pin, Listener()) / "mxnet"
    package = tmp_path / "tree" / "python" / "mxnet"
    shutil.copytree(installed, package, ignore=shutil.ignore_patterns("*.so*", "__pycache__"))
    for library in installed.glob("*.so*"):
        (package / library.name).symlink_to(library)
    return tmp_path / "tree"


@pytest.fixture
def simulated():
    """Lines to append to mxnet/optimizer.py. None of these faults was ever in MXNet."""
    return {
        "divergence": "\n_rate = Optimizer._get_lr\nOptimizer._get_lr = lambda self, i: _rate(self, i) / 2\n",
        "crash": "\n_decay = Optimizer._get_wd\n"
        "Optimizer._get_wd = lambda self, i: _decay(self, i) if self.num_update < 5 else 1 / 0\n",
        "import error": "\nraise ImportError('simulated')\n",
    }
