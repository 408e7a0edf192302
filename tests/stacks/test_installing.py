"""Installs that go wrong, against a local package index."""

import hashlib
import io
import os
import random
import resource
import subprocess
import sys
import threading
import zipfile
from types import SimpleNamespace

import pytest
from support import eventually, home_with, kit, serving

from repro_kit import Spec

CONTENT = random.Random(0).randbytes(2_000_000)
FILE = "demo-1.0-py3-none-any.whl"
INSTALL = """
import sys
from repro_kit.cli.terminal import TerminalListener
from repro_kit.core.errors import KitError
from repro_kit.stacks.pins import WheelPin
from repro_kit.stacks.wheels import install_wheel
try:
    install_wheel(WheelPin("demo", "1.0", sys.argv[1], sys.argv[2], 0), TerminalListener())
except KitError as error:
    sys.exit(str(error))
"""


@pytest.fixture
def index(tmp_path):
    """Serves half of the wheel, then the rest once `go_on` is set."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr("demo/library.so", CONTENT)
    body, go_on, downloads = archive.getvalue(), threading.Event(), []

    def halves():
        downloads.append(FILE)
        yield body[:1_000_000]
        go_on.wait(120)
        yield body[1_000_000:]

    def install(**options):
        env = os.environ | {"REPRO_KIT_HOME": str(tmp_path), "PIP_INDEX_URL": url}
        command = [sys.executable, "-c", INSTALL, FILE, hashlib.sha256(body).hexdigest()]
        return subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True, **options)

    with serving(
        lambda path: halves() if path.endswith(".whl") else [f'<a href="/{FILE}">x</a>'.encode()]
    ) as url:
        stacks = tmp_path / "stacks"
        yield SimpleNamespace(
            install=install,
            go_on=go_on,
            downloads=downloads,
            stacks=stacks,
            library=stacks / "demo-1.0/demo/library.so",
        )
        go_on.set()


def folders(index):
    return sorted(path.name for path in index.stacks.iterdir() if path.is_dir())


def test_a_kill_during_an_install_leaves_no_half_and_the_next_one_clears_up(index):
    killed = index.install()
    eventually(lambda: index.downloads)
    killed.kill()
    killed.communicate()
    assert not (index.stacks / "demo-1.0").exists()
    index.go_on.set()
    assert index.install().wait() == 0
    assert index.library.read_bytes() == CONTENT and folders(index) == ["demo-1.0"]


def test_two_kernels_installing_one_stack_download_it_once(index):
    first = index.install()
    eventually(lambda: index.downloads)
    second = index.install()
    assert "Waiting for another process" in second.stderr.readline()
    index.go_on.set()
    assert (first.wait(), second.wait(), len(index.downloads)) == (0, 0, 1)
    assert index.library.read_bytes() == CONTENT


def test_a_disk_that_fills_up_is_explained_and_leaves_nothing(index):
    # Simulated by a limit on file size, which fails the same writes and needs no root.
    index.go_on.set()
    failed = index.install(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    assert "Free some space" in failed.communicate()[1]
    assert folders(index) == []
    assert index.install().wait() == 0 and index.library.read_bytes() == CONTENT


@pytest.mark.parametrize(
    "damage",
    [os.unlink, lambda path: path.write_bytes(b"short"), lambda path: path.write_bytes(CONTENT[::-1])],
)
def test_a_damaged_stack_is_installed_again(index, damage):
    index.go_on.set()
    index.install().wait()
    damage(index.library)
    assert "is damaged" in index.install().communicate()[1]
    assert index.library.read_bytes() == CONTENT


def test_a_corrupt_package_exits_128_and_is_not_installed(tmp_path):
    home = home_with(tmp_path / "home", Spec("any", mxnet="1.0.0.post4"))
    page = b'<a href="/mxnet-1.5.0-py2.py3-none-manylinux1_x86_64.whl">x</a>'
    with serving(lambda path: [page]) as url:
        only_there = {"PIP_INDEX_URL": url, "PIP_EXTRA_INDEX_URL": url, "PIP_FIND_LINKS": url}
        done = kit("run", "nmt", "--mxnet", "1.5.0", "--device", "cpu", env=home | only_there)
    assert done.returncode == 128 and "is corrupt" in done.stderr and "Nothing was installed" in done.stderr
    assert not (tmp_path / "home" / "stacks" / "mxnet-1.5.0").exists()


def test_a_stack_can_be_removed(index, tmp_path):
    index.go_on.set()
    index.install().wait()
    assert kit("stacks", "remove", "demo-1.0", env={"REPRO_KIT_HOME": str(tmp_path)}).returncode == 0
    assert folders(index) == []
