"""The answer's half of a panel: the next step, the table, the folds and the list of runs. The runs are made up."""

import html
import json
import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from ipywidgets import Button

import repro_kit as kit
from repro_kit.charts.overlay import free_colour, result_chart
from repro_kit.charts.render import COLOURS, fitted
from repro_kit.core.errors import KitError
from repro_kit.investigate.answer import LABELS, Answer
from repro_kit.investigate.explain import search
from repro_kit.runs.plan import make_plan
from repro_kit.ui import markup, run_panel, uploads
from repro_kit.ui.display import bundle
from tests.report.made_up import in_lockstep, result_of

FAILING = result_of(kit.Spec("ptb-lm"))
TABLE = Answer("It differs.", "train.py:7", "<take>", "The run.", "Fixed later.", "Move.", patch="x = 1\n")
EXPLAINED = kit.Explanation("A paragraph.", "repro-kit explain", reproducer="import mxnet\n", answer=TABLE)


@pytest.fixture
def failed(bench, monkeypatch):
    monkeypatch.setattr(run_panel, "run_experiment", lambda *_: FAILING)
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.finish()
    return bench


def standing_out(bench):
    return [each.description for each in bench.visible(Button) if each.button_style == "primary"]


def rows(page):
    lines = BeautifulSoup(page, "html.parser").select(".repro-table tr")
    return {line.th.text: line.td.text for line in lines}


def outside_folds(page):
    soup = BeautifulSoup(page, "html.parser")
    for each in soup.select("details:not([open]), style"):
        each.decompose()
    return soup.text


def test_one_button_stands_out_and_its_table_fills_in(failed, monkeypatch):
    seen = []

    def simulated(listener, **_):
        listener.found(replace(EXPLAINED, answer=replace(TABLE, workaround=None)).to_dict())
        failed.panel._ticked(listener.news)
        seen.append(rows(failed.html))
        return EXPLAINED

    monkeypatch.setattr(search, "explain", simulated)
    assert standing_out(failed) == ["Find the cause"] and not rows(failed.html)
    failed.press("Find the cause")
    assert list(rows(failed.html).values())[1:] == ["…"] * 5
    failed.finish()
    assert (seen[0]["The cause"], seen[0]["Workaround"]) == ("<take>", "…")
    table = rows(failed.html)
    assert list(table) == list(LABELS.values()) and table["What differs"].startswith("diverges ")
    assert rows(failed.saved["data"]["text/html"]) == table
    assert list(rows(bundle(EXPLAINED)["text/html"]).items())[1:] == list(table.items())[1:]
    assert standing_out(failed) == ["Write a report"] and not failed.find("Find the cause")
    assert "A paragraph." in failed.text and "A paragraph." not in outside_folds(failed.html)
    failed.set("MXNet", "1.5.0")
    assert standing_out(failed) == ["Run"]


def test_a_stopped_search_for_the_cause_is_offered_again(failed):
    failed.press("Find the cause")
    failed.press("Stop")
    failed.finish()
    assert standing_out(failed) == ["Find the cause"] and "It was stopped" in failed.text


def test_paths_stacks_and_commands_fold_away(failed, monkeypatch, tmp_path):
    stack = "Stack trace:\n" + "[bt] (0) libmxnet.so(+0x2a)\n" * 9

    def fail(*_):
        raise KitError(f"MXNet cannot be imported.\n{stack}")

    run = replace(FAILING.recording, outputs=str(tmp_path))
    for task in (lambda *_: replace(FAILING, recording=run, good_side_output=stack), fail):
        monkeypatch.setattr(run_panel, "run_experiment", task)
        failed.press("Run")
        failed.finish()
        assert "libmxnet" in failed.text
        assert not re.search(f"libmxnet|{tmp_path}|repro-kit run", outside_folds(failed.html))
    assert "MXNet cannot be imported." in outside_folds(failed.html)


def test_text_to_copy_is_kept_exactly_and_stays_text():
    text = "\n\tif a < b: print('</pre>&amp;')\r\n"
    held = re.search("<pre[^>]*><span>(.*)</span></pre>", markup.to_copy("The patch", text), re.DOTALL)[1]
    assert html.unescape(held) == text and not set(held) & {"<", "\r"}


def colours(bench):
    chart = bench.charts[0]
    names = dict.fromkeys(row["run"] for name in ("band", "runs") for row in chart["datasets"][name])
    scale = chart["vconcat"][0]["layer"][-1]["encoding"]["color"]["scale"]["range"]
    return {name[0]: colour for name, colour in zip(names, scale, strict=True) if name[0].isdigit()}


