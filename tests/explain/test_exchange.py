"""Exchanging the Python of two made-up releases of a made-up package, and the search for the fewest functions."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_kit.investigate.explain.causes.function.calls import Calls
from repro_kit.investigate.explain.causes.function.changes import Changes
from repro_kit.investigate.explain.causes.function.diff import diff_of
from repro_kit.investigate.explain.causes.function.fewest import Outcome, Search
from repro_kit.investigate.explain.causes.function.patch import write_patch
from repro_kit.investigate.explain.causes.function.source import Package


def release(version, modules):
    """As if every one of its functions had run."""
    folder = Path(version, "shop")
    folder.mkdir(parents=True)
    modules = {"till": modules} if isinstance(modules, str) else modules
    for name, code in {"__init__": f"__version__ = {version!r}", **modules}.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(code))
    package = Package(folder)
    found = (m.definition_at(line + 1) for m in package.modules.values() for line in range(len(m.lines)))
    ran = {each: "" for each in found if each and not each.is_a_value}
    return Calls(package, f"Shop {version}", version, ran)


def changes_between(ours, theirs):
    return Changes(release("1", ours), release("2", theirs))


def printed(version, code):
    done = subprocess.run([sys.executable, "-c", code], cwd=version, capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


# Our release, theirs, what differs, and an expression that only theirs makes 2.
EXCHANGES = {
    "a function that another module has imported": (
        {"till": "def total(): return 1", "front": "from .till import total"},
        {"till": "def total(extra=1): return 1 + extra", "front": "from .till import total"},
        ["total"],
        "front.total()",
    ),
    "a helper and an import that only they have": (
        {"till": "def total(): return 1", "front": ""},
        {
            "till": "from .front import rounded\ndef total(): return rounded(1.5)",
            "front": "import math\nSTEP = 1\ndef rounded(x): return math.floor(x) + STEP",
        },
        ["total"],
        "till.total()",
    ),
    "a relative import inside the function": (
        {"till": "def total(): return 1", "front": "PRICE = 2"},
        {"till": "def total():\n from .front import PRICE\n return PRICE", "front": "PRICE = 2"},
        ["total"],
        "till.total()",
    ),
    "super() and a private name": (
        "class A:\n def n(self): return 1\nclass B(A):\n __one = 1\n def n(self): return 0",
        "class A:\n def n(self): return 1\nclass B(A):\n __one = 1\n def n(me): return super().n() + me.__one",
        ["B.n"],
        "till.B().n()",
    ),
    "a new method that a changed one calls": (
        "class A:\n def n(self): return 1",
        "class A:\n def n(self): return self.twice()\n @staticmethod\n def twice(): return 2",
        ["A.n"],
        "till.A().n()",
    ),
    "a method that only they override": (
        "class A:\n def n(self): return 1\nclass B(A): pass",
        "class A:\n def n(self): return 1\nclass B(A):\n def n(self): return 2",
        ["B.n"],
        "till.B().n()",
    ),
    "a method that only we override": (
        "class A:\n def n(self): return 2\nclass B(A):\n def n(self): return 1",
        "class A:\n def n(self): return 2\nclass B(A): pass",
        ["B.n"],
        "till.B().n()",
    ),
    "a special method that only they have": (
        "class A:\n def n(self): pass",
        "class A:\n def n(self): pass\n def __int__(self): return 2",
        ["A.__int__"],
        "int(till.A())",
    ),
    "another base": (
        "class A:\n def n(self): return 2\nclass B(A):\n def n(self): return 1\nclass C(B):\n def m(self): pass",
        "class A:\n def n(self): return 2\nclass B(A):\n def n(self): return 1\nclass C(A):\n def m(self): pass",
        ["C", "C.n"],
        "till.C().n()",
    ),
    "a property's setter": (
        "class A:\n @property\n def n(self): return self.x\n @n.setter\n def n(self, x): self.x = x",
        "class A:\n @property\n def n(self): return self.x\n @n.setter\n def n(self, x): self.x = 2 * x",
        ["A.n"],
        "[setattr(a, 'n', 1) or a.n for a in [till.A()]][0]",
    ),
    "a value": (
        "RATE = 1\ndef total(): return RATE",
        "RATE = 2\ndef total(): return RATE",
        ["RATE"],
        "till.total()",
    ),
    "a class that has moved": (
        {"till": "class A:\n def n(self): return 1"},
        {"till": "from .back import A", "back": "class A:\n def n(self): return 2"},
        ["A.n"],
        "till.A().n()",
    ),
    "quotes and backslashes": (
        "def total(): return 1",
        "def total(): return len('''\\\\\"\"\"''' + \"'''\") - 5",
        ["total"],
        "till.total()",
    ),
}


@pytest.mark.parametrize("name", EXCHANGES)
def test_a_patch_carries(name):
    ours, theirs, names, expression = EXCHANGES[name]
    changes = changes_between(ours, theirs)
    assert [each.name for each in changes.candidates] == names
    imports = f"from shop import {', '.join(file.stem for file in Path('1/shop').glob('[!_]*.py'))}\n"
    assert printed("1", f"{imports}print({expression})") != "2"
    for change in changes.candidates:  # each of these is enough
        patch = write_patch([change], changes).text
        assert printed("1", f"{imports}{patch}print({expression})") == "2", patch


def test_a_patch_says_where_it_is_from_and_touches_no_other_release_and_no_name_of_the_script():
    changes = changes_between("def total(): return 1", "import math\ndef total(): return math.floor(2.5)")
    patch = write_patch(changes.candidates, changes).text
    assert patch.startswith("# total from Shop 2, under the Apache License 2.0, for Shop 1.")
    script = f"import shop.till\ntotal = math = 7\n{patch}print(shop.till.total(), total, math)"
    assert printed("1", script) == "2 7 7"
    Path("1/shop/__init__.py").write_text("__version__ = '1.1'")
    assert printed("1", script) == "1 7 7"


def test_a_docstring_a_comment_and_the_layout_are_no_change():
    theirs = 'def total():\n    """The sum."""\n    # at last\n    return (\n        1\n    )'
    assert changes_between("def total(): return 1", theirs).candidates == []


def test_a_function_needs_the_constructor_that_sets_its_new_attribute():
    changes = changes_between(
        "class A:\n def __init__(self): pass\n def n(self): return 1",
        "class A:\n def __init__(self): self.rate = 2\n def n(self): return self.rate",
    )
    constructor, method = changes.candidates
    assert changes.completed([method]) == (constructor, method)
    assert changes.completed([constructor]) == (constructor,)


def test_the_diff_shows_the_base_that_brings_another_method():
    changes = changes_between(*EXCHANGES["another base"][:2])
    assert diff_of(changes.candidates[1:], changes).splitlines() == [
        "--- shop/till.py (Shop 1)",
        "+++ shop/till.py (Shop 2)",
        "@@ -5 +5 @@ C",
        "-class C(B):",
        "+class C(A):",
        "@@ -4 +2 @@ C.n (-: from B, +: from A)",
        "- def n(self): return 1",
        "+ def n(self): return 2",
    ]


def search_with(outcome):
    return Search(lambda sets: (outcome(set(each)) for each in sets), lambda n: n // 8, lambda n: n // 2)


@given(st.sets(st.integers(0, 29), min_size=1, max_size=4), st.sets(st.integers(0, 29), max_size=5))
def test_the_search_finds_what_is_needed_beside_functions_that_cannot_run(needed, breaking):
    def outcome(chosen):
        if broken := chosen & (breaking - needed):
            return Outcome("broken", min(broken))
        return Outcome("cured" if needed <= chosen else "same")

    assert set(search_with(outcome).fewest(range(30))) == needed


def test_the_search_gets_past_a_function_that_breaks_the_run_in_silence():
    def outcome(chosen):
        return Outcome("broken" if 20 in chosen else "cured" if {1, 9} <= chosen else "same")

    assert search_with(outcome).fewest(range(30)) == (1, 9)


def test_two_functions_that_only_need_each_other_are_left_out():
    def outcome(chosen):
        return Outcome("broken" if len(chosen & {0, 2}) == 1 else "cured" if 1 in chosen else "same")

    assert search_with(outcome).fewest(range(3)) == (1,)


def test_one_trial_shows_that_nothing_cures():
    tried = []
    assert search_with(lambda chosen: tried.append(chosen) or Outcome("same")).fewest(range(30)) == ()
    assert len(tried) == 1
