"""Every notebook runs from top to bottom with no click, and says what its prose claims."""

import re

import nbformat
import papermill
import pytest
from support import CASES, ROOT, kit

NOTEBOOKS = ROOT / "notebooks"
LESSONS = sorted(path.stem for path in NOTEBOOKS.glob("course/[1-9]*.ipynb"))
# The parameters to run with, and what the output must then hold.
EXPECTED = {
    "ptb-lm": ({"mxnet": "1.0.0.post4", "optimizer": "nag"}, [r"^diverges: .*step 1\b", "MXNet 1.0.0.post4"]),
    "bert-rte": ({}, [r"^matches"]),
    "nmt": ({}, [r"^matches"]),
    "your-script": (
        {"script": str(CASES / "gelu_gradient" / "train.py"), "mxnet": "1.5.0"},
        [r"^diverges: .*nan"],
    ),
    "gallery": ({}, ["NAG runs as plain momentum", r"^diverges"]),
    "logs": ({}, ["diverges", r"lr.*0\.001.*0\.1"]),
    "investigate": (
        {},
        [
            r"^The cause: .*DotProductSelfAttentionCell",
            r"0\.8\.3.*0\.9\.0",
            r"transformer_cells\.0\.attention_cell",
            "--steps 1",
            "2 matches and 2 diverges",
        ],
    ),
}
# By lesson, what its check says of the exercise as it is handed out.
UNSOLVED = {
    "1": "false alarm",
    "2": "head 0 adds",
    "3": "training loss first goes wrong at step 6",
    "4": "cleared a build that may be guilty",
    "5": r"needs .*my-notes\.txt",
    "6": "loss first goes wrong at step 1",
    "7": "false alarm",
}


def execute(name, **parameters):
    return papermill.execute_notebook(
        NOTEBOOKS / f"{name}.ipynb", "done.ipynb", parameters, progress_bar=False
    )


def with_its_cells_run_again(lesson):
    """After the lesson, its cells once more from the last to the first, as someone who goes back would."""
    notebook = nbformat.read(NOTEBOOKS / "course" / f"{lesson}.ipynb", 4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells += map(nbformat.v4.new_code_cell, reversed(code))
    nbformat.write(notebook, "twice.ipynb")
    return papermill.execute_notebook("twice.ipynb", "done.ipynb", progress_bar=False)


def text_of(*cells):
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    return "\n".join(output.get("text") or output.data.get("text/plain", "") for output in outputs)


def unmet(claims, text):
    return [claim for claim in claims if not re.search(claim, text, re.MULTILINE)]


def test_the_main_job_leaves_the_notebook_and_a_chart(tmp_path):
    done = kit("demo")
    assert done.returncode == 0 and "\n\nmatches" in done.stdout and "--gluonnlp 0.9.1" in done.stdout, (
        done.stderr
    )
    assert (tmp_path / "repro-out" / "bert-pretrain.png").read_bytes().startswith(b"\x89PNG")
    assert "stored baseline" in text_of(
        *nbformat.read(tmp_path / "repro-out" / "bert-pretrain.ipynb", 4).cells
    )


# The others are slow, or only repeat what another notebook or a quicker test shows.
IN_EVERY_CHECK = ("ptb-lm", "gallery", "logs", "6-a-few-lines")


def each_of(names, otherwise=pytest.mark.full):
    return [pytest.param(name, marks=[] if name in IN_EVERY_CHECK else [otherwise]) for name in names]


@pytest.mark.parametrize("name", each_of(EXPECTED))
def test_run_all_gives_a_result_and_a_picture(name):
    parameters, claims = EXPECTED[name]
    cells = execute(name, **parameters).cells
    assert unmet(claims, text_of(*cells)) == [], text_of(*cells)
    assert any("image/png" in output.get("data", ()) for cell in cells for output in cell.get("outputs", ()))


@pytest.mark.full
def test_run_all_on_a_mystery_asks_its_question_and_trains_nothing():
    text = text_of(*execute("mystery", number=10).cells)
    assert "Mystery 10" in text and "diverges" not in text


@pytest.mark.parametrize("lesson", each_of(LESSONS, pytest.mark.real_faults))
def test_each_answer_in_a_lesson_is_borne_out_by_the_run_above_it(lesson):
    """An answer's claims are patterns in its cell's metadata."""
    cells = (with_its_cells_run_again(lesson) if "report" in lesson else execute(f"course/{lesson}")).cells
    questions = [index for index, cell in enumerate(cells) if "**Question.**" in cell.source]
    assert questions
    for index in questions:
        run, answer = cells[index + 1 : index + 3]
        assert answer.metadata["claims"] and unmet(answer.metadata["claims"], text_of(run)) == [], text_of(
            run
        )
    (exercise,) = (cell for cell in cells if "exercise" in cell.metadata.get("tags", ()))
    assert unmet([rf"^not yet: .*{UNSOLVED[lesson[0]]}"], text_of(exercise)) == [], text_of(exercise)


def test_the_contents_give_each_lesson_a_time_and_each_lesson_leads_back():
    contents = nbformat.read(NOTEBOOKS / "course" / "0-contents.ipynb", 4).cells[0].source
    assert re.findall(r"\]\((\d.*?)\.ipynb\) \|.*\| \d+ min \|", contents) == LESSONS
    assert all(
        "(0-contents.ipynb)" in (NOTEBOOKS / "course" / f"{each}.ipynb").read_text() for each in LESSONS
    )


@pytest.mark.full
@pytest.mark.parametrize("lesson", sorted(path.stem for path in NOTEBOOKS.glob("course/[1-4]*.ipynb")))
def test_any_cell_of_a_lesson_can_be_run_again(lesson):
    assert text_of(*with_its_cells_run_again(lesson).cells)


def test_no_notebook_is_left_out():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb") if "report" not in path.name} == {
        *EXPECTED,
        *("bert-pretrain", "colab", "mystery", "replay", "start"),
    }


def test_the_start_page_leads_to_every_notebook():
    links = set(re.findall(r"\]\((.*?)\)", nbformat.read(NOTEBOOKS / "start.ipynb", 4).cells[0].source))
    others = {path.name for path in NOTEBOOKS.glob("*.ipynb") if "report" not in path.name} - {"start.ipynb"}
    assert links == others | {"course/0-contents.ipynb"}


@pytest.mark.full
def test_under_papermill_the_parameters_win_over_what_the_notebook_held():
    mine = "step 1 loss=2.5\nstep 2 loss=1.5"
    execute("logs")
    again = papermill.execute_notebook("done.ipynb", "again.ipynb", {"first": mine}, progress_bar=False)
    text = text_of(*again.cells)
    assert "2 values, step 1 to 2: 2.5 -> 1.5" in text and "diverges" not in text and "Run 2" not in text
