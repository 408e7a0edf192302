"""A private project, reported with default settings. Every private value in it bears a mark."""

import base64
import binascii
import contextlib
import io
import json
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
from PIL import Image
from support import kit, kit_json

from repro_kit.cli.main import main
from repro_kit.report import replay
from repro_kit.report.supply import DataNeeded, OtherData

MARKS = ("zqx", "7390184", "8265013", "5519476")
FILES = {
    ".gitignore": "local_settings.py\n.env\n",
    ".env": "DB_PASSWORD=zqxenv\nWARD=zqxward\n",
    "local_settings.py": 'CLINIC = "zqxclinic"\n',
    "settings.json": '{"rate": 0.1, "doctor": "zqxdoctor"}\n',
    "data/patients.csv": "".join(f"zqx{name},7390184,{at}.5\n" for at, name in enumerate("abcd")),
    "train.py": """\
import json, os, sys
import mxnet as mx
import local_settings

token = "zqx"
database = {"password": 8265013, "port": 22}
settings = json.load(open("settings.json"))
rows = [line.strip().split(",") for line in open("data/patients.csv")]
print("logging in with", token, database, open(".env").read(), sys.argv, local_settings.CLINIC, settings)
x = mx.nd.array([float(row[2]) for row in rows])
w, update = mx.nd.ones(4), mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=settings["rate"]))
for step, row in enumerate(rows, 1):
    print("patient", *row)
    if step == 4 and os.environ.get("BREAK"):
        raise ValueError("cannot use " + ",".join(row) + " of " + local_settings.CLINIC)
    print("step %d loss=%.7f" % (step, ((w - x) ** 2).asnumpy().sum()))
    update(0, w - x, w)
""",
}
ARGUMENTS = ("--", "-p", "zqxp", "--password", "5519476", "--token=zqxt")


def decodings(data, depth=0):
    """The bytes, and all that they hold as JSON, base64, zlib or PNG, however deep."""
    yield data
    inner = []
    if data.startswith(b"\x89PNG"):
        picture = Image.open(io.BytesIO(data))
        inner += [f"{key} {text}".encode() for key, text in {**picture.info, **picture.text}.items()]
    with contextlib.suppress(zlib.error):
        inner.append(zlib.decompress(data))
    try:
        inner += [text.encode() for text in strings_in(json.loads(data))]
    except ValueError:
        for run in re.findall(rb"[A-Za-z0-9+/]{12,}={0,2}", data):
            with contextlib.suppress(binascii.Error):
                inner.append(base64.b64decode(run))
    for each in inner if depth < 8 else ():
        yield from decodings(each, depth + 1)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        yield "".join(value)  # a notebook cuts a text into lines
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def marks_in(path):
    """Base64 and packed bytes are searched decoded, since three letters turn up in them by chance."""
    texts = (data.decode() for data in decodings(path.read_bytes()) if is_text(data))
    plain = re.sub(r"[A-Za-z0-9+/]{60,}", "", "\n".join(texts))
    return {mark for mark in MARKS if re.search(rf"(?<![\d.]){mark}", plain)}


def is_text(data):
    return data.decode(errors="replace").encode() == data


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    shared = ("train.py", "--mxnet", "1.0.0.post4")
    made = kit("baseline", *shared, "--out", "good.json", *ARGUMENTS, cwd=folder)
    assert made.returncode == 0, made.stderr
    failing = ("--baseline", "good.json", "--env", "BREAK=1")
    code, report = kit_json("report", *shared, *failing, "--out", "bug.ipynb", *ARGUMENTS, cwd=folder)
    assert (code, report["verdict"], report["included"]) == (0, "crashes", ["train.py"])
    assert "zqxd,7390184" in report["details"] and report["printed_lines"]["left_out"] > 4
    return folder


def test_the_search_for_marks_sees_through_each_encoding():
    packed = base64.b64encode(zlib.compress(json.dumps({"title": "a zqx " * 99}).encode())).decode()
    Path("a.ipynb").write_text(json.dumps({"cells": [{"source": ["# Chart\n", f'draw("{packed}")']}]}))
    assert marks_in(Path("a.ipynb")) == {"zqx"}


@pytest.mark.parametrize("name", ["bug.ipynb", "bug.md", "bug.png", "good.json"])
def test_no_mark_leaves_the_machine(project, name):
    assert marks_in(project / name) == set()


def test_a_replay_asks_for_the_data_checks_it_and_then_reproduces(project, capsys):
    report = project / "bug.ipynb"
    with pytest.raises(DataNeeded) as needed:
        replay(report, trust=True)
    assert set(needed.value.missing) == {".env", "local_settings.py", "settings.json", "data/patients.csv"}
    shutil.copytree(project, "other")
    Path("other/data/patients.csv").write_text(FILES["data/patients.csv"].replace("3.5", "9.5"))
    with pytest.raises(OtherData):
        replay(report, trust=True, data="other")

    assert main(["replay", str(report), "--trust", "--data", str(project), "--json"]) == 1
    replayed = json.loads(capsys.readouterr().out)
    assert (replayed["verdict"], replayed["reproduces"], replayed["differences"]) == ("crashes", True, {})
    assert replayed["curves"]["loss"] == replayed["reported"]["curves"]["loss"]


@pytest.mark.full
def test_an_included_baseline_replays_with_supplied_data(project):
    words = ("train.py", "--mxnet", "1.0.0.post4", "--baseline", "good.json", "--include", "good.json")
    _, made = kit_json("report", *words, "--out", Path("r.ipynb").absolute(), *ARGUMENTS, cwd=project)
    assert made["included"] == ["train.py", "repro-kit-baseline.json"]
    replayed = replay("r.ipynb", trust=True, data=project)
    assert (replayed.result.verdict, replayed.reproduces) == ("matches", True)
    assert replayed.redacted == ("train.py", "its command")
