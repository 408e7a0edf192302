"""The controls, and what they make of what is picked and typed."""

import json
import os
import re
import zipfile
from pathlib import Path

import ipywidgets as widgets
import pytest
from support import CASES

import repro_kit as kit
from repro_kit import KitError, Spec
from repro_kit.core.advice import label_of
from repro_kit.core.spec import SETTINGS
from repro_kit.core.workloads import WORKLOADS
from repro_kit.investigate.registry import SEARCHES
from repro_kit.programs.script.source import code_or_nothing
from repro_kit.report.reading import read_report
from repro_kit.runs.plan import make_plan
from repro_kit.stacks.repository import git
from repro_kit.ui import run_panel
from repro_kit.ui.answers import Answer
from repro_kit.ui.examples import examples_for

SCRIPT = CASES / "kldiv_sum" / "train.py"


@pytest.fixture
def asked(bench, monkeypatch):
    """Presses a button, and gives what the panel then asks the kit for, in place of training."""
    calls = []

    def run(spec, listener, against, baseline):
        calls.append((spec, against, baseline))
        return Answer("Not trained.")

    def search(spec, listener, **arguments):
        calls.append((spec, {name: value for name, value in arguments.items() if value}))
        return Answer("Not searched.")

    def press(button="Run"):
        while bench.jobs:
            bench.finish()
        bench.press(button)
        bench.finish()
        return calls[-1]

    monkeypatch.setattr(run_panel, "run_experiment", run)
    for verb in ("bisect", "sweep"):
        monkeypatch.setattr(SEARCHES[verb].module, verb, search)
    press.calls = calls
    return press


def test_every_setting_has_a_control(bench):
    missing = set(SETTINGS)
    for workload in ("bert-pretrain", "ptb-lm", SCRIPT):
        bench.run_cell(kit.run_panel, workload)
        bench.set("More settings", True)
        missing -= {name for name in SETTINGS if bench.find(label_of(name))}
    assert missing == set()


