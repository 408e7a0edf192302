"""The notebooks in a real JupyterLab, used with a mouse. Every request that is not local is refused."""

import io
import json
import re
import uuid

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import CASES, ROOT, eventually, workers_of

from repro_kit.ui.latest_output import panel_outputs
from tools.lab_driver import browser_on, lab_server, set_autosave

SMALL_PANELS = [
    "import repro_kit as kit\n\nkit.mystery_panel(kit.mystery(2))",
    "logs = kit.logs_panel()",
    "replay = kit.replay_panel()",
    'sweep = kit.search_panel("sweep", "nmt", optimizer="nag", over={"mxnet": ["1.9.1"]})',
]
BERT = len(SMALL_PANELS) + 2  # the panel's cell, after the notebook's title and parameters


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebooks")


@pytest.fixture(scope="module")
def lab(folder):
    with lab_server(folder, [ROOT / "repro"]) as url, browser_on(url) as lab:
        yield lab
    assert lab.refused == []


@pytest.fixture(scope="module")
def workbench(lab, folder):
    """The BERT notebook, under one panel of each other kind."""
    notebook = nbformat.read(folder / "bert-pretrain.ipynb", 4)
    notebook.cells[:0] = map(nbformat.v4.new_code_cell, SMALL_PANELS)
    nbformat.write(notebook, folder / "workbench.ipynb")
    lab.page.set_viewport_size({"width": 1366, "height": 4000})
    lab.open("workbench.ipynb")
    run_all(lab)
    return lab


def run_all(lab):
    lab.command("notebook:run-all-cells")
    lab.cell(BERT).sees("within the tolerance at every step")
    lab.cell(BERT).sees("Done.")


def reload_the_page(lab):
    lab.save()
    lab.reload()


def reopen_the_tab(lab):
    lab.save()
    lab.open_tab("workbench.ipynb")


def restart_the_kernel(lab):
    lab.restart_kernel()
    lab.sees("Run its cell to get the controls back")
    expect(lab.page.locator(".repro-live:visible")).to_have_count(0)
    run_all(lab)


def run_the_cells_twice(lab):
    run_all(lab)
    run_all(lab)


def press_the_run_panels_buttons(bert, folder):
    """Returns the report. It leaves the panel with its first run alone, so that no later answer can be old."""
    bert.choose("MXNet", "1.6.0")
    bert.choose("GluonNLP", "0.9.1")
    bert.sees("Earlier result, of run 1. The settings changed: press Run")
    bert.button("Run").click()
    bert.sees("The loss differs from the baseline from step 1")
    # A removed run keeps its number, since it can be brought back.
    heading = bert.text(re.compile(r"Run \d+: MXNet 1\.6\.0, GluonNLP 0\.9\.1")).first.inner_text()
    first = int(re.search(r"Run (\d+):", heading)[1])
    bert.sees(f"{first}. MXNet 1.6.0, GluonNLP 0.9.1: diverges")
    bert.misses("Earlier result")
    bert.choose("chart of", "grad_norm")
    expect(bert.page.locator("svg.marks text", has_text="grad_norm").first).to_be_visible()
    bert.icon("Hide 1 from the chart").click()
    bert.misses("1. MXNet 1.9.1, GluonNLP 0.10.0: matches")
    bert.icon("Show 1 on the chart").click()

    report = f"report-{len(list(folder.glob('report-*.ipynb'))) + 1}.ipynb"
    answers = {
        "bisect": "0.8.3 is good, and 0.9.0",
        "minimize": "--steps 1",
        "locate": "The first tensor that differs is the output of encoder.transformer_cells.0.attention_cell",
    }
    for verb, answer in answers.items():
        bert.misses(answer)
        bert.search(verb)
        bert.sees(answer)
    bert.button("Write a report").click()
    for answer in (*answers.values(), "the findings of bisect, minimize and locate", report):
        bert.sees(answer)

    bert.button("1").click()
    bert.sees("within the tolerance at every step")
    expect(bert.control("MXNet")).to_have_value("1.9.1")
    bert.choose("Examples", "GluonNLP 0.10.0 fixes the attention bug")
    bert.sees(re.compile(rf"{first + 1}\. MXNet 1\.6\.0, GluonNLP 0\.10\.0.*: matches"))
    bert.type("steps", "2000")
    bert.button("Run").click()
    bert.sees(f"Run {first + 2}: MXNet 1.6.0")
    bert.sees("Running…")
    bert.button("Stop").click()
    bert.sees("It was stopped before it had an answer")
    bert.misses("within the tolerance at every step")
    bert.button("1").click()
    for number in (first + 2, first + 1, first):
        bert.icon(f"Remove {number}").click()
        expect(bert.icon(f"Remove {number}")).to_have_count(0)
    return folder / report


