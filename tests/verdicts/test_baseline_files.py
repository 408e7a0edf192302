"""Saved baselines: what they hold, how they are read, and which runs they serve."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_runs import FALLING, baseline, off, printed, read, training, workload

import repro_kit
from repro_kit import KitError, Spec
from repro_kit.compare import differences as diff
from repro_kit.experiment.saved_maths import saved_word, with_maths_of
from repro_kit.io.storage import file_hash
from repro_kit.record.baseline_file import load_baseline
from repro_kit.record.recording import Recording

LOSS = {"role": "loss", "split": "train"}
QUICK = {"mxnet": "1.0.0.post4", "device": "cpu"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_opens_however_it_was_saved_again(tmp_path, encoding):
    good, file = baseline(workload([*FALLING[:19], math.inf])), tmp_path / "good.json"
    good.save(file)
    file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert load_baseline(file) == good


def test_a_scripts_run_and_baseline_come_back_as_they_were_stored():
    run = training(FALLING, read(1, math.inf), printed("mean 0.123 of 4"), seeds=("1", None))
    assert Recording.from_dict(json.loads(json.dumps(run.to_dict(), allow_nan=False))) == run
    good = baseline(run, training(off(1e-6), read(1.1, math.inf)))
    good.save("good.json")
    assert load_baseline("good.json") == good.without_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "Upgrade repro-kit"),
        ({"kind": "x"}, "not a repro-kit baseline"),
        ({"bands": {"loss": [1]}}, "damaged"),
        ({"bands": {"loss": [10**400] * 20}}, r"damaged.*bands"),
        ({"bands": {"loss": ["nan"] * 20}}, r"damaged.*bands"),
        ({"format": 1, "seed_spread": {"other": [1]}}, "damaged"),
        ({"format": 2, "failure": "exited with status x"}, r"damaged.*failure"),
        ({"curves": {"loss": {"x": [10**400], "y": [1], **LOSS}}}, r"damaged.*curves"),
        ({"curves": {"loss": {"x": [], "y": [], **LOSS}}, "bands": {"loss": []}}, r"damaged.*curves"),
        ({"trace": {"values": [{"kind": "read", "place": "", "nth": 1, "step": 0}]}}, r"damaged.*values"),
        ({"ending": {"how": "died", "detail": "x"}}, r"damaged.*signal"),
        ({"longest_pause": 10**400}, r"damaged.*longest_pause"),
        ({"dtype": "float8"}, r"damaged.*dtype"),
        ({"spec": {"workload": "nmt", "stpes": 3}}, r"damaged.*no setting 'stpes'"),
    ],
)
def test_a_baseline_that_cannot_be_used_says_why(tmp_path, change, message):
    (tmp_path / "b.json").write_text(json.dumps(baseline(workload()).to_dict() | change))
    with pytest.raises(KitError, match=message):
        load_baseline(tmp_path / "b.json")


@pytest.mark.parametrize(
    ("saved", "read_files", "given", "is_accepted"),
    [
        ("--frac 1/2", [], "--frac 3/2", False),
        ("--frac=1/2", ["data/2/a.txt"], "--frac=3/2", False),
        ("--model org/bert", [], "--model other/bert", False),
        ("--out ckpt/m", [], "--out ./ckpt/m", True),
        ("-p max", [], "-p mean", False),
        ("-p REMOVED --token=REMOVED", [], "-p hunter2 --token=abc", True),
        ("--split /train/a", [], "--split /test/a", False),
        ("--data old/a.txt", ["old/a.txt"], "--data new/a.txt", True),
        ("--data=./images", ["images/1.jpg"], "--data=/mnt/images", True),
        ("--data=a.txt", ["a.txt"], "--labels=a.txt", False),
        ("--out …/run", [], "--out /anywhere/run", True),  # which is all that the baseline knows of it
        ("--data a.txt", ["a.txt"], "--data a.txt --fast", False),
    ],
)
def test_an_argument_may_differ_only_as_the_path_of_a_file_that_was_read(
    saved, read_files, given, is_accepted
):
    good = replace(baseline(training()), spec=Spec("s.py", args=saved), inputs=dict.fromkeys(read_files, "1"))
    if is_accepted:
        assert with_maths_of(good, Spec("s.py", args=given)).args == tuple(given.split())
    else:
        with pytest.raises(KitError, match="other maths"):
            with_maths_of(good, Spec("s.py", args=given))


def test_a_real_baseline_keeps_no_printed_text_and_follows_its_data_by_content(tmp_path, monkeypatch):
    for name, text in {
        "old": "Ada Marked,7390184,3",
        "moved": "Ada Marked,7390184,3",
        "other": "Ada,4",
    }.items():
        Path(name).mkdir()
        Path(name, "rows.csv").write_text(text)
    Path("s.py").write_text(
        "import sys, mxnet as mx\nrow = open(sys.argv[1]).read()\nprint(row)\nprint(mx.nd.ones(2) * int(row[-1]))"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    repro_kit.save_baseline("s.py", "~/b.json", args="old/rows.csv", **QUICK)
    assert not re.search("Marked|7390184", Path("b.json").read_text())
    moved, other = (
        repro_kit.run("s.py", baseline="~/b.json", args=f"{name}/rows.csv", **QUICK)
        for name in ("moved", "other")
    )
    assert (moved.verdict, other.verdict) == ("matches", "cannot-tell")
    assert other.differences[0] == diff.OtherInputs(("other/rows.csv",))


PRIVATE = """
import logging, sys, mxnet as mx
logging.basicConfig(filename="train.log", level=logging.INFO)
open(".env").read()
x = mx.nd.array([float(line) for line in open(sys.argv[1])])
print(x)
w, update = mx.nd.ones(4), mx.optimizer.get_updater(mx.optimizer.SGD())
for step in range(4):
    logging.info("a line")
    print("step %d Quixley score 0.7312 val accuracy 0.5 loss=0.25" % step)
    update(0, w - x, w)
"""


def test_a_baseline_gives_no_secret_away_and_survives_a_move(tmp_path, monkeypatch):
    files = {"s.py": PRIVATE, ".env": "DB_PASSWORD=7391", "pay.txt": "83417.25\n2\n3\n4", "train.log": "old"}
    Path("project").mkdir()
    monkeypatch.chdir("project")
    for name, text in files.items():
        Path(name).write_text(text)
    secrets = ["mysql://me:MARKurl@db/x", "X-Api-Key:MARKheader", "--auth", "me:MARKlogin"]
    saved = repro_kit.save_baseline(
        "s.py", "b.json", args=[str(Path("pay.txt").absolute()), *secrets], **QUICK
    )
    assert not re.search(
        rf"MARK|Quixley|83417\.25|{file_hash(Path('.env'))}|train\.log", Path("b.json").read_text()
    )
    assert "pay.txt" in saved.inputs

    def judged(**settings):
        return repro_kit.run("s.py", baseline="b.json", **QUICK, **settings)

    Path(".env").write_text("DB_PASSWORD=1234")
    assert judged().differences[0] == diff.OtherInputs((".env",))  # which this machine can still tell
    Path(".env").write_text(files[".env"])
    Path("train.log").write_text("a later run's")
    monkeypatch.chdir((tmp_path / "project").rename(tmp_path / "moved"))
    assert judged(args=["./pay.txt", *secrets]).verdict == "matches"
    Path("pay.txt").unlink()
    assert judged(args=["./pay.txt", *secrets]).differences[0] == diff.MissingInputs(("pay.txt",))


def test_a_local_package_is_saved_without_its_folders():
    assert saved_word("mylib @ file:///home/ada/work/lib") == "mylib @ file://…/lib"
