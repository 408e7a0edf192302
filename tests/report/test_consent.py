"""Only code travels unless the user includes more, and a replay asks for the rest. Nothing here trains."""

import gzip
import hashlib
import json
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from repro_kit.cli.main import main
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io import paths
from repro_kit.report import Replay, write_report
from repro_kit.report.contents import PrintedLines
from repro_kit.report.formats import report_to_dict
from repro_kit.report.supply import DataNeeded, OtherData, find_supplied, redirected
from tests.report.made_up import exported, result_of, script

ROWS = "name,weight,number\nQuillfeather,71.5,4821937\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home" / "project").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home" / "project")
    monkeypatch.setenv("REPRO_KIT_HOME", str(paths.home()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def having_read(files, code="import helper", args=None, **fields):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return result_of(script(code, args=args), read=list(files), **fields)


@pytest.mark.parametrize(
    ("include", "data"),
    [
        ((), set()),
        ("output", set()),
        ("a.yaml", {"a.yaml"}),
        ([Path("data"), "a.yaml"], {"data/x.csv", "data/y.csv", "a.yaml"}),
        (".rows", {".rows"}),
        ("all", {"data/x.csv", "data/y.csv", "a.yaml"}),
        (".env", set()),
    ],
)
def test_data_travels_only_if_it_is_included(include, data):
    files = dict.fromkeys(["data/x.csv", "data/y.csv", "a.yaml", ".rows", ".env"], "1")
    contents = exported(having_read({"helper.py": "", **files}), include=include)
    assert set(contents.files) == {"train.py", "helper.py", *data}
    assert set(contents.withheld) == set(contents.left_out) == set(files) - data


def test_a_dataset_is_data_unless_it_is_the_kits_own():
    Path("mine.txt").write_text(ROWS)
    contents = exported(result_of(Spec("ptb-lm", dataset="mine.txt")))
    assert (contents.files, contents.withheld["mine.txt"].size) == ({}, len(ROWS))
    sample = paths.data_dir() / "samples" / "text.txt"
    assert list(exported(result_of(Spec("ptb-lm", dataset=str(sample)))).files) == ["text.txt"]


def test_a_public_download_is_not_asked_for_and_hides_no_word(home):
    result = having_read({home / ".mxnet/datasets/words.txt": "zebra"}, finding="KeyError: zebra")
    contents = exported(result)
    assert (contents.withheld, contents.result.finding) == ({}, "KeyError: zebra")


@pytest.mark.parametrize("setup", ["repository", "no repository", "no git"])
def test_code_that_git_ignores_is_data(setup, monkeypatch):
    result = having_read({"helper.py": "", "conf/local_settings.py": "ward = 7"})
    Path(".gitignore").write_text("local_*.py\ntrain.py\n")
    if setup == "repository":
        subprocess.run(["git", "init", "-q"], check=True)
    if setup == "no git":
        monkeypatch.setenv("PATH", "")
    assert set(exported(result).files) == ({"train.py"} if setup == "no git" else {"train.py", "helper.py"})
    assert "conf/local_settings.py" in exported(result, include="conf").files


def test_a_path_that_is_missing_or_was_not_read_is_refused_and_nothing_is_written(capsys):
    Path("other.txt").write_text(ROWS)
    for path, said in (("gone.txt", "no such file"), ("other.txt", "did not read it")):
        assert main(["report", "ptb-lm", "--include", path, "--out", "r.ipynb"]) == 128
        message = capsys.readouterr().err
        assert said in message and "Training" not in message
        with pytest.raises(KitError, match=said):
            write_report(having_read({"x.csv": ROWS}), "r.ipynb", include=path)
    assert not Path("r.ipynb").exists()


def test_no_checksum_confirms_a_guess_at_a_password():
    guessable = {".env": "DB_PASSWORD=hunter\nPORT=22", "a.yaml": "lr: 0.1\npassword: 4821", "n.txt": "4821"}
    result = having_read({**guessable, "small.csv": ROWS, "large.csv": ROWS * 100})
    first, second = exported(result), exported(result)
    assert [first.withheld[name].checksum for name in guessable] == [None] * 3
    assert first.withheld["small.csv"] != second.withheld["small.csv"]  # salted
    stored = json.dumps(report_to_dict(first))
    assert not any(
        hashlib.sha256(text.encode()).hexdigest() in stored for text in (*guessable.values(), ROWS)
    )
    assert hashlib.sha256(ROWS.encode() * 100).hexdigest() in stored


def test_of_the_output_only_the_error_travels_and_the_lines_are_counted():
    error = ["Traceback (most recent call last):", '  File "train.py", line 1, in <module>', "    fit(1)"]
    error += ["ValueError: too few", "[12:00:01] src/ndarray.cc:77: Check failed: [2,3] vs. [3,2]"]
    result = having_read({}, "fit(1)", details="\n".join([*error, "a row", "    another"]))
    contents = exported(result)
    assert contents.result.recording.details.splitlines() == [*error, "[2 printed lines left out]"]
    assert contents.printed == PrintedLines(5, 2)
    assert exported(result, include="output").printed == PrintedLines(7, 0)


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        ROWS.upper().encode("utf-16"),
        gzip.compress(ROWS.encode(), mtime=0),
        pickle.dumps(ROWS.strip().split(",")),
        np.array(ROWS.split(",")).tobytes(),
    ],
    ids=["text", "utf-16", "gzip", "pickle", "array"],
)
def test_no_text_quotes_a_file_that_stays_behind(content):
    said = "line 3 raised ValueError: bad row Quillfeather,71.5 of 4821937: [0.715 0.802] by 0.461"
    result = having_read(
        {"x.bin": content},
        args=("--patient", "Quillfeather", "--data", "x.bin"),
        metric="Quillfeather loss",
        finding=said,
        details="KeyError: 'Quillfeath...",
    )
    found = {"kind": "explain", "tried": [{"reason": said}], "reproducer": "y = x * 4821937"}
    contents = exported(result, [found, {"kind": "explain", "reproducer": "x = [0.5, 1.0]"}])
    cleaned = "line 3 raised ValueError: bad row REMOVED,REMOVED of REMOVED: [REMOVED] by 0.461"
    assert contents.result.finding == contents.findings[0]["tried"][0]["reason"] == cleaned
    assert [each["reproducer"] for each in contents.findings] == [None, "x = [0.5, 1.0]"]
    assert contents.result.spec.args == ("--patient", "REMOVED", "--data", "x.bin")
    assert "Quill" not in json.dumps(report_to_dict(contents))
    assert exported(result, include="output").result.finding == said