# Each takes over a minute. The next test reloads, reopens and runs the cells again in every ./check.
@pytest.mark.full
@pytest.mark.parametrize(
    "disturb", [reload_the_page, reopen_the_tab, restart_the_kernel, run_the_cells_twice]
)
def test_every_kind_of_button_gives_a_new_answer(workbench, folder, disturb):
    turn = len(list(folder.glob("report-*.ipynb")))
    disturb(workbench)
    mystery, logs, replay, sweep, bert = map(workbench.cell, (0, 1, 2, 3, BERT))
    report = press_the_run_panels_buttons(bert, folder)

    mystery.choose("release", ["1.2.0", "1.2.1"][turn % 2])
    mystery.choose("phase", "update")
    mystery.button("Check").click()
    mystery.sees(["Right. Training changes", "Not yet. The release is not right"][turn % 2])
    mystery.misses("Earlier result")

    logs.type("first log", f"step 1 loss=2.5\nstep {turn + 2} loss=nan")
    logs.button("Compare").click()
    logs.sees(re.compile(rf"diverges .*nan at step {turn + 2}"))

    replay.upload("Upload report", report)
    expect(replay.control("report")).to_have_value(re.compile(report.name))
    replay.button("Replay").click()
    replay.sees(re.compile(rf"^\s*{turn + 1}\. MXNet 1\.6\.0"))
    replay.sees("Done.")
    replay.sees("It reproduces here: the run diverges from step 1")

    sweep.button("Sweep").click()  # since no search starts by itself
    sweep.sees("Done.")
    has_the_bug = sweep.text("1 matches and 1 diverges").count()
    sweep.button(r"1\.0\.0\.post4").click()
    sweep.sees("Earlier result")
    sweep.button("Sweep").click()
    sweep.sees("1 cell: 1 matches" if has_the_bug else "2 cells: 1 matches and 1 diverges")
    sweep.misses("Earlier result")


@pytest.fixture
def autosave(lab, folder):
    set_autosave(folder, 1)
    yield
    set_autosave(folder, None)


def wait_for_autosave(lab, file, text):
    eventually(lambda: lab.page.wait_for_timeout(200) or text in file.read_text())
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")


def check_that_the_chart_follows_the_page(lab):
    chart = lab.page.locator("svg.marks")
    lab.set_theme("JupyterLab Dark")
    assert Image.open(io.BytesIO(chart.screenshot())).convert("L").resize((1, 1)).getpixel((0, 0)) < 60
    lab.page.set_viewport_size({"width": 900, "height": 2000})
    lab.page.wait_for_function("document.querySelector('svg.marks')?.getAttribute('width') < 500")
    box, notebook = chart.bounding_box(), lab.page.locator(".jp-Notebook:visible").bounding_box()
    assert box["x"] + box["width"] <= notebook["x"] + notebook["width"]
    assert box["width"] == float(chart.get_attribute("width"))  # so its text has not shrunk


