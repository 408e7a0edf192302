import csv
import io
import shutil

import numpy as np
import pytest
from support import ROOT, kit, serving

from repro_kit import KitError, Listener, Spec
from repro_kit.experiment.baselines import find_stored
from repro_kit.inputs import pinned
from repro_kit.inputs.text import read_entailment, read_translations
from repro_kit.io.network import DownloadFailed
from repro_kit.io.storage import file_hash
from repro_kit.programs.builtin.prepared import prepare
from repro_kit.runs.plan import make_plan

SAMPLES = ROOT / "data" / "samples"


def inputs(workload, **settings):
    return prepare(make_plan(Spec(workload, **settings)).spec, Listener())


def as_csv(text, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(
        line.split("\t") for line in text.splitlines()
    )
    return out.getvalue().encode("utf-8-sig")


SAVED_AS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "code page": lambda text: text.encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "loose": lambda text: ("\n\n" + text.replace(" ", "\u00a0 ").replace("\n", "  \n") + "\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("workload", "sample"),
    [("ptb-lm", "text.txt"), ("bert-rte", "entailment.tsv"), ("nmt", "translations.tsv")],
)
def test_a_file_as_people_save_it_gives_the_same_batches(tmp_path, workload, sample, saved):
    (tmp_path / sample).write_bytes(SAVED_AS[saved]((SAMPLES / sample).read_text("utf-8")))
    theirs, clean = (inputs(workload, dataset=name) for name in (tmp_path / sample, "builtin"))
    assert theirs.hashes["arrays"] == clean.hashes["arrays"]


def test_translations_may_have_a_title_a_fence_and_a_column_of_credits(tmp_path):
    credited = (SAMPLES / "translations.tsv").read_text("utf-8").replace("\n", "\tCC-BY\n")
    (tmp_path / "pairs.tsv").write_text(f"My pairs\n```tsv\n{credited}```\n", "utf-8")
    assert inputs("nmt", dataset="pairs.tsv").hashes["arrays"] == inputs("nmt").hashes["arrays"]


@pytest.mark.parametrize(
    ("source", "gluonnlp"),
    [
        ("\ufeffimport gluonnlp as nlp", "0.10.0"),
        ("import mxnet as mx, gluonnlp", "0.10.0"),
        ("def main():\r\n    from gluonnlp.model import BERTModel", "0.10.0"),
        ("# import gluonnlp", None),
    ],
)
def test_a_script_gets_gluonnlp_however_it_imports_it(tmp_path, source, gluonnlp):
    (tmp_path / "train.py").write_bytes(source.encode())
    assert make_plan(Spec("train.py")).spec.gluonnlp == gluonnlp


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("workload", "sample"), [("bert-rte", "entailment.tsv"), ("nmt", "translations.tsv")]
)
def test_pairs_from_a_spreadsheet_find_the_stored_baseline(tmp_path, workload, sample, delimiter):
    (tmp_path / "pairs.csv").write_bytes(as_csv((SAMPLES / sample).read_text("utf-8"), delimiter))
    assert find_stored(make_plan(Spec(workload, dataset="pairs.csv")), Listener()).spec.dataset == "builtin"


@pytest.mark.parametrize(
    ("workload", "content", "message"),
    [
        ("ptb-lm", b" \n\n", "is empty"),
        ("ptb-lm", b"too few words", "needs 40 or more"),
        ("bert-pretrain", b"One sentence.", "needs 4 or more"),
        (
            "bert-pretrain",
            b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\x48\xcd\xc9\xc9\x07\x00",
            "not a text file",
        ),
        ("bert-rte", b"a\tb\tc\n", "needs a header"),
        ("bert-rte", b"sentence1\tsentence2\tlabel\na\tb\tmaybe\n", "line 2"),
        ("nmt", b"one\teins\njust text\n", "line 2"),
    ],
)
def test_data_that_cannot_be_used_says_why(tmp_path, workload, content, message):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(KitError, match=message):
        inputs(workload, dataset="data")


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(KitError, match="limit of 50 MB"):
        inputs("ptb-lm", dataset="huge")


def test_text_on_one_line_is_split_into_sentences(tmp_path):
    (tmp_path / "line.txt").write_text(" ".join((SAMPLES / "text.txt").read_text().split()))
    assert len(np.load(inputs("bert-pretrain", dataset="line.txt").arrays)["train/19/tokens"]) == 8


