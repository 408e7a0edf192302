"""One word for each thing: the words that were dropped stay out of what a user reads."""

import ast
import json
import re

import pytest
from support import ROOT

# With what to say instead.
DROPPED = {
    r"good side|known.good|\breferences?\b": "baseline",
    r"(failing|bad) side": "the run",
    r"way round": "workaround",
    # The command, MXNet's operator and a stack trace keep their names.
    r"(?<![`/.])\bstacks?\b(?![`/(]|\.md| trace| (list|install|remove|python)\b)": "release",
    r"\bnudg": "reruns, or a tiny change to the weights",
    r"\btap(e|ed|es|ing)\b": "record",
    r"\bevened\b": "what was made the same",
    r"\bscope\b": "what the verdict covers",
}


def sentences_in(source):
    """Its strings of several words, but for docstrings."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings and " " in node.value:
            yield node.value


def objections(texts):
    return [
        f"{where}: say “{word}” in “{text[max(0, found.start() - 30) : found.end() + 30]}”"
        for where, text in texts
        for pattern, word in DROPPED.items()
        for found in re.finditer(pattern, text, re.IGNORECASE)
    ]


def test_no_sentence_of_the_package_has_a_dropped_word():
    files = (ROOT / "repro_kit").rglob("*.py")
    texts = [(file.relative_to(ROOT), text) for file in files for text in sentences_in(file.read_text())]
    assert len(texts) > 1000 and objections(texts) == []


def test_no_notebook_has_a_dropped_word():
    files = [file for file in (ROOT / "notebooks").rglob("*.ipynb") if ".ipynb_checkpoints" not in file.parts]
    texts = [
        (file.name, "".join(cell["source"]))
        for file in files
        for cell in json.loads(file.read_text())["cells"]
    ]
    assert len(texts) > 50 and objections(texts) == []


def test_the_manual_has_a_dropped_word_only_where_it_defines_one():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    generated_or_code = r"(?s)<!-- (?!end).*?<!-- end -->|```.*?```|`[^`]*`"
    texts = [(page.name, re.sub(generated_or_code, "", page.read_text())) for page in pages]
    assert {found.partition(" in “")[0] for found in objections(texts)} == {
        "stacks.md: say “release”",  # what the `stacks` command installs
        "verdicts.md: say “reruns, or a tiny change to the weights”",  # how noise is measured
    }


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ('print(f"The good side is {side}, on this stack.")', 2),
        ('"""The good side."""\nkey = found["stack"]', 0),
        ('text = "See `repro-kit stacks list`, or the C++ stack trace."', 0),
    ],
)
def test_the_scan_finds_sentences_and_passes_over_names(source, count):
    assert len(objections(("here", text) for text in sentences_in(source))) == count
