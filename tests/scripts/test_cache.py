"""The cache stays under its size limit, and what a killed command left in it is swept."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import KIT, ROOT, eventually, home_with, trained

from repro_kit import KitError, Spec
from repro_kit.io.claims import PRUNED
from repro_kit.runs.pruning import size_limit, tidy_cache

QUICKEST = {"mxnet": "1.0.0.post4", "device": "cpu"}
MB = 10**6


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("REPRO_KIT_HOME", home_with(folder, Spec("ptb-lm", **QUICKEST))["REPRO_KIT_HOME"])
    (folder / "downloads").unlink()  # the usual cache's, which these tests must not sweep
    return folder


def entry(home, name, hours_old):
    """Of 1 MB."""
    (home / name).mkdir(parents=True)
    (home / name / "file").write_bytes(os.urandom(MB))
    os.utime(home / name, (time.time() - 3600 * hours_old,) * 2)
    return home / name


@contextmanager
def another_command(code):
    """It has run `code` and waits, until it is killed at the end."""
    imports = "".join(
        f"from repro_kit.io.{module} import *\n" for module in ("claims", "folders", "temporary")
    )
    program = f"{imports}{code}\nprint(flush=True)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, **pipes) as process:
        assert process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def test_the_oldest_go_first_whatever_their_kind_and_the_rest_of_the_cache_stays(home):
    lasting = [
        entry(home, f"{kind}/a", 99) for kind in ("stacks", "panels", "baselines", "downloads", "snippets")
    ]
    entries = [entry(home, f"{kind}/a", 50 - number) for number, kind in enumerate(PRUNED)]
    tidy_cache(10 * MB)
    assert all(map(os.path.exists, entries))
    tidy_cache(3 * MB)
    assert list(filter(os.path.exists, entries)) == entries[-2:]
    tidy_cache(0)
    assert not any(map(os.path.exists, entries)) and all(map(os.path.exists, lasting))


def test_what_a_live_command_uses_or_a_verdict_has_just_named_stays(home):
    used, named, older = (
        entry(home, "commits/a", 9),
        entry(home, "outputs/new", 0),
        entry(home, "outputs/old", 1),
    )
    with another_command(f"ensure_folder(Path('{used}/tree'), lambda *folders: None, Listener())"):
        tidy_cache(0)
        assert (used.exists(), named.exists(), older.exists()) == (True, True, False)
    tidy_cache(0)
    assert os.listdir(home / "commits") == []


def test_the_cache_is_gone_through_only_when_its_total_says_so(home):
    tidy_cache(MB // 2)
    old = entry(home, "inputs/a", 9)
    tidy_cache(MB // 2)
    assert old.exists()
    tidy_cache(MB // 2, old)
    assert not old.exists()


def test_what_a_killed_command_left_is_swept_and_not_before(home):
    code = f"""
held = temporary_folder(), scratch_folder(Path("{home}/stacks/half"), Listener())
tapes, half = (each.__enter__() for each in held)
(tapes / "closed").mkdir(mode=0)
short_folder(tapes)"""
    with another_command(code):
        (short,) = (link.readlink() for link in home.glob("temporary/*/repro-kit-*"))
        tidy_cache(0)
        assert short.exists() and (home / "stacks/.half.partial").exists()
    (home / ".usage.json").unlink()
    tidy_cache(MB)
    assert os.listdir(home / "temporary") == [] and not short.exists()
    assert not (home / "stacks/.half.partial").exists()


@pytest.mark.full
def test_a_killed_run_is_swept_by_the_next(home):
    Path("s.py").write_text("import time; time.sleep(600)")
    words = ["run", "s.py", "--mxnet", "1.0.0.post4", "--device", "cpu", "--against", "threads=2"]
    with subprocess.Popen([*KIT, *words], stderr=subprocess.DEVNULL) as command:
        eventually(lambda: any(home.glob("scratch/*/journal")))
        command.kill()
    left = [link.readlink() for link in home.glob("scratch/*/repro-kit-*")]
    Path("s.py").write_text("import mxnet")
    trained("s.py", **QUICKEST)
    assert left and not any(map(os.path.exists, left)) and os.listdir(home / "scratch") == []


def test_a_run_prunes_older_outputs_and_names_only_those_that_are_there(home, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_CACHE_LIMIT", "1.5MB")
    old = entry(home, "outputs/old", 1)
    Path("s.py").write_text(f"import os, mxnet; open('a', 'wb').write(os.urandom({MB}))")
    time.sleep(0.03)  # a file that changed within the clock's last tick proves nothing
    first = trained("s.py", **QUICKEST)
    assert os.listdir(first.outputs) == ["a"] and not old.exists()
    assert trained("s.py", **QUICKEST).outputs == first.outputs
    shutil.rmtree(home / "outputs")
    again = trained("s.py", **QUICKEST)
    assert (again.seconds, again.outputs) == (first.seconds, "")


def test_the_limit_is_read_as_people_write_it(monkeypatch):
    for text, size in {"": 10_000 * MB, "500MB": 500 * MB, "1.5 gb": 1500 * MB, "2G": 2000 * MB}.items():
        monkeypatch.setenv("REPRO_KIT_CACHE_LIMIT", text)
        assert size_limit() == size
    monkeypatch.setenv("REPRO_KIT_CACHE_LIMIT", "20")
    with pytest.raises(KitError, match="a size such as 500MB"):
        size_limit()
