"""Running the command as a user does, and the caches, builds and servers that tests run it against."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.runs.plan import make_plan, stack_plan
from repro_kit.runs.train import train
from repro_kit.stacks.cuda import conda_pins

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "data" / "cases"
KIT = [sys.executable, "-m", "repro_kit"]
# The only MXNet builds that ./check installs. A test that needs another is marked `full`.
QUICK_BUILDS = ("1.0.0.post4", "1.5.0", "mkl-1.5.0", "1.6.0", "1.9.1")


def kit(*words, env=None, **options):
    command = [*KIT, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)


def kit_json(verb, *words, **options):
    """The exit code and what --json printed."""
    done = kit(verb, "--json", *words, **options)
    return done.returncode, json.loads(done.stdout)


def workers_of(marker):
    """The live workers, and their children, that were given this variable."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if marker in process.environ() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def eventually(condition, seconds=120):
    """The limit is patience with a busy machine, not a claim about speed."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return outcome


def trained(workload, **settings):
    """One run, unjudged."""
    run = train(make_plan(Spec(str(workload), device="cpu").changed(settings)), Listener(), cached=True)
    assert run.status == "finished", f"{run.ending}\n{run.details}"
    return run


def home_with(folder, *specs):
    """A fresh cache that links to only these stacks, and to the downloaded data."""
    (folder / "stacks").mkdir(parents=True)
    for spec in specs:
        stack = stack_plan(spec.settings()).stack(Listener())
        for part in {stack.python.parent.parent, *stack.python_path}:
            if not (folder / "stacks" / part.name).exists():
                (folder / "stacks" / part.name).symlink_to(part)
    (paths.home() / "downloads").mkdir(exist_ok=True)
    (folder / "downloads").symlink_to(paths.home() / "downloads")
    return {"REPRO_KIT_HOME": str(folder)}


def source_tree(folder, release="1.0.0.post4", patch=""):
    """A release laid out as a built source tree. `patch` is Python that runs after its import."""
    package = stack_plan({"mxnet": release}).stack(Listener()).python_path[0] / "mxnet"
    shutil.copytree(package, folder / "python" / "mxnet", ignore=shutil.ignore_patterns("*.so*"))
    (folder / "lib").mkdir()
    for library in package.glob("*.so*"):
        (folder / "lib" / library.name).symlink_to(library)
    with (folder / "python" / "mxnet" / "__init__.py").open("a") as init:
        init.write(textwrap.dedent(patch))
    return folder


@contextmanager
def serving(respond):
    """A local web server. `respond(path)` gives the body as an iterable of bytes, or None for a 404."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = respond(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            with suppress(OSError):
                for block in body or ():
                    self.wfile.write(block)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def stub_driver():
    """NVIDIA's link-time `libcuda.so`, with which a CUDA build imports on a machine with no card.

    It installs as `lib/stubs/libcuda.so`, and MXNet looks for it under the name `libcuda.so.1`.
    """
    return conda_pins(paths.catalog_file("cuda")["stub_driver"])
