"""Pasted text to Python 3, with no MXNet. Each case gives the lines that must come out, by their numbers."""

import json
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, ROOT

from repro_kit.core.errors import KitError
from repro_kit.programs.script.notebook import read_cells
from repro_kit.programs.script.pasted.adapting import adapted
from repro_kit.programs.script.pasted.usual_names import missing_names

SHELL = "get_ipython()"


def lines_of(text):
    code = adapted(text.encode())
    lines = enumerate(code.source.split("\n"), 1)
    return {number: SHELL if SHELL in line else line for number, line in lines if line.strip()}, code


PASTED = {
    "a session with its banner and output": (
        "$ python\nPython 3.6.5 (default)\n>>> x = f(1)\n>>> x\n\n[nan]\n<NDArray 1 @cpu(0)>\n>>> ",
        {3: "x = f(1)", 4: "x"},
        ("session",),
    ),
    "a loop in a session": (
        ">>> for i in r:\n...     g(i)\n... \n0\n...\n9\n>>>h()",
        {1: "for i in r:", 2: "    g(i)", 7: "h()"},
        ("session",),
    ),
    "an indented session": ("    >>> a = [1,\n    ...      2]\n    >>> a\n    [1, 2]\n",
                            {1: "a = [1,", 2: "     2]", 3: "a"}, ("markdown", "session")),
    "a session whose later lines have no prompt": (
        ">>> with r():\n    y = f(x)\n>>> y\n[1.]\n",
        {1: "with r():", 2: "    y = f(x)", 3: "y"},
        ("session",),
    ),
    "a script that goes on as a session": (
        "import a\nb = 1\n>>> b\n1\n", {1: "import a", 2: "b = 1", 3: "b"}, ("session",),
    ),
    "IPython": (
        "In [1]: def f():\n   ...:     return 1\n   ...: \n\nIn [2]: %timeit f()\n1 ns\n\nIn [10]: f()\nOut[10]: 1\n",
        {1: "def f():", 2: "    return 1", 5: "f()", 8: "f()"},
        ("session",),
    ),
    "cells copied from a notebook's page": (
        "In [1]:\nimport a\nb = a.f()\nIn [2]:\nprint(b)\n[1.]\nIn [3]:\nb\nOut[3]:\nc\n",
        {2: "import a", 3: "b = a.f()", 5: "print(b)", 8: "b"},
        ("session",),
    ),
    "a session in Python 2": (">>> print 1\n1\n", {1: "print(1)"}, ("session", "python 2")),
    "Python 2 with no print statement": (
        "for i in range(n / 2):\n    f(i)\n", {1: "for i in range(n / 2):", 2: "    f(i)"}, ("python 2",),
    ),
    "a quotation": ("> import mxnet\n> if a:\n>     f()\n\nit gives []\n",
                    {1: "import mxnet", 2: "if a:", 3: "    f()"}, ("markdown",)),
    "lines in backticks": ("It dies.\n` a = mx.f()`\n\n`a.g()`\n", {2: "a = mx.f()", 4: "a.g()"}, ("markdown",)),
    "labels for prompts": ("```\nInput: a = nd.f()\n       a ** 2\n\nOutput: [ nan]\n```\n",
                           {2: "a = nd.f()", 3: "a ** 2"}, ("markdown", "session")),
    "a terminal's colours": ("\x1b[32mIn [1]: \x1b[0mf()\n", {1: "f()"}, ("characters", "session")),
    "IPython that would parse": ("In [1]: x = f()\nIn [2]: x\nOut[2]: 1\n", {1: "x = f()", 2: "x"}, ("session",)),
    "a fence": ("```python\nimport a\n```\n", {2: "import a"}, ("markdown",)),
    "a fence that is never closed": ("Try:\n~~~\nimport a\n", {3: "import a"}, ("markdown",)),
    "code on the fences' lines": ("```import a\na.f()```\n", {1: "import a", 2: "a.f()"}, ("markdown",)),
    "a fence in a list, and one in details": (
        "1. Run\n   ```\n   import a\n   ```\n<details>\n```\na.f()\n```\n</details>\n",
        {3: "import a", 7: "a.f()"},
        ("markdown",),
    ),
    "a quoted fence": ("> ```\n> import a\n> ```\n", {2: "import a"}, ("markdown",)),
    "indented code among prose": ("It fails:\n\n    import a\n    a.f()\n\nWhy?\n",
                                  {3: "import a", 4: "a.f()"}, ("markdown",)),
    "indentation": ("  x = 1\n  if x:\n      f()\n", {1: "x = 1", 2: "if x:", 3: "    f()"}, ("indented",)),
    "non-breaking spaces": ("if x:\n\xa0\xa0f()\n", {1: "if x:", 2: "  f()"}, ("characters",)),
    "Windows' line ends": ("```\r\nimport a\r\n```\r\n", {2: "import a"}, ("markdown",)),
    "Python 2": (
        "import cPickle\ntry:\n\tprint >>f, d.iteritems(), 1L\nexcept E, e:\n        print xrange(3),\n",
        {
            1: "import pickle",
            2: "try:",
            3: "        print(iter(d.items()), 1, file=f)",
            4: "except E as e:",
            5: "        print(range(3), end=' ')",
        },
        ("python 2",),
    ),
    "Python 2 with a session in its docstring": (
        '"""\n>>> f()\n```\n"""\nprint 1\n', {1: '"""', 2: ">>> f()", 3: "```", 4: '"""', 5: "print(1)"}, ("python 2",),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PASTED)
def test_each_line_of_code_keeps_its_number(name):
    text, right, how = PASTED[name]
    lines, code = lines_of(text)
    assert (lines, code.how, code.skipped) == (right, how, "")


@pytest.mark.parametrize(
    ("text", "right", "skipped"),
    [
        ("%matplotlib inline\nimport a\n!ls\n", {1: SHELL, 2: "import a", 3: SHELL}, "1, 3"),
        (">>> np.e\nTraceback\nNameError: name 'np'\n>>> f()\n", {4: "f()"}, "1"),
        ("f()\nTraceback (most recent call last):\n  File\nError\n", {1: "f()"}, "2 to 4"),
        (
            "Title: a bug\nimport a\n>>> b = a.f()\n\nprint (b * 2).g()\n[[ 0.  0.]\n [ 0.  0.]]\nBut why?\n",
            {2: "import a", 3: "b = a.f()", 5: "print((b * 2).g())"},
            "1",
        ),
        (
            "org/repo, no. 7\nThis is 0 (see below):\n\nimport a\nb = a.f()\nAnd then, later\nprint(b)\n[[ 0.  0.]]\n",
            {4: "import a", 5: "b = a.f()", 7: "print(b)"},
            "1 to 2, 6, 8",
        ),
        (
            "```\nSnippet:\n\nimport a\nprint(a.b)\n\noutput: [[ 0.  0.]\n  [ 0.]]\nExpected: \na.b is one.\n```\n",
            {4: "import a", 5: "print(a.b)"},
            "2, 7 to 10",
        ),
    ],
)
def test_what_is_skipped_is_listed(text, right, skipped):
    lines, code = lines_of(text)
    assert (lines, code.skipped) == (right, skipped)


def test_of_a_whole_report_only_the_code_is_kept():
    report = textwrap.dedent("""\
        ## Description
        from what I see, `f` is wrong.
        ```
        Traceback (most recent call last):
            import mxnet
        ```
        ```bash
        pip install mxnet
        ```
        ```
        def f(): return 1
        ```
        gives
        ```
        array([nan])
        ```
        ```
        f()
        ```
        """)
    lines, code = lines_of(report)
    assert (lines, code.skipped) == ({11: "def f(): return 1", 18: "f()"}, "4 to 5, 8, 15")


def test_a_mistake_in_a_fence_is_kept_so_that_it_is_told():
    assert lines_of("```\nx = 1\n```\n```\nimport a\nf(\n```\n")[0] == {2: "x = 1", 5: "import a", 6: "f("}


@pytest.mark.parametrize(
    "text",
    [
        "import a\n\ndef f(:\n\n    import b\n",
        '"""Use:\n\n>>> f()\n"""\ndef f(:\n    pass\n',
        "try:\n    import cPickle\nexcept ImportError:\n    import pickle\n",
        "print('a\xa0b')\n",
    ],
)
def test_a_broken_script_and_a_sound_one_are_left_as_they_are(text):
    assert adapted(text.encode()) is None


def test_no_script_of_the_projects_is_adapted():
    scripts = [*CASES.glob("*/train.py"), *(ROOT / "tests" / "reproducers").rglob("*.py")]
    assert len(scripts) > 40 and not any(adapted(script.read_bytes()) for script in scripts)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_script_that_windows_saved_is_read(encoding):
    assert adapted("print('é')\r\n".encode(encoding)).source == "print('é')\n"


def test_python_2_divides_as_it_did_unless_it_asks_otherwise():
    assert adapted(b"print 1 / 2").has_old_division
    assert not adapted(b"from __future__ import (absolute_import,\n division)\nprint 1 / 2").has_old_division


PIECES = [
    ">>> ",
    "... ",
    "In [1]: ",
    "```",
    "\n",
    "\n",
    "    ",
    "import a",
    "print 1",
    "x = (",
    ")",
    "%",
    "'''",
    "\t",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_text_raises_or_gains_lines(text):
    code = adapted(text.encode())
    assert code is None or code.source.rstrip().count("\n") <= text.count("\n")


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("nd.ones(np.e)", {"nd": "mxnet.ndarray", "np": "numpy"}),
        ("npx.set_np(); np.e", {"npx": "mxnet.numpy_extension", "np": "mxnet.numpy"}),
        ("def f(nn): return nn, gluon", {"gluon": "mxnet.gluon"}),
        ("import mxnet as mx\nnn = 3\ndef f(): return mx, nn, xrange", {"xrange": None}),
    ],
)
def test_only_the_names_that_are_never_bound_are_supplied(code, right):
    assert missing_names(code) == right