def test_a_file_that_only_c_code_opened_is_kept_out_of_the_text_too():
    Path("x.h5").write_text(ROWS)
    result = having_read({}, "h5py.File('x.h5')", finding="KeyError: Quillfeather")
    assert exported(result).result.finding == "KeyError: REMOVED"


def test_a_replay_that_differs_says_what_was_taken_out():
    result = having_read({})
    assert not Replay(result, result, True, "", {}, redacted=("train.py",)).warning
    assert "in train.py" in str(Replay(result, result, False, "", {}, redacted=("train.py",)))


def test_the_list_of_what_a_report_holds():
    result = having_read({"x.csv": ROWS}, "pwd = 'made up'", ("--lr", "1"), details="KeyError: 1\nrow\nrow")
    assert str(write_report(result, "r.ipynb")).splitlines()[3:] == [
        "Included:   train.py",
        "Edited:     train.py, to take out paths, names or secrets",
        "Arguments:  --lr 1",
        "Output:     1 line of what the runs printed; 2 lines left out",
        "Left out:   x.csv (45 bytes): it is data, and it was not included",
        "Paste the issue text into a new issue, and attach the other two. Anyone who gets the report can read the "
        "included files.",
        "A replay will ask for what was left out. If it may be public, add --include PATH or --include all.",
    ]


def test_a_left_out_file_is_found_by_its_place_or_its_content_and_checked():
    withheld = exported(having_read({"data/x.csv": ROWS, "y.csv": ROWS * 100})).withheld
    shutil.copy("y.csv", "y (1).csv")
    for data in (".", ["data", "y.csv"], ["data/x.csv", "y (1).csv"]):
        assert find_supplied(withheld, data)["data/x.csv"] == Path("data/x.csv").absolute()
    with pytest.raises(DataNeeded) as needed:
        find_supplied(withheld, "data")
    assert needed.value.missing == ("y.csv",)
    for name in ("y.csv", "data/x.csv"):
        Path(name).write_text(Path(name).read_text().replace("71", "17"))
        with pytest.raises(OtherData) as other:
            find_supplied(withheld, ".")
        assert other.value.name == name


def test_a_folder_of_many_files_stays_behind_under_one_name():
    contents = exported(having_read({f"scans/{number % 2}/case{number}.txt": "1" for number in range(50)}))
    assert [(name, each.files) for name, each in contents.withheld.items()] == [("scans", 50)]
    assert "case7" not in json.dumps(report_to_dict(contents))
    assert find_supplied(contents.withheld, ".") == {"scans": Path("scans").absolute()}
    Path("scans/1/case7.txt").unlink()
    with pytest.raises(OtherData):
        find_supplied(contents.withheld, "scans")


def test_an_argument_that_names_data_outside_the_project_follows_the_supplied_file(home):
    contents = exported(having_read({home / "sets/x.csv": ROWS}, args=(f"--from={home}/sets",)))
    (home / "sets").rename("mine")
    supplied = find_supplied(contents.withheld, "mine")
    args = redirected(contents.result.spec.args, supplied, Path("/replay"))
    assert args == ("--from=/replay/outside-the-project/sets",)
    with pytest.raises(KitError, match="by a path of its own"):
        redirected((), supplied, Path("/replay"))