def test_work_after_a_reload_is_saved_with_no_press_of_save_and_reads_with_no_kernel(lab, folder, autosave):
    saved = folder / "your-script.ipynb"
    lab.page.set_viewport_size({"width": 1366, "height": 768})
    lab.open("start.ipynb")
    lab.page.get_by_role("link", name="Check my script").click()
    lab.page.get_by_role("heading", name="Does your script train").wait_for()
    lab.wait_for_kernel()
    lab.command("notebook:run-all-cells")
    lab.type("code", (CASES / "gelu_gradient" / "train.py").read_text())
    lab.choose("MXNet", "1.5.0")
    lab.button("Run").click()
    lab.sees("Done.")
    for part in (lab.text("diverges").first, lab.button("Find the cause"), lab.page.locator("svg.marks")):
        expect(part).to_be_in_viewport(ratio=0.99)
    check_that_the_chart_follows_the_page(lab)

    wait_for_autosave(lab, saved, "image/png")
    lab.reload()
    lab.button("Find the cause").click()
    wait_for_autosave(lab, saved, "The evidence for the cause")
    (output,) = (each for cell in nbformat.read(saved, 4).cells for each in panel_outputs(cell))
    explained = json.loads(output.metadata.repro_kit.state)["entries"][0]["findings"]["explain"]["found"]
    assert lab.copy("the reproducer") == explained["reproducer"]
    lab.button("More settings").click()
    lab.upload("Upload script", CASES / "static_alloc_validation" / "train.py")
    lab.sees("Earlier result")
    lab.button("Run").click()
    lab.sees("differs from the baseline from step 6")
    lab.search("locate")
    lab.sees("The first tensor that differs")
    lab.button("Write a report").click()
    with lab.page.expect_download() as download:
        lab.page.get_by_role("link", name="download").first.click()
    assert "k-max pooling" in download.value.path().read_text()
    lab.page.evaluate("delete Clipboard.prototype.writeText")  # as on another machine's server, by plain http
    assert (
        lab.copy("the issue text")
        == (folder / download.value.suggested_filename).with_suffix(".md").read_text()
    )
    wait_for_autosave(lab, saved, "the findings of locate")

    set_autosave(folder, None)  # or it would save the emptied cell before the new panel has read it
    (folder / "sent.ipynb").write_bytes(saved.read_bytes())
    for kernel in (False, True):
        lab.open("sent.ipynb", kernel=kernel)
        for text in (
            "Baseline: MXNet 1.6.0",
            "from step 6",
            "workload pasted code",
            "The first tensor",
        ):
            lab.sees(text)
        expect(lab.page.locator(".repro-saved img").first).to_be_visible()
        lab.misses(re.compile("Error displaying widget|Loading widget"))
    lab.command("notebook:run-all-cells")
    lab.button("Back to run 2").click()
    lab.sees("differs from the baseline from step 6")
    expect(lab.control("script")).to_have_value(re.compile(r"uploads/\d+/train\.py"))
    lab.run_in_kernel("import atexit; atexit._clear()")  # as when a busy kernel is killed, with no last words
    lab.command("kernelmenu:shutdown")
    lab.sees("Run its cell to get the controls back")
    expect(lab.page.locator(".repro-live:visible")).to_have_count(0)


@pytest.mark.full
def test_a_long_run_ends_with_its_cell_or_its_kernel(lab):
    marker = f"MARK_{uuid.uuid4().hex}"
    lab.page.set_viewport_size({"width": 1366, "height": 2000})
    lab.open("ptb-lm.ipynb")
    for end in (lambda: lab.command("notebook:run-all-cells"), lab.restart_kernel):
        lab.command("notebook:run-all-cells")
        lab.sees("Done.")
        lab.button("More settings").click()
        lab.type("steps", "2000")
        lab.type("env", f"{marker}=1")
        lab.choose("Baseline", "MXNet 1.9.1")  # so that the baseline's worker is marked too
        lab.button("Run").click()
        lab.sees(re.compile(r"Training on MXNet 1\.9\.1: \d+%"))
        assert workers_of(marker)
        end()
        eventually(lambda: not workers_of(marker))


@pytest.mark.full
def test_a_printed_command_works_in_a_cell_and_in_the_terminal(lab, folder):
    (folder / "a.log").write_text("step 1 loss=2.5\nstep 2 loss=nan")
    cell = nbformat.v4.new_code_cell("!repro-kit logs a.log")
    notebook = nbformat.read(folder / "start.ipynb", 4)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=notebook.metadata), folder / "shell.ipynb")
    lab.open("shell.ipynb")
    lab.command("notebook:run-all-cells")
    lab.sees("measured noise: repro-kit run")
    lab.command("terminal:create-new")
    lab.page.locator(".xterm-screen").click()
    lab.page.keyboard.type("repro-kit logs a.log > said.txt\n")
    eventually(lambda: (folder / "said.txt").exists() and "diverges" in (folder / "said.txt").read_text())
