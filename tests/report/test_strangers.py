"""Damaged and hostile reports. Nothing here gets as far as training."""

import base64
import contextlib
import json
import re
import zlib
from pathlib import Path

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro_kit.cli.main import main
from repro_kit.core.errors import KitError
from repro_kit.report import Replay, comparison, replay
from repro_kit.report.formats import report_from_dict, report_to_dict
from repro_kit.report.reading import read_report
from repro_kit.report.trust import risks
from repro_kit.report.unpacking import disarmed, pinned_spec
from tests.report.made_up import KEPT, data_of, edited

A_FILE = {"role": "data", "edited": False, "text": "x"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (KEPT.read_bytes()[:20_000], "is truncated or damaged"),
        (b"", "is truncated or damaged"),
        (nbformat.writes(nbformat.v4.new_notebook()).encode(), "a notebook, but not a repro-kit report"),
        (b"[1, 2]", "JSON, but not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (b"<!DOCTYPE html>", "download the raw file"),
        (KEPT.with_name("made_up.py").read_bytes(), "not a notebook"),
        (b"PK\x03\x04", "Unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_whole_report_gets_a_clear_message(content, message, capsys):
    Path("r.ipynb").write_bytes(content)
    assert main(["replay", "r.ipynb"]) == 128
    assert message in capsys.readouterr().err


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(KitError, match=r"has report format 4, and this repro-kit reads up to 3\. Upgrade"):
        replay(edited(format=4, spec={"a_new_setting": 1}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_reads_the_same(encoding):
    Path("r.ipynb").write_text(KEPT.read_text(), encoding, newline="\r\n")
    assert read_report("r.ipynb") == read_report(KEPT)


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ({"spec": {"env": {"MXNET_LIBRARY_PATH": "evil"}}}, "set the variable MXNET_LIBRARY_PATH=evil"),
        ({"spec": {"env": {"MXNET_ENGINE_TYPE": "../x"}}}, "set the variable MXNET_ENGINE_TYPE=../x"),
        ({"against": {"env.LD_PRELOAD": "x.so"}}, "set the variable LD_PRELOAD=x.so"),
        ({"against": {"packages": ["evil"]}}, "install the package evil"),
        ({"spec": {"mxnet": "local"}}, "run the MXNet at local"),
        ({"against": {"mxnet": "./local"}}, "run the MXNet at ./local"),
        ({"spec": {"dataset": "local"}}, "read the dataset at local"),
        ({"spec": {"weights": "local"}}, "read the weights at local"),
        ({"spec": {"workload": "x.py"}, "files": {"x.py": A_FILE}}, "run the script x.py"),
    ],
)
def test_what_could_run_code_or_read_files_is_shown_and_refused(changes, shown, capsys):
    Path("local").write_text("")
    assert main(["replay", str(edited(**changes))]) == 128
    message = capsys.readouterr().err
    assert shown in message
    assert "--trust" in message


def test_a_path_hidden_in_the_recorded_run_is_refused_too():
    run = data_of(KEPT)["run"]
    run["spec"]["dataset"] = "local"
    with pytest.raises(KitError, match="read the dataset at local"):
        replay(edited(run=run))


def test_a_saved_baseline_cannot_lend_a_path_or_a_variable():
    baseline = data_of(KEPT)["baseline"]
    baseline["spec"] |= {"weights": "local", "mxnet": "./local", "env": {"LD_PRELOAD": "x.so"}}
    reported = read_report(edited(baseline=baseline, uses_saved_baseline=True)).result
    lent = disarmed(reported.good_side, pinned_spec(reported, keeps_mxnet=True)).spec
    assert (lent.weights, lent.mxnet, lent.env) == ("pretrained", "(own build)", None)


def test_mxnets_plain_switches_need_no_trust():
    spec = read_report(edited(spec={"env": {"MXNET_SAFE_ACCUMULATION": "1"}})).result.spec
    assert risks(spec, {"env.MXNET_ENGINE_TYPE": "NaiveEngine"}, {}) == []


@pytest.mark.parametrize(
    ("changes", "way_out"),
    [
        ({"spec": {"mxnet": "~/no/tree"}}, "--mxnet RELEASE_OR_PATH"),
        ({"against": {"mxnet": "~/no/tree"}}, "--against mxnet=RELEASE_OR_PATH"),
        (
            {"spec": {"weights": "no/bert"}, "left_out": {"no/bert": "too big"}},
            "(too big). Give your own with --weights",
        ),
        ({"spec": {"workload": "local.py"}}, "does not include its script"),
    ],
)
def test_what_could_not_travel_is_named_with_the_way_out(changes, way_out):
    Path("local.py").write_text("")
    with pytest.raises(KitError, match=re.escape(way_out)):
        replay(edited(**changes), trust=True)


@pytest.mark.parametrize("name", ["../out", "a/../../out", "{here}/out", "..\\out", "", ".git/config", "a\0"])
def test_no_file_lands_outside_the_folder_even_with_trust(name, tmp_path, capsys):
    report = edited(files={name.format(here=tmp_path): A_FILE})
    assert main(["replay", str(report), "--trust", "--unpack", "inside"]) == 128
    assert "would land outside" in capsys.readouterr().err
    assert list(Path().iterdir()) == [report]


@pytest.mark.parametrize("names", [["../out"], ["~/../out"], ["/a/../../out"], ["data", "data/x"]])
def test_no_supplied_file_lands_outside_the_folder_or_inside_another(names):
    withheld = {name: {"size": 1, "checksum": None, "files": 1} for name in names}
    with pytest.raises(KitError, match="is a damaged report"):
        read_report(edited(format=3, withheld=withheld, printed=None, good_side_output=""))


def test_sizes_are_bounded():
    with pytest.raises(KitError, match="over 25 MB"):
        read_report(edited(packed=base64.b64encode(zlib.compress(b" " * 30_000_000, 1)).decode()))
    with pytest.raises(KitError, match="over 200 files"):
        read_report(edited(files={str(number): A_FILE for number in range(201)}))
    with open("huge.ipynb", "wb") as file:
        file.truncate(10**9)
    with pytest.raises(KitError, match="over 50 MB"):
        read_report("huge.ipynb")


def test_a_scripts_control_characters_are_spelled_out(capsys):
    text = "# harmless\rimport os \x1b[2K\x1b[8m\u202e"
    main(["replay", str(edited(spec={"workload": "x.py"}, files={"x.py": A_FILE | {"text": text}}))])
    assert "  | # harmless\n  | import os \\x1b[2K\\x1b[8m\\u202e\n" in capsys.readouterr().err


def _places(value, path=()):
    yield path
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, item in items:
        yield from _places(item, (*path, key))


_STORED = data_of(KEPT) | {"findings": []}
_JUNK = [None, True, -1, 10**400, "nan", "\x1b]0;x\x07\ud800", [], [[]], {}, {"a": None}]


@settings(max_examples=100)
@given(st.sampled_from(list(_places(_STORED))[1:]), st.sampled_from(_JUNK))
def test_any_damage_gives_a_message_or_text_fit_for_a_terminal(place, junk):
    stored = inner = json.loads(json.dumps(_STORED))
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = junk
    with contextlib.suppress(KitError):
        contents, here = report_from_dict(stored, "it"), report_from_dict(_STORED, "it")
        pair = contents.result, here.result
        pinned_spec(contents.result, keeps_mxnet=True)
        differences = comparison.differences(*pair, contents.machine, here.machine)
        replayed = Replay(here.result, contents.result, None, comparison.summary(*pair, "here"), differences)
        json.dumps([replayed.to_dict(), replayed.chart(), report_to_dict(contents)], allow_nan=False)
        assert str(replayed).replace("\n", "").isprintable()
