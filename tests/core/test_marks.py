"""The kit replaces a file only if it made that file, and nobody has edited it since."""

import io
import json
import os
import shutil
from pathlib import Path

import nbformat
import pytest
import vl_convert
from PIL import Image, PngImagePlugin

import repro_kit
from repro_kit.cli.main import main
from repro_kit.io.outputs import BASELINE, CHART, DEMO, REPORT, REPRODUCER, TABLE, Output, free_name
from repro_kit.io.outputs.guard import NotTheKits
from repro_kit.io.outputs.kinds import Author

KEPT = Path(__file__).parents[1] / "compatibility" / "kept"
USERS_CHART = {"data": {"values": [{"x": 1}]}, "mark": "point"}
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><text>loss</text></svg>'


def a_png():
    out = io.BytesIO()
    Image.new("RGB", (9, 9), "red").quantize().save(out, "PNG")
    return out.getvalue()


def a_notebook():
    return nbformat.writes(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("loss = 1\nloss")]))


def paint_a_pixel(path):
    picture, chunks = Image.open(path), PngImagePlugin.PngInfo()
    chunks.add_text("Software", picture.info["Software"])
    painted = picture.convert("RGB")
    painted.putpixel((4, 4), (0, 0, 0))
    painted.save(path, pnginfo=chunks)


def change_a_word(path):
    path.write_text(path.read_text().replace("loss", "mine"))


def add_a_line(path):
    path.write_text(path.read_text() + "mine\n")


MARKED = [
    (CHART, "a.png", a_png(), paint_a_pixel),
    (CHART, "a.SVG", SVG, change_a_word),
    (CHART, "a.html", f"<!doctype html>\n<title>repro-kit</title>\n{SVG}\n", change_a_word),
    (DEMO, "a.ipynb", a_notebook(), change_a_word),
    (REPORT, "a.md", "## Description\n\nThe loss differs.\n", add_a_line),
    (REPRODUCER, "a.py", "# The loss\nimport mxnet as mx\n", change_a_word),
]
each_marked = pytest.mark.parametrize(("kind", "name", "content", "edit"), MARKED, ids=[m[1] for m in MARKED])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path / "cache"))
    Path("a.log").write_text("step 1 loss=2.5\nstep 2 loss=1.5\n")


def refused(name, kind):
    before = Path(name).read_bytes()
    with pytest.raises(NotTheKits) as refusal:
        Output.at(name, kind).write(b"")
    assert Path(name).read_bytes() == before
    return refusal.value.author


@each_marked
def test_an_output_is_replaced_until_it_is_edited(kind, name, content, edit):
    Output.at(name, kind).write(content)
    Output.at(name, kind).write(content)
    edit(Path(name))
    assert refused(name, kind) is Author.KIT_THEN_USER


@each_marked
def test_the_same_content_without_the_mark_is_left_alone(kind, name, content, edit):
    for users_own in (content, b"\xff\x00 no such format", "[]", "# repro-kit"):
        Path(name).write_bytes(users_own.encode() if isinstance(users_own, str) else users_own)
        assert refused(name, kind) is Author.UNKNOWN


def test_a_chart_does_not_replace_a_reports_picture():
    Output.at("a.png", REPORT).write(a_png())
    assert refused("a.png", CHART) is Author.UNKNOWN


def test_converted_line_ends_and_a_notebook_that_was_only_opened_are_no_edit():
    Output.at("a.py", REPRODUCER).write("import mxnet\n")
    Path("a.py").write_bytes(Path("a.py").read_bytes().replace(b"\n", b"\r\n"))
    Output.at("a.ipynb", REPORT).write(a_notebook())
    opened = nbformat.read("a.ipynb", 4)
    opened.metadata["language_info"] = {"name": "python"}
    nbformat.write(opened, "a.ipynb")
    assert REPRODUCER.author(Path("a.py")) is REPORT.author(Path("a.ipynb")) is Author.KIT


def test_the_users_own_vega_charts_are_left_alone():
    Path("mine.png").write_bytes(vl_convert.vegalite_to_png(USERS_CHART))
    Path("mine.svg").write_text(vl_convert.vegalite_to_svg(USERS_CHART))
    assert [main(["logs", "a.log", "--chart", name]) for name in ("mine.png", "mine.svg")] == [128, 128]
    for name in ("new.png", "new.svg", "new.html"):
        assert main(["logs", "a.log", "--chart", name]) == 0 and CHART.author(Path(name)) is Author.KIT


def test_a_table_is_replaced_only_while_it_has_the_bytes_that_the_kit_wrote():
    command = ["logs", "a.log", "--json", "--csv", "out.csv"]
    assert [main(command), main(command)] == [0, 0]
    add_a_line(Path("out.csv"))
    assert main(command) == 128 and refused("out.csv", TABLE) is Author.UNKNOWN


def test_a_baseline_of_any_release_is_replaced_and_other_json_is_not():
    assert BASELINE.author(Path(shutil.copy(KEPT / "script-baseline.json", "good.json"))) is Author.KIT
    Path("mine.json").write_text(json.dumps({"kind": "baseline", "accuracy": 0.9}))
    assert refused("mine.json", BASELINE) is Author.UNKNOWN


def test_the_default_chart_takes_another_name_beside_a_picture_with_no_mark(capsys):
    os.mkdir("repro-out")
    Path("repro-out/logs.png").write_bytes(unmarked := vl_convert.vegalite_to_png(USERS_CHART))
    assert [main(["logs", "a.log"]), main(["logs", "a.log"])] == [0, 0]
    assert sorted(os.listdir("repro-out")) == ["logs-2.png", "logs.png"]
    assert Path("repro-out/logs.png").read_bytes() == unmarked and "logs-2.png" in capsys.readouterr().out


def test_files_that_go_together_take_the_same_free_name():
    Path("demo.png").write_text("mine")
    Path("demo-2.ipynb").mkdir()
    assert free_name(Path("demo.ipynb"), DEMO, beside=[".png"]) == Path("demo-3.ipynb")


def test_a_learners_edits_to_a_mystery_stay():
    script = Path(repro_kit.mystery(1).script)
    as_given = script.read_text()
    add_a_line(script)
    assert Path(repro_kit.mystery(1).script).read_text() == as_given
    assert script.read_text() == as_given + "mine\n"
