"""What a report opens with, and that what it claims and advises holds for its reader."""

import shlex
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest

import repro_kit as kit
from repro_kit.investigate.answer import Answer, of_findings
from repro_kit.record.baseline import Noise
from repro_kit.report.reading import read_report
from repro_kit.report.unpacking import unpack
from tests.report.made_up import exported, result_of, script

PATCH = "net.hybridize(False)\n"
ANSWER = Answer(
    "Other.", "train.py:3.", "The <b>cause</b> | here.", "The run.", "Fixed.", "Move.", patch=PATCH
)


def explained(result, **fields):
    return kit.Explanation("A paragraph.", result.command_for("explain"), answer=ANSWER, **fields)


def test_the_notebook_and_the_issue_text_open_with_the_table_which_is_read_back():
    result = result_of(script())
    report = kit.write_report(result, "bug.ipynb", findings=[explained(result)])
    for text in (report.issue.read_text(), nbformat.read(report.notebook, 4).cells[0].source):
        opening = text.partition("<details>")[0]
        assert "| What differs | The loss differs from step 2. |" in opening
        assert (
            "| The cause | The `<b>cause</b>` `¦` here. |" in opening and f"```python\n{PATCH}```" in opening
        )
        assert text.count("The loss differs from step 2.") == 1
    stored = read_report(report.notebook)
    assert of_findings(stored.result, stored.findings).rows()[1:] == ANSWER.rows()[1:]


def test_private_data_that_shares_words_with_the_table_leaves_its_rows_in_place():
    Path("data.txt").write_text("cause differs release workaround patch hybridize zanzibar\n")
    result = result_of(script(), read=["data.txt"])
    found = replace(explained(result), answer=replace(ANSWER, line="It read zanzibar.", patch="zanzibar()"))
    (travelling,) = exported(result, [found.to_dict()]).findings
    assert travelling["answer"].keys() == ANSWER.to_dict().keys() and travelling["answer"]["cause"]
    assert "zanzibar" not in str(travelling) and travelling["answer"]["patch"] is None


def test_a_secret_in_the_quoted_line_stays_behind():
    line = "net = load(password='made up words')"
    result = result_of(script(line))
    found = replace(explained(result), answer=replace(ANSWER, line=f"train.py:1 (`{line}`)."))
    (travelling,) = exported(result, [found.to_dict()]).findings
    assert "net = load(" in travelling["answer"]["line"] and "made up" not in str(travelling)


def test_a_snippets_report_claims_no_curves():
    result = result_of(script())
    run, baseline = (
        replace(result.recording, curves={}),
        replace(result.good_side, curves={}, noise=Noise({})),
    )
    report = kit.write_report(replace(result, recording=run, good_side=baseline), "bug.ipynb")
    cells = nbformat.read(report.notebook, 4).cells
    texts = [report.issue.read_text(), *(cell.source for cell in cells if cell.cell_type == "markdown")]
    assert not any(word in text.lower() for text in texts for word in ("curves", "chart"))


@pytest.mark.parametrize(
    ("name", "directory"),
    [("pasted/s.py", None), ("../elsewhere/s.py", None), ("pasted/s.py", "pasted"), ("s.py", "..")],
)
@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_findings_command_names_the_files_as_they_are_unpacked(name, directory, is_absolute, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    spec = script(
        name=str(Path(name).resolve()) if is_absolute else name, directory=directory, args=("-n", "2")
    )
    result = result_of(spec, against={"mxnet": "1.5.0"})
    bisected = {"kind": "bisect", "command": result.command_for("bisect", "--bad", "mxnet=1.6.0")}
    contents = exported(result, [explained(result).to_dict(), bisected])
    unpack(contents, Path("unpacked"))
    commands = [found["command"] for found in contents.findings]
    assert Path("unpacked", shlex.split(commands[0])[2]).is_file()
    wanted = [
        contents.result.command_for(*words) for words in (["explain"], ["bisect", "--bad", "mxnet=1.6.0"])
    ]
    assert [sorted(shlex.split(each)) for each in commands] == [sorted(shlex.split(each)) for each in wanted]
    assert all(each.endswith(" -- -n 2") for each in commands)
