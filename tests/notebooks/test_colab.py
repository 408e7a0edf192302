"""colab.ipynb in a kernel with Colab's packages. `google.colab` is a stand-in, and nothing here runs on Colab."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from support import ROOT

PINS = ROOT / "requirements" / "colab.txt"
SIMULATED_COLAB = """
import json, sys, threading, types
from ipykernel.comm import Comm

downloads, senders, plain = [], set(), Comm._publish_msg
def noting_its_thread(*args, **kwargs):
    senders.add(threading.current_thread().name)
    return plain(*args, **kwargs)
Comm._publish_msg = noting_its_thread
colab = sys.modules["google.colab"] = types.ModuleType("google.colab")
colab.files = types.SimpleNamespace(upload=lambda: dict.fromkeys([{wheel!r}]), download=downloads.append)
sys.modules.setdefault("google", types.ModuleType("google")).colab = colab
"""


def run(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True, **options).stdout


def environment_with_colabs_pins(folder):
    try:
        run("python3.13", "-m", "venv", folder, env=os.environ | {"PYENV_VERSION": "3.13"})
    except (OSError, subprocess.CalledProcessError):
        warnings.warn("There is no python3.13, so Colab's pins are tried on this Python.", stacklevel=1)
        run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", "--no-deps", "--no-compile", "-r", PINS)
    return folder / "bin/python"


class FrontEnd:
    """Keeps each widget's state from the kernel's messages, as a browser would."""

    def __init__(self, python, folder):
        self.manager, self.widgets = KernelManager(transport="ipc", ip=str(folder / "k")), {}
        argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self.manager._kernel_spec = KernelSpec(argv=argv)
        self.manager.start_kernel(cwd=folder, env=os.environ | {"PYTHONPATH": ""})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def execute(self, code):
        return self._until_idle(self.client.execute(code, allow_stdin=True))

    def send(self, label, data, buffers=(), interrupt_at=None):
        widget = next(key for key, state in self.widgets.items() if state.get("description") == label)
        message = self.client.session.msg("comm_msg", {"comm_id": widget, "data": data})
        self.client.session.send(self.client.shell_channel.socket, message, buffers=list(buffers))
        self._until_idle(message["header"]["msg_id"], interrupt_at)

    def press(self, label, **options):
        self.send(label, {"method": "custom", "content": {"event": "click"}}, **options)

    def choose(self, label, text):
        menu = next(state for state in self.widgets.values() if state.get("description") == label)
        self.send(label, {"method": "update", "state": {"index": menu["_options_labels"].index(text)}})

    @property
    def page(self):
        return "".join(
            state["value"] for state in self.widgets.values() if state["_model_name"] == "HTMLModel"
        )

    def _until_idle(self, request, interrupt_at=None):
        printed = ""
        while True:
            message = self.client.get_iopub_msg(timeout=600)
            kind, content = message["msg_type"], message["content"]
            assert kind != "error", "\n".join(content["traceback"])
            assert content.get("name") != "stderr", content["text"]
            printed += content.get("text", "")
            if kind in ("comm_open", "comm_msg"):
                self.widgets.setdefault(content["comm_id"], {}).update(content["data"].get("state", {}))
            if interrupt_at and interrupt_at in self.page:
                self.manager.interrupt_kernel()
                interrupt_at = None
            if content.get("execution_state") == "idle" and message["parent_header"].get("msg_id") == request:
                return printed


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colab")
    python = environment_with_colabs_pins(folder / "env")
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT)
    front = FrontEnd(python, folder)
    try:
        front.execute(SIMULATED_COLAB.format(wheel=next(folder.glob("*.whl")).name))
        for cell in nbformat.read(ROOT / "notebooks" / "colab.ipynb", 4).cells:
            if cell.cell_type == "code":
                front.execute(cell.source)
        front.folder, front.python = folder, python
        yield front
    finally:
        front.client.stop_channels()
        front.manager.shutdown_kernel(now=True)
        shutil.rmtree(folder / "env")


def badges(page):
    return re.findall(r'class="repro-badge"[^>]*>([\w-]+)<', page)


def test_the_notebook_installs_the_kit_and_ends_in_a_chart_a_verdict_and_a_report(colab):
    assert set(badges(colab.page)) == {"matches"}
    assert base64.b64decode(re.search(r'base64,([^"]+)"', colab.page)[1]).startswith(b"\x89PNG")
    (report,) = json.loads(colab.execute("print(json.dumps(downloads))"))
    assert "matches" in Path(colab.folder, report).read_text()


def test_none_of_colabs_packages_is_replaced(colab):
    listed = json.loads(run(colab.python, "-m", "pip", "list", "--format=json"))
    found = {f"{re.sub('[_.]', '-', each['name'].lower())}=={each['version']}" for each in listed}
    assert {line for line in PINS.read_text().splitlines() if line[0] != "#"} <= found
    assert "repro-kit lab" in run(colab.python.with_name("repro-kit"), "lab", "--help")


def test_its_controls_work_and_no_thread_draws(colab):
    colab.choose("GluonNLP", "0.9.1")
    assert "Earlier result" in colab.page
    colab.press("Run", interrupt_at="Interrupt execution")
    assert "It was stopped before it had an answer" in colab.page
    colab.press("Run")
    assert "diverges" in badges(colab.page)
    colab.press("Write a report")
    assert "Files pane" in colab.page
    assert colab.execute("print(*senders)") == "MainThread\n"


def test_an_upload_arrives(colab):
    colab.choose("workload", "my script")
    state = {"metadata": [{"name": "mine.py"}], "data": [None], "_counter": 1}
    update = {"method": "update", "state": state, "buffer_paths": [["data", 0]]}
    colab.send("Upload script", update, [b"import mxnet\n"])
    assert (colab.folder / "uploads/1/mine.py").read_text() == "import mxnet\n"