def notebook_3(*cells):
    stored = [{"cell_type": "code", "input": [cell], "language": "python", "outputs": []} for cell in cells]
    heading = {"cell_type": "heading", "level": 1, "source": ["A bug"], "metadata": {}}
    return {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [heading, *stored]}]}


def test_a_notebook_of_format_3_is_read_and_all_its_cells_share_one_python():
    Path("old.ipynb").write_text(json.dumps(notebook_3("%pylab\nx = 1 / 2", "print x")))
    first, second = read_cells(Path("old.ipynb"))
    assert first.skipped == ("%pylab",) and first.code.has_old_division
    assert (second.code.source, second.code.how) == ("print(x)\n", ("notebook 3", "python 2"))


def test_a_damaged_one_is_refused():
    Path("old.ipynb").write_text(
        json.dumps(notebook_3() | {"worksheets": [{"cells": [{"cell_type": "code"}, 3]}]})
    )
    with pytest.raises(KitError, match="cannot be read as a notebook"):
        read_cells(Path("old.ipynb"))


@pytest.mark.parametrize("slip", ["improt b", "print(a", "X = = 1", "for i in a", "else:", "Y = [1, 2"])
def test_a_slip_is_not_taken_for_prose(slip):
    assert adapted(f"import a\n{slip}\nprint(a)\n".encode()) is None


def test_what_another_framework_gives_is_left_out_unless_it_is_compared_in_code():
    report = "```\nimport mxnet as mx\n```\nAnd there:\n```\nimport torch\n```\n"
    assert lines_of(report)[0] == {2: "import mxnet as mx"}
    assert 6 in lines_of(report + "```\nprint(mx.f() - torch.f())\n```\n")[0]


def test_a_name_that_only_a_later_block_imports_is_supplied():
    assert missing_names("a = np.ones(3)\nimport numpy as np\n") == {"np": "numpy"}
    assert missing_names("def f():\n    return np.ones(3)\nimport numpy as np\nf()") == {}
