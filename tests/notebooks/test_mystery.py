"""The mystery notebook's own cells, on real widgets: what the page opens with never gives the answer."""

import re
from pathlib import Path

import ipywidgets as widgets
import nbformat
import pytest
from panel_bench import without_tags
from support import ROOT

import repro_kit as kit
from repro_kit.core.releases import short_name
from repro_kit.gallery.cases import PHASES, cases_of_values
from repro_kit.ui import panel
from repro_kit.ui.answers import Answer

NUMBERS = range(1, len(cases_of_values()) + 1)
PROSE, _, PANELS = (cell.source for cell in nbformat.read(ROOT / "notebooks" / "mystery.ipynb", 4).cells)
ALL_PHASES = "the forward pass, the backward pass or the update"
# What a verdict calls the quantities of each phase.
PHASE_WORDS = (*PHASES, "gradient", "grad_norm")


@pytest.fixture
def open_mystery(bench, monkeypatch):
    """Runs the notebook's cell, and whatever that starts. The bench then holds all of the cell's panels."""
    shown = []
    monkeypatch.setattr(panel, "show_widgets", shown.append)

    def run_all(number, code=PANELS):
        shown.clear()
        names = {"number": number}
        bench.run_cell(exec, code, names)
        bench._root = widgets.VBox(shown)
        while bench.jobs:
            bench.finish()
        return names["puzzle"]

    return run_all


def all_that_is_shown(bench):
    """With every drawer open. Of a menu, what it has selected."""
    while closed := [each for each in bench.visible(widgets.ToggleButton) if each.icon and not each.value]:
        closed[0].value = True
    parts = [PROSE, bench.text, without_tags(bench.saved["data"]["text/html"]), str(bench.charts)]
    for each in bench.visible():
        if not isinstance(each, widgets.HTML):
            parts += [str(getattr(each, name, "")) for name in ("description", "value", "placeholder")]
    return "\n".join(parts)


def giveaways(bench, puzzle):
    page = all_that_is_shown(bench)
    # The script is the evidence. Which release a switch needs is said alike for any script.
    reasons = [each.value for each in bench.visible(widgets.HTML) if 'class="repro-reasons' in each.value]
    for neutral in (Path(puzzle.script).read_text().strip(), ALL_PHASES, *map(without_tags, reasons)):
        page = page.replace(neutral, "")
    case, named = puzzle._case, set(re.findall(r"\b\d+\.\d+\.\d+\b", page))
    releases = {short_name(release, ()) for release in accepted(puzzle)} & named
    words = [word for word in PHASE_WORDS if re.search(rf"\b{word}\b", page)]
    clues = [text for text in (case.name, case.title, case.story, "solved") if text in page]
    return {*releases, *words, *clues, *(["Examples"] if bench.find("Examples") else [])}


def accepted(puzzle):
    return [release for release in puzzle.releases if puzzle.is_solved_by(release, puzzle._case.phase)]


def solve(bench, puzzle):
    bench.set("release", short_name(accepted(puzzle)[0], puzzle.releases))
    bench.set("phase", puzzle._case.phase)
    bench.press("Check")
    bench.finish()
    assert "solved" in bench.text


def investigate(bench, puzzle):
    """A run that ends in words like a verdict's, with no training."""
    bench.press("Run")
    *_, running = bench.jobs.pop()
    running._ended(Answer(f"The {puzzle._case.phase} phase differs on {accepted(puzzle)[0]}.", "diverges"))


def test_no_opening_page_gives_its_answer_whatever_was_solved_before(bench, open_mystery):
    for number in (*NUMBERS, NUMBERS[-1], NUMBERS[0]):  # and two of them afresh
        puzzle = open_mystery(number)
        assert f"Mystery {number}." in bench.text and giveaways(bench, puzzle) == set()
        investigate(bench, puzzle)
        solve(bench, puzzle)
        assert {"solved", puzzle._case.phase, puzzle._case.title} < giveaways(bench, puzzle)


@pytest.mark.parametrize("number", NUMBERS)
def test_most_releases_between_the_ends_are_wrong_answers(number):
    puzzle = kit.mystery(number)
    between = puzzle.releases[1:-1]
    assert set(accepted(puzzle)) < set(between) and len(between) > 2 * len(accepted(puzzle))


def test_a_release_that_is_only_preselected_counts_as_given_away(bench, open_mystery):
    puzzle = open_mystery(2, PANELS.replace("mxnet=puzzle.bad", 'mxnet="1.2.0"'))
    assert giveaways(bench, puzzle) == {"1.2.0"}