@pytest.mark.parametrize("workload", ["bert-pretrain", "bert-rte", "nmt"])
def test_the_bucket_count_sets_how_many_shapes_there_are(workload):
    def shapes(buckets):
        arrays = np.load(inputs(workload, buckets=buckets).arrays)
        return {
            arrays[f"train/{step}/{'source' if workload == 'nmt' else 'tokens'}"].shape for step in range(20)
        }

    assert [len(shapes(count)) for count in (1, 3)] == [1, 3]


@pytest.mark.parametrize("workload", ["bert-pretrain", "ptb-lm", "nmt"])
def test_a_shorter_run_is_the_start_of_a_longer_one(workload):
    short, long = (np.load(inputs(workload, steps=steps).arrays) for steps in (3, 20))
    assert all(np.array_equal(short[name], long[name]) for name in short)


def test_a_weights_folder_counts_by_its_content(tmp_path):
    shutil.copytree(pinned.fetch("bert-tiny/model.safetensors", Listener()).parent, tmp_path / "mine")
    for name in ("vocab.txt", "config.json"):
        shutil.copy(pinned.fetch(f"bert-tiny/{name}", Listener()), tmp_path / "mine")
    assert find_stored(make_plan(Spec("bert-pretrain", weights="mine")), Listener())
    (tmp_path / "mine" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(KitError, match="damaged"):
        inputs("bert-pretrain", weights="mine")


def test_ptb_has_a_second_source_and_a_corrupt_copy_is_replaced(tmp_path, monkeypatch):
    def unreachable(*arguments):
        raise DownloadFailed("unreachable")

    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path))
    monkeypatch.setattr(pinned, "download", unreachable)
    (tmp_path / "downloads").mkdir()
    (tmp_path / "downloads" / "ptb.valid.txt").write_text("not it")
    assert file_hash(pinned.fetch("ptb.valid.txt", Listener())) == pinned.pinned_hash("ptb.valid.txt")


def test_the_mirror_is_tried_first(tmp_path, monkeypatch):
    original = pinned.fetch("bert-tiny/config.json", Listener())
    monkeypatch.setenv("REPRO_KIT_MIRROR", str(original.parent.parent))
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path))
    with serving(lambda path: None) as nothing:
        monkeypatch.setenv("HF_ENDPOINT", nothing)
        assert pinned.fetch("bert-tiny/config.json", Listener()).read_bytes() == original.read_bytes()


def test_a_corrupt_download_names_the_file_its_place_and_the_builtin_choice(tmp_path):
    with serving(lambda path: [b"corrupt"]) as hub:
        done = kit(
            "run",
            "bert-pretrain",
            env={"REPRO_KIT_HOME": str(tmp_path), "HF_ENDPOINT": hub, "REPRO_KIT_MIRROR": ""},
        )
    assert done.returncode == 128
    for words in ("corrupt", str(tmp_path / "downloads/bert-tiny/config.json"), "--weights random"):
        assert words in done.stderr
    assert not list(tmp_path.rglob("config.json")) and not (tmp_path / "stacks").exists()


def test_a_quoted_cell_can_hold_a_tab_or_a_newline_and_bare_quotes_stay(tmp_path):
    rows = [
        "index\tsentence1\tsentence2\tlabel",
        '0\t"one\ttwo"\t"three\r\nfour ""five"""\tentailment',
        '1\t"Opens a quote\tand closes it"\t0',
        '2\t"Opens another\tplain\t1',
        '3\tcloses it"\tplain\t1',
    ]
    (tmp_path / "pairs.tsv").write_text("\n".join(rows))
    assert read_entailment(tmp_path / "pairs.tsv") == [
        ("one two", 'three four "five"', 1),
        ('"Opens a quote', 'and closes it"', 0),
        ('"Opens another', "plain", 1),
        ('closes it"', "plain", 1),
    ]
    (tmp_path / "two.tsv").write_text('"a\tb"\tc\nd\t"e\nf"\ng\th\n')
    assert read_translations(tmp_path / "two.tsv") == [("a b", "c"), ("d", "e f"), ("g", "h")]