def test_what_an_old_release_lacks_is_disabled_with_the_reason_and_no_choice_is_reset(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm", optimizer="lamb")
    bench.set("MXNet", "1.0.0.post4")
    bench.set("More settings", True)
    static_alloc = bench.find("static_alloc")
    assert static_alloc.disabled and not static_alloc.value and bench.find("inline_limit").disabled
    assert re.search(r"static_alloc, static_shape, .*: needs MXNet 1\.3\.0", bench.text)
    assert "cannot be judged as it stands: lamb needs MXNet 1.6.0" in bench.text
    bench.set("optimizer", "sgd")
    assert "lamb" not in bench.find("optimizer").options and "cannot be judged" not in bench.text
    assert asked()[0] == Spec("ptb-lm", mxnet="1.0.0.post4", optimizer="sgd")


def test_flags_follow_the_flag_that_they_need_and_come_back_with_it(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm", static_shape=True)
    bench.set("hybridize", False)
    assert asked()[0] == Spec("ptb-lm", hybridize=False) and bench.find("static_shape").disabled
    bench.set("hybridize", True)
    assert bench.find("static_alloc").value and asked()[0].static_shape


def test_the_rate_follows_the_optimizer_until_it_is_typed(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.set("optimizer", "sgd")
    assert bench.find("learning rate").placeholder == "0.5"
    bench.set("learning rate", "2e-1")
    bench.set("optimizer", "adam")
    assert asked()[0].lr == 0.2


def test_a_typo_blocks_the_run_stays_text_and_resets_nothing(bench, asked):
    bench.run_cell(kit.run_panel, "nmt", lr=0.02)
    bench.finish()
    bench.set("steps", "<b>many")
    bench.set("MXNet", "1.5.0")
    bench.press("Run")
    assert "“steps” must be a whole number from 1 to 2000, not '<b>many'" in bench.text and not bench.jobs
    bench.set("steps", "7")
    assert "must be" not in bench.text and asked()[0] == Spec("nmt", mxnet="1.5.0", lr=0.02, steps=7)


def test_another_script_or_workload_resets_nothing(bench, asked):
    chosen = dict(mxnet="1.5.0", steps=9, args=("--fast",), packages=("six",), env={"A": "1"})
    bench.run_cell(kit.run_panel, SCRIPT, against="mxnet=1.6.0", **chosen)
    bench.set("More settings", True)
    bench.set("script", "mine.py")
    assert "There is no script mine.py" in bench.text
    Path("mine.py").write_text("print('mine')")
    bench.panel._look_at_files()
    assert "There is no script" not in bench.text
    bench.set("workload", "nmt")
    assert asked()[0] == Spec("nmt", mxnet="1.5.0", steps=9, env={"A": "1"})
    bench.set("workload", "my script")
    assert asked() == (Spec("mine.py", **chosen), {"mxnet": "1.6.0"}, None)


def test_a_cell_cannot_give_a_setting_that_the_form_would_leave_out(bench):
    for wrong in ({"hybridize": True}, {"dataset": "ptb"}):
        with pytest.raises(KitError, match=r"no effect on nmt|cannot train on ptb"):
            bench.run_cell(kit.run_panel, "nmt", **wrong)


def test_the_baseline_is_a_release_or_is_built_from_controls(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.set("Baseline", "MXNet 1.9.1")
    assert "have the same settings" in bench.text
    bench.set("Baseline", "MXNet 1.8.0")
    assert asked()[1:] == ({"mxnet": "1.8.0.post0"}, None)
    bench.set("Baseline", "the same run, with settings that I change…")
    assert "Earlier" not in bench.text
    bench.set("baseline MXNet", "1.5.0")
    bench.set("differs in", "hybridize")
    assert "Give “baseline hybridize” a value" in bench.text
    bench.set("baseline hybridize", "false")
    assert asked()[1:] == ({"mxnet": "1.5.0", "hybridize": False}, None)
    bench.press("Take out “baseline MXNet”")
    assert asked()[1:] == ({"hybridize": False}, None)
    bench.set("Baseline", "a run that was saved to a file…")
    bench.upload("Upload", good__json=b"{}")
    assert asked()[1:] == ({}, "uploads/1/good.json")


def test_an_upload_never_replaces_an_earlier_one(bench, asked):
    bench.run_cell(kit.run_panel, SCRIPT, against="mxnet=1.6.0")
    bench.set("More settings", True)
    bench.upload("Upload script", fit__py=b"print('first')")
    bench.upload("Add files", model__py=b"", points__csv=b"1,2")
    bench.upload("Upload script", fit__py=b"print('second')")
    spec = asked()[0]
    assert sorted(path.name for path in Path(spec.directory).iterdir()) == [
        "fit.py",
        "model.py",
        "points.csv",
    ]
    assert Path(spec.workload).read_text() == "print('second')"
    assert Path("uploads/1/fit.py").read_text() == "print('first')"
    bench.set("Source", True)
    assert "print('second')" in bench.text

    bench.upload("Upload script", other__py=b"import model")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("data/a.txt", "1")
    bench.upload("Add files", data__zip=Path("a.zip").read_bytes())
    assert "which holds data, data.zip and other.py" in bench.text
    assert Path(asked()[0].directory, "data/a.txt").read_text() == "1"
    bench.upload("Add files", cut__zip=b"PK")
    assert "cut.zip cannot be unpacked" in bench.text


def test_a_dataset_is_uploaded_and_a_snippet_is_pasted(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.set("dataset", "my own file…")
    bench.upload("Upload", words__txt=b"some words")
    assert Path(asked()[0].dataset).read_text() == "some words"
    bench.set("More settings", True)
    bench.set("workload", "pasted code")
    bench.set("code", "Here it is:\n  ```python\n  for step in (1, 2):\n      print(step)\n  ```\n")
    spec, against, _ = asked()
    assert code_or_nothing(Path(spec.workload)) == b"\n\nfor step in (1, 2):\n    print(step)\n"
    assert against == {"mxnet": "1.9.1"}


def test_a_bisects_ends_are_picked(bench, asked):
    failing = Spec("bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1")
    bench.run_cell(kit.search_panel, "bisect", failing, good="GluonNLP=0.7.1")
    ends = {"good": "gluonnlp=0.7.1", "bad": "gluonnlp=0.9.1"}
    assert asked("Bisect") == (Spec("bert-pretrain", mxnet="1.6.0"), ends)
    bench.set("search over", "MXNet")
    bench.set("More settings", True)
    bench.set("only these", "1.5.0 1.6.0, 1.9.1")
    ends = {"bad": "mxnet=1.6.0", "among": ("1.5.0", "1.6.0", "1.9.1")}
    assert asked("Bisect") == (Spec("bert-pretrain", gluonnlp="0.9.1"), ends)


def test_a_sweeps_grid_is_picked_and_a_name_given_twice_drops_nothing(bench, asked):
    bench.run_cell(kit.search_panel, "sweep", "nmt", over="mxnet=1.0.0 MXNet = 1.9.1, 1.5.0", lr=0.1)
    assert sorted(asked("Sweep")[1]["over"]["mxnet"]) == ["1.0.0", "1.5.0", "1.9.1"]
    bench.set("1.5.0", False)
    bench.set("vary", "learning rate")
    bench.set("each learning rate", "0.1, 0.01 1e-3")
    spec, arguments = asked("Sweep")
    assert spec == Spec("nmt") and arguments["over"]["lr"] == ("0.1", "0.01", "1e-3")
    assert sorted(arguments["over"]["mxnet"]) == ["1.0.0", "1.9.1"]


@pytest.mark.parametrize("spec", [*map(Spec, WORKLOADS), Spec(SCRIPT)], ids=lambda spec: spec.workload[-13:])
def test_every_example_can_run_and_loads_unchanged_under_its_own_story(bench, asked, spec):
    examples = examples_for(spec)
    bench.run_cell(kit.run_panel, spec)
    for example in examples:
        assert make_plan(example.spec).refusal is None
        assert spec.is_script or example.spec.workload == spec.workload
        bench.set("Examples", example.title)
        assert asked() == (example.spec, example.against, None)
        assert {each.story for each in examples if each.story in bench.text} - {""} == {example.story} - {""}


def test_the_first_example_is_the_attention_bug():
    assert examples_for(Spec("bert-pretrain"))[0].spec == Spec(
        "bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1"
    )


def test_a_flag_that_cannot_act_is_disabled_with_the_reason(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.set("More settings", True)
    assert bench.find("inline_limit").disabled and "inline_limit: has no effect" in bench.text
    assert bench.text.count("uses no kvstore") == 1
    bench.set("static_alloc", False)
    assert not bench.find("inline_limit").disabled and not bench.find("forward_bulk_size").disabled
    bench.set("MXNET_ENGINE_TYPE", "NaiveEngine")
    assert bench.find("forward_bulk_size").disabled and bench.find("backward_bulk_size").disabled


def test_a_panel_that_holds_an_idle_flag_opens_and_lets_it_be_cleared(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm", inline_limit=0)
    bench.set("More settings", True)
    assert "cannot be judged" in bench.text
    bench.set("inline_limit", "")
    assert asked()[0] == Spec("ptb-lm")


def pick(bench, menu, entry):
    """Only from a menu that is in view. Returns the clicks that it takes."""
    bench.set(menu, entry)
    return [menu, entry]


def click(bench, button):
    bench.press(button)
    return [button]


def controls(bench):
    kinds = (widgets.Dropdown, widgets.Text, widgets.Textarea, widgets.Checkbox, widgets.FileUpload)
    return [each.description for each in bench.visible(kinds)]


def test_with_no_script_the_panel_is_a_box_and_two_releases_and_starts_nothing(bench, asked):
    bench.run_cell(kit.run_panel, mxnet="1.9.1", against="mxnet=1.6.0", args=["--fast"])
    assert controls(bench) == ["code", "MXNet", "Baseline"] and not bench.jobs and not bench.text.strip()
    bench.press("Run")
    bench.finish()
    assert "Paste your code" in bench.text
    assert (bench.find("MXNet").value, bench.find("Baseline").value) == ("1.9.1", "MXNet 1.6.0")
    bench.set("code", "print(1)")
    assert "Paste your code" not in bench.text
    spec, against, _ = asked()
    assert (Path(spec.workload).read_text(), spec.args) == ("print(1)\n", ("--fast",))
    assert against == {"mxnet": "1.6.0"}

    Path("mine.py").write_text("print(2)")
    bench.set("More settings", True)
    assert {"Upload script", "args", "packages", "Examples", "hybridize"} <= set(controls(bench))
    bench.set("script", "mine.py")
    assert asked()[0].workload == "mine.py" and not bench.find("code")
    bench.press("Paste code")
    assert bench.find("code").value == "print(1)" and bench.find("script").value == ""


def test_pasted_code_runs_is_saved_comes_back_and_travels_in_a_report(bench):
    code = "import mxnet as mx\nprint(mx.nd.ones(3).asnumpy() * 41)"
    bench.run_cell(kit.run_panel, mxnet="1.0.0.post4", against="threads=2")
    bench.set("code", code)
    bench.press("Run")
    bench.finish()
    assert bench.panel.results[0].verdict == "matches" and code in bench.saved["data"]["text/html"]
    bench.run_cell(kit.run_panel, mxnet="1.0.0.post4", against="threads=2")
    bench.press("Back to run 1: MXNet 1.0.0")
    assert bench.find("code").value == code and "Earlier" not in bench.text
    bench.press("Write a report")
    bench.finish()
    carried = read_report("report-1.ipynb").files
    assert {Path(name).name: file.content.decode() for name, file in carried.items()} == {
        "snippet.py": code + "\n"
    }


@pytest.mark.parametrize("workload", ["bert-pretrain", SCRIPT], ids=["built-in", "script"])
@pytest.mark.parametrize(
    ("switch", "on", "off"),
    [
        ("hybridize", True, False),
        ("static_alloc", True, False),
        ("static_shape", True, False),
        ("env.MXNET_SAFE_ACCUMULATION", "1", "0"),
        ("env.MXNET_MKLDNN_ENABLED", "1", "0"),
    ],
)
def test_one_switch_on_against_off_takes_three_clicks(bench, asked, workload, switch, on, off):
    bench.run_cell(kit.run_panel, workload, against="mxnet=1.6.0")
    bench.finish()
    clicks = pick(bench, "Baseline", f"same MXNet, {label_of(switch)} on against off") + click(bench, "Run")
    assert len(clicks) == 3
    bench.finish()
    spec, against, _ = asked.calls[-1]
    assert spec == spec.changed({switch: on}) and against == {switch: off}
    assert spec.changed(against).static_alloc == spec.static_alloc or switch != "static_shape"

    bench.set("Baseline", "MXNet 1.6.0")
    assert asked() == (Spec(workload), {"mxnet": "1.6.0"}, None)


def test_the_baseline_menu_stops_saying_on_once_the_run_has_the_switch_off(bench, asked):
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.set("Baseline", "same MXNet, static_shape on against off")
    assert bench.find("static_shape").value
    bench.set("static_shape", False)
    assert bench.find("Baseline").value == "static_shape false" and "have the same settings" in bench.text
    bench.set("MXNet", "1.0.0.post4")
    assert [text for text in bench.find("Baseline").options if "against off" in text] == [
        "same MXNet, hybridize on against off"
    ]


def test_more_settings_is_grouped_with_the_common_ones_first_and_gives_each_reason_once(bench):
    bench.run_cell(kit.run_panel, "bert-pretrain", mxnet="1.4.1", hybridize=False)
    bench.set("More settings", True)
    titles = [label.value for label in bench.visible(widgets.Label) if "repro-title" in label._dom_classes]
    assert titles == ["Common", "Switches", "Cached op", "Training", "Model", "Devices", "Not offered"]
    said = bench.text + " ".join(str(each.tooltip) for each in bench.visible())
    for reason in ("needs hybridize", "needs MXNet 1.5.0 or later", "uses no kvstore"):
        assert said.count(reason) == 1


@pytest.mark.parametrize("verb", SEARCHES)
def test_no_search_starts_before_its_button_is_pressed(bench, verb):
    grid = {"over": "hybridize=true,false"} if verb == "sweep" else {}
    bench.run_cell(kit.search_panel, verb, "ptb-lm", mxnet="1.5.0", **grid)
    assert not bench.jobs
    bench.press("Find the cause" if verb == "explain" else verb.title())
    assert len(bench.jobs) == 1


def test_a_run_that_an_earlier_release_saved_fits_the_form_that_it_brings_back(bench):
    output = json.loads(Path(__file__).with_name("panel-2.json").read_text())
    cells = [{"id": "a cell", "outputs": [output]}]
    Path(os.environ["JPY_SESSION_NAME"]).write_text(json.dumps({"cells": cells}))
    Path("train.py").write_text("")
    bench.run_cell(kit.run_panel)
    bench.panel._select(1)
    assert [bench.find(label).value for label in ("script", "MXNet", "Baseline")] == [
        *("train.py", "1.0.0.post4", "BREAK 0")
    ]
    state = bench.panel._state
    assert state.other_settings(state.shown) == {}


def test_the_baseline_menu_offers_another_script_and_a_commit(bench, asked):
    Path("train.py").write_text("import mxnet")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "train.py"], [*author, "commit", "-qm", "first"]):
        git(Path.cwd(), *words)
    bench.run_cell(kit.run_panel, "train.py", against="mxnet=1.6.0")
    bench.set("Baseline", "a commit of my repository…")
    assert asked()[1] == {"commit": "HEAD"}
    git(Path.cwd(), *author, "commit", "-q", "--allow-empty", "-m", "second")
    bench.panel._look_at_files()
    assert "Earlier result" in bench.text
    bench.set("baseline commit", "nowhere")
    assert "has no commit 'nowhere'" in bench.text
    bench.set("Baseline", "another version of my script…")
    bench.upload("Upload", old__py=b"import mxnet")
    assert asked()[1] == {"script": "uploads/1/old.py"}


def test_one_button_adds_the_missing_packages_and_runs_again(bench, monkeypatch):
    specs = []

    def run(spec, *rest):
        specs.append(spec)
        return kit.Result(
            spec, "cannot-tell", "", missing_packages=() if len(specs) > 1 else ("pillow", "tqdm")
        )

    monkeypatch.setattr(run_panel, "run_experiment", run)
    bench.run_cell(kit.run_panel, SCRIPT, against="mxnet=1.6.0", packages="six")
    bench.finish()
    assert len(specs) == 1 and not bench.jobs
    bench.press("Install pillow and tqdm, and run again")
    bench.finish()
    assert specs[-1].packages == ("six", "pillow", "tqdm")
    assert bench.find("Install pillow and tqdm, and run again") is None
