"""What a script's run read, and that a good side is cached only while that stays as it was."""

import hashlib
import os
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from support import kit

import repro_kit
from repro_kit import Listener, Spec
from repro_kit.compare.differences import NewInputs
from repro_kit.io.storage import file_hash
from repro_kit.programs.script import files
from repro_kit.programs.script.layer import LARGEST_COPY
from repro_kit.runs.plan import make_plan, stack_plan
from repro_kit.runs.train import train

QUICKEST = Spec("s.py", mxnet="1.0.0.post4", device="cpu")
PRINTS_A_TOKEN = "\nimport os, mxnet; print(int.from_bytes(os.urandom(6), 'big'))"


def cached_run(**settings):
    time.sleep(0.03)  # a file that changed within the clock's last tick proves nothing
    run = train(make_plan(QUICKEST.changed(settings)), Listener(), cached=True)
    assert run.status == "finished", f"{run.ending}\n{run.details}"
    return run


@pytest.mark.parametrize("way", ["", "copy"])
def test_large_data_that_is_only_read_is_not_copied(way, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_FILES", way)
    with (tmp_path / "data.bin").open("wb") as data:
        data.truncate(LARGEST_COPY + 1)
    Path("s.py").write_text("import os, mxnet; print(os.fstat(os.open('data.bin', os.O_RDONLY)).st_ctime_ns)")
    run = cached_run()
    assert run.output.endswith(str(os.stat("data.bin").st_ctime_ns))
    assert "data.bin" in run.inputs and not run.outputs


@pytest.mark.parametrize("way", ["", pytest.param("copy", marks=pytest.mark.full)])
def test_all_that_a_run_imports_or_might_is_part_of_its_proof(way, tmp_path, tmp_path_factory, monkeypatch):
    """One run is made, and its proof is then held against each change in turn."""
    monkeypatch.setenv("REPRO_KIT_FILES", way)
    library, on_the_path = tmp_path_factory.mktemp("library"), tmp_path_factory.mktemp("on the path")
    stack = stack_plan(QUICKEST.settings()).stack(Listener())
    for file in (
        "edited.py",
        "package/__init__.py",
        "package/part.py",
        "shadowed.py",
        "compiled.py",
        "loaded",
    ):
        (library / file).parent.mkdir(exist_ok=True)
        (library / file).touch()
    for file in ("by_variable.py", "sitecustomize.py"):
        (on_the_path / file).touch()
    subprocess.run([stack.python, "-m", "compileall", "-qb", library / "compiled.py"], check=True)
    (library / "compiled.py").unlink()
    with zipfile.ZipFile(library / "some.zip", "w") as archive:
        archive.writestr("zipped.py", "")
    Path("packed.bz2").touch()
    Path("moved").touch()
    Path("s.py").write_text(
        f"import bz2, imp, os, sys; sys.path += ['later', '{library}', '{library}/some.zip']\n"
        "import edited, package.part, shadowed, compiled, zipped, by_variable\n"
        f"imp.load_source('loaded', '{library}/loaded'); bz2.open('packed.bz2')\n"
        "os.rename('moved', 'renamed'); open('renamed')\n"
        "try: import optional\nexcept ImportError: pass" + PRINTS_A_TOKEN
    )
    env = {"PYTHONPATH": os.pathsep.join(map(str, [on_the_path, *stack.python_path]))}
    proofs = []
    monkeypatch.setattr("repro_kit.runs.cache.store", lambda entry, run, proof: proofs.append(proof))
    cached_run(env=env)
    (proof,), still_holds = proofs, make_plan(QUICKEST).program.still_holds
    (library / "unrelated.py").touch()
    assert still_holds(proof)
    edited = ("edited.py", "package/part.py", "compiled.pyc", "some.zip", "loaded")
    changed = [
        library / name for name in (*edited, "optional.py", "package/part.cpython-36m-x86_64-linux-gnu.so")
    ]
    changed += [on_the_path / name for name in ("by_variable.py", "sitecustomize.py", "json.py")]
    changed += [tmp_path / name for name in ("shadowed.py", "edited/__init__.py", "later/shadowed.py")]
    changed += [tmp_path / "packed.bz2", tmp_path / "moved"]
    for file in changed:
        holding = {seen: state for seen, state in proof.items() if still_holds({seen: state})}
        file.parent.mkdir(exist_ok=True)
        with file.open("a") as opened:
            opened.write(" ")
        assert not still_holds(holding), file


@pytest.mark.parametrize(
    "line",
    [
        "import own._bisect",
        pytest.param("import ctypes; ctypes.CDLL(None)", marks=pytest.mark.full),
        "import multiprocessing as m\nif __name__ == '__main__': m.get_context('spawn').Process().start()",
    ],
)
def test_a_run_with_code_that_no_hook_sees_is_not_cached(line, monkeypatch):
    (extension,) = (
        stack_plan(QUICKEST.settings()).stack(Listener()).python.parent.parent.glob("lib/*/*/_bisect.*.so")
    )
    Path("own").mkdir()
    Path("own", extension.name).write_bytes(extension.read_bytes())
    Path("s.py").write_text(line + PRINTS_A_TOKEN)
    monkeypatch.setattr("repro_kit.runs.cache.store", lambda *stored: pytest.fail("it was cached"))
    cached_run()


def test_a_large_files_checksum_serves_later_commands_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(files, "_WORTH_KEEPING", 1)
    hashed = []
    monkeypatch.setattr(files, "file_hash", lambda path: hashed.append(path) or file_hash(path))
    for content in (b"a", b"b"):
        Path("data").write_bytes(content)
        time.sleep(0.03)
        for _ in range(2):
            files._hash_once.cache_clear()  # as in a new command
            found = files.hashes_of(QUICKEST.changed({"directory": str(tmp_path)}), [str(tmp_path / "data")])
            assert found == {"data": hashlib.sha256(content).hexdigest()}
    assert len(hashed) == 2


def test_a_folder_is_listed_in_the_same_order_on_any_disk():
    names = [f"{number:02}" for number in range(20)]
    for name in reversed(names):
        Path("data", name).mkdir(parents=True)
    Path("s.py").write_text(
        "import os, mxnet; print(os.listdir('data'), [e.name for e in os.scandir('data')])"
    )
    assert cached_run().output.endswith(f"{names} {names}")


def test_a_run_is_reused_until_something_that_it_saw_changes(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "helper.py").write_text("")
    (tmp_path / "weights.json").write_text(
        '{"nodes": [{"op": "null", "name": "a", "inputs": []}], "arg_nodes": [0], "heads": [[0, 0]]}'
    )
    (tmp_path / "s.py").write_text(
        "import glob, os, helper, mxnet as mx\n"
        "glob.glob('data/*'), os.path.exists('resume'), mx.sym.load('weights.json')\n"
        "print(int.from_bytes(os.urandom(6), 'big'))"
    )

    def token():
        return cached_run().output

    seen = [token()]
    (tmp_path / "unrelated.txt").touch()
    assert token() == seen[0] and seen[0][-1].isdigit()
    for name in ("data/b.txt", "resume", "weights.json", "helper.py"):
        with (tmp_path / name).open("a") as file:
            file.write(" ")
        seen.append(token())
    assert len(set(seen)) == len(seen)
    (tmp_path / "helper.py").write_text("import os; os.system('true')")
    assert token() != token()


@pytest.mark.full
def test_a_saved_baseline_is_not_used_once_a_new_file_is_read(compared, tmp_path):
    (tmp_path / "a.txt").write_text("1")
    compared("import glob; print(mx.nd.array([np.loadtxt(name) for name in glob.glob('*.txt')]).sum())")
    stack = {"mxnet": "1.0.0.post4", "device": "cpu"}
    repro_kit.save_baseline("my train.py", "good.json", **stack)
    assert repro_kit.run("my train.py", baseline="good.json", **stack).verdict == "matches"
    (tmp_path / "b.txt").write_text("2")
    result = repro_kit.run("my train.py", baseline="good.json", **stack)
    assert (result.verdict, result.differences[0]) == ("cannot-tell", NewInputs(("b.txt",)))


def test_a_notebook_runs_without_its_magics_and_travels_without_its_outputs(tmp_path):
    import nbformat.v4 as v4

    cells = [
        "%matplotlib inline\n!pip install mxnet\nimport os, mxnet as mx",
        "%%bash\nexit 1",
        "%%time\ntext = ('%d'\n% 3)\n%time x = mx.nd.ones(2) * int(text)",
        "\nx + (os.environ['SIDE'] == 'run')",
    ]
    stale = [v4.new_output("stream", text="a private output")]
    notebook = v4.new_notebook(
        cells=[v4.new_markdown_cell("!no"), *(v4.new_code_cell(c, outputs=stale) for c in cells)]
    )
    (tmp_path / "bug.ipynb").write_text(v4.writes(notebook))
    result = repro_kit.run(
        "bug.ipynb", mxnet="1.0.0.post4", device="cpu", env="SIDE=run", against="env.SIDE=good"
    )
    gap = result.differences[0].gap
    assert (result.verdict, gap.expected.place) == ("diverges", "cell 4, line 2")
    assert (gap.found.numbers, gap.expected.numbers) == ((4, 4), (3, 3))
    assert (
        "`%matplotlib inline` (cell 1), `!pip install mxnet` (cell 1) and `%%bash` (cell 2)" in result.scope
    )
    report = repro_kit.write_report(result, "report.ipynb")
    assert report.included == ("bug.ipynb",) and "a private output" not in report.notebook.read_text()
    assert repro_kit.replay("report.ipynb", trust=True).reproduces
    with pytest.raises(repro_kit.KitError, match="is a report"):
        repro_kit.run("report.ipynb", against="mxnet=1.5.0")


def test_a_module_and_both_outputs_of_its_crash_travel_in_a_report(tmp_path):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/__init__.py").touch()
    (tmp_path / "pkg/sizes.py").write_text("import os; N = len(os.environ['SIDE'])")
    (tmp_path / "pkg/check.py").write_text(
        "from .sizes import N\nimport mxnet\nprint('size', N)\nassert N == 4"
    )
    result = repro_kit.run(
        "-m pkg.check", mxnet="1.0.0.post4", device="cpu", env="SIDE=run", against="env.SIDE=good"
    )
    assert (result.verdict, result.to_dict()["good_side_details"]) == ("crashes", "size 4")
    assert result.command.startswith("repro-kit run -m pkg.check ")
    report = repro_kit.write_report(result, "report.ipynb", include="output")
    assert set(report.included) == {"pkg/__init__.py", "pkg/sizes.py", "pkg/check.py"}
    assert "size 3" in report.issue.read_text() and "size 4" in report.issue.read_text()
    (tmp_path / "pkg").rename(tmp_path / "gone")
    assert repro_kit.replay("report.ipynb", trust=True).reproduces


def test_a_modules_chart_is_named_after_the_module(tmp_path):
    (tmp_path / "check.py").write_text("import mxnet\nprint('step 1 loss=0.5')")
    kit("run", "-m", "check", "--mxnet", "1.0.0.post4", "--device", "cpu", "--against", "threads=1")
    assert [chart.name for chart in tmp_path.glob("repro-out/*.png")] == ["check.png"]


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        ("-m absent.train", "no module absent.train"),
        ("-m train.py", "a module's name"),
        ("cut.ipynb", "as a notebook"),
    ],
)
def test_what_cannot_be_run_is_refused_at_once(tmp_path, workload, words):
    (tmp_path / "cut.ipynb").write_text('{"cells": [')
    with pytest.raises(repro_kit.KitError, match=words):
        repro_kit.run(workload, against="mxnet=1.5.0")


def test_a_pythonpath_of_the_users_is_added_to_the_stacks(compared, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "helper.py").write_text("SIZE = 2")
    assert (
        compared("import helper; print(mx.nd.ones(helper.SIZE))", env={"PYTHONPATH": "lib"}).verdict
        == "matches"
    )


@pytest.mark.parametrize(("then", "is_an_input"), [("", False), ("open('log').read()", True)])
def test_a_file_that_is_appended_to_is_an_input_only_if_it_is_read(compared, then, is_an_input):
    Path("log").write_text("earlier")
    assert ("log" in compared(f"open('log', 'a').close(); {then}").recording.inputs) is is_an_input