def test_a_run_keeps_its_colour_and_its_removal_can_be_undone(failed):
    for steps in ("5", "6"):
        failed.set("steps", steps)
        failed.press("Run")
        failed.finish()
    before = colours(failed)
    assert len(set(before.values())) == 3
    failed.press("Hide 1 from the chart")
    failed.press("Remove 2")
    assert colours(failed) == {"3": before["3"]}
    failed.press("Remove 3")
    failed.press("Run")
    failed.finish()
    failed.press("Bring back run 3")
    failed.press("Bring back run 2")
    failed.press("Show 1 on the chart")
    after = colours(failed)
    assert after == before | {"4": after["4"]} and len(set(after.values())) == 4
    stored = json.loads(failed.saved["metadata"]["repro_kit"]["state"])
    assert [entry["colour"] for entry in stored["entries"]] == list(after.values())


def test_a_label_is_short_however_much_tells_its_run_apart(bench, monkeypatch):
    monkeypatch.setattr(run_panel, "run_experiment", lambda spec, *_: result_of(spec))
    bench.run_cell(kit.run_panel, "ptb-lm", mxnet="1.7.0.post2")
    bench.finish()
    for label, value in {"optimizer": "sgd", "learning rate": "0.5", "steps": "5"}.items():
        bench.set(label, value)
    bench.press("Run")
    bench.finish()
    assert bench.find("2. MXNet 1.7.0, optimizer sgd, learning rate 0.5")


def test_any_six_runs_in_a_row_have_six_colours():
    taken = []
    for turn in range(20):
        taken.append(free_colour(taken, is_bad=turn % 3 == 0))
    assert all(set(taken[at : at + 6]) == set(COLOURS) for at in range(15))


@pytest.mark.parametrize("result", [FAILING, in_lockstep(FAILING)])
def test_a_narrow_page_gets_narrow_plots_and_the_same_text(result):
    chart = result_chart(result)
    widths = [
        max(map(int, re.findall(r'"width": (\d+)', json.dumps(fitted(chart, room))))) for room in (460, 900)
    ]
    assert widths[0] <= 460 - 80 and widths[1] > 2 * widths[0]
    assert fitted(chart, 460)["config"]["axis"] == chart["config"]["axis"]


def test_among_several_runs_the_verdict_and_the_way_back_name_theirs(bench, monkeypatch):
    monkeypatch.setattr(run_panel, "run_experiment", lambda spec, *_: result_of(spec))

    def run_on(release):
        bench.set("MXNet", release)
        bench.press("Run")
        bench.finish()

    bench.run_cell(kit.run_panel, "ptb-lm", mxnet="1.9.1")
    bench.finish()
    assert "Run 1:" not in bench.text
    run_on("1.6.0")
    bench.run_cell(kit.run_panel, "ptb-lm", mxnet="1.9.1")
    bench.finish()
    assert "Run 1: MXNet 1.9.1" in bench.text and "Run 2:" not in bench.text
    assert bench.find("Back to run 2: MXNet 1.6.0")
    run_on("1.5.0")
    assert "Run 3: MXNet 1.5.0" in bench.text and not bench.find("Back to run 2: MXNet 1.6.0")


def test_a_default_that_is_typed_in_is_in_no_label(bench, monkeypatch):
    monkeypatch.setattr(run_panel, "run_experiment", lambda spec, *_: result_of(make_plan(spec).spec))
    bench.run_cell(kit.run_panel, "ptb-lm", steps=20)
    bench.finish()
    bench.set("steps", "")
    assert "“steps” is no longer 20" in bench.text
    bench.press("Run")
    bench.finish()
    assert bench.find("1. MXNet 1.9.1") and bench.find("2. MXNet 1.9.1")


def test_backticks_make_code_that_stays_text():
    page = BeautifulSoup(markup.paragraph("Set `<b>x</b>` or `y`, not `z."), "html.parser")
    assert [each.text for each in page.select("code")] == ["<b>x</b>", "y"] and not page.b
    assert page.text.endswith("not `z.")


@pytest.mark.parametrize("cache", ["cache", "my cache"])
def test_a_command_names_pasted_code_as_a_file_to_save(cache, monkeypatch, tmp_path):
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path / cache))
    result = kit.Result(kit.Spec(uploads.snippet_file("print(1)"), mxnet="1.6.0"), "matches", "Alike.")
    page = bundle(result)["text/html"]
    assert "repro-kit run snippet.py --mxnet 1.6.0" in page and "saved as snippet.py" in page
    assert str(tmp_path) not in page
