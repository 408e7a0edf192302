"""The manual's Python examples, run as they stand."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import ROOT

from repro_kit import Listener
from repro_kit.runs.plan import stack_plan

pytestmark = pytest.mark.real_faults
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"(?ms)^ *```python\n(.*?)^ *```", page.read_text())
    return list(map(textwrap.dedent, blocks))


def test_no_example_is_left_out():
    counts = {page.name: len(examples(page)) for page in PAGES if examples(page)}
    assert counts == {"development.md": 3, "explain.md": 1, "python.md": 1}


def test_the_python_interface_prints_what_its_comment_says(capsys):
    (source,) = examples(ROOT / "docs" / "python.md")
    exec(source, {})
    assert capsys.readouterr().out.strip() == re.search(r"print\(.*\) +# (.*)", source)[1]
    assert Path("bug.ipynb").is_file()


@pytest.mark.parametrize(("mxnet", "fails"), [("1.6.0", True), ("1.9.1", False)])
def test_the_reproducer_fails_only_on_its_bad_release(mxnet, fails):
    (source,) = examples(ROOT / "docs" / "explain.md")
    stack = stack_plan({"mxnet": mxnet}).stack(Listener())
    done = subprocess.run(
        [stack.python, "-c", source], env=stack.environment(), capture_output=True, text=True
    )
    assert (done.returncode != 0, "AssertionError" in done.stderr) == (fails, fails)


def test_a_workload_can_be_added_as_the_recipe_says():
    entry, recipe, model = examples(ROOT / "docs" / "development.md")
    package = shutil.copytree(ROOT / "repro_kit", Path("repro_kit"))
    Path("data").symlink_to(ROOT / "data")
    with (package / "core" / "workloads.py").open("a") as workloads:
        workloads.write(f"WORKLOADS |= {{{entry}}}")
    (package / "programs" / "builtin" / "recipes" / "bigram.py").write_text(recipe)
    (package / "worker" / "builtin" / "bigram.py").write_text(model)
    command = [
        sys.executable,
        "-m",
        "repro_kit",
        "run",
        "bigram",
        "--mxnet",
        "1.5.0",
        "--device",
        "cpu",
        "--json",
    ]
    found = json.loads(subprocess.check_output(command))
    assert found["verdict"] == "matches" and found["curves"]["loss"][-1] < found["curves"]["loss"][0]
