import gzip
import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro_kit.core.errors import KitError
from repro_kit.io.encoding import decode
from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.logs import MAX_BYTES, read_bytes, read_file, read_text, require_runs

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(KitError, match=r"no file .*gone\.log"):
        read_file(tmp_path / "gone.log")
    with pytest.raises(KitError, match="is a folder"):
        read_file(tmp_path)


def test_too_much_is_refused(tmp_path):
    with (tmp_path / "big.log").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(KitError, match="limit of 50 MB"):
        read_file(tmp_path / "big.log")
    with pytest.raises(KitError, match="limit of 50 MB"):
        require_runs("é" * (MAX_BYTES // 2 + 1), "paste")


@pytest.mark.parametrize(
    "data", [gzip.compress(b"step 1 loss=0.5", mtime=0), bytes(range(256)) * 9, bytes(100)]
)
def test_binary_files_are_refused(data):
    with pytest.raises(KitError, match="binary file"):
        read_bytes(data, "x")


@pytest.mark.parametrize(("text", "cause"), [("", "paste is empty"), ("hello", "no metrics in paste")])
def test_no_metrics_shows_an_example_that_reads(text, cause):
    assert read_text(text) == []
    with pytest.raises(KitError, match=cause) as error:
        require_runs(text, "paste")
    examples = [line.strip() for line in str(error.value).splitlines() if line.startswith("    ")]
    assert all(map(read_text, [*examples[:3], "\n".join(examples[3:])]))


@pytest.mark.parametrize(("encoding", "cut"), [("utf-8", 2), ("utf-16", 1)])
def test_a_log_cut_inside_a_character_keeps_the_rest(encoding, cut):
    text = "step 1 précision=0.5\n" * 3
    assert decode(f"{text}█".encode(encoding)[:-cut])[:-1] == text


def test_a_long_run_of_base64_is_decoded():
    text = "aB3+" * 500_000
    assert decode(text.encode()) == text


@seeded
@given(
    values=st.lists(st.floats(width=32), min_size=1, max_size=30),
    layout=st.sampled_from(
        [
            "step {} loss={}",
            "[Iter {}] loss: {}, 3.1 it/s",
            "{{'step': {}, 'loss': {}}}",
            "| step {} | loss {} |",
        ]
    ),
    digits=st.sampled_from(["{!r}", "{:.7f}", "{:.3e}", "{:g}"]),
    separator=st.sampled_from(["\n", "\r\n", " ", "\nUserWarning: 3 of 4 GPUs\n"]),
)
def test_what_is_printed_is_read_back(values, layout, digits, separator):
    printed = [digits.format(value) for value in values]
    (run,) = read_text(separator.join(layout.format(10 * n, text) for n, text in enumerate(printed)))
    (series,) = run.series
    assert series.x == tuple(range(0, 10 * len(values), 10))
    assert list(map(repr, series.y)) == [repr(float(text)) for text in printed]


WORDS = sorted(
    {
        word
        for path in (Path(__file__).parent / "samples").glob("*.log")
        for word in path.read_text("utf-8").split()[:12]
    }
)
PARTS = [
    "step ",
    "epoch ",
    "Batch ",
    "loss=",
    "val acc: ",
    "Evaluating\n",
    "step,loss\n",
    '{"loss":',
    "rank ",
]
PARTS += ["\n", " ", "nan", "1e999", "9" * 400, "0", "1 ", "2", "0.5 ", "-3", *"\r[]{}(),;|/\"'=\x1b²"]


@seeded
@given(
    st.lists(st.sampled_from(PARTS) | st.sampled_from(WORDS) | st.text(max_size=3), max_size=80).map("".join)
)
def test_any_text_gives_well_formed_runs(text):
    runs = read_text(f"{text}\nstep 1 loss=0.5\n{text}")
    for run in runs:
        assert len({(s.metric, s.split) for s in run.series}) == len(run.series)
        for series in run.series:
            assert len(series.x) == len(series.y) == len(series.last_digit) > 0
            assert all(a < b for a, b in pairwise(series.x))
    if runs:
        comparison = compare_runs(runs)
        json.dumps(comparison.to_dict(), allow_nan=False)
        assert comparison.describe().replace("\n", "").isprintable()


@seeded
@given(st.text("0123456789.,eE+-/", max_size=12))
def test_a_garbled_number_does_not_spoil_its_neighbours(garbled):
    (run,) = read_text(f"step 1 loss=0.5\nstep 2 loss={garbled}\nstep 3 loss=0.7035.e3\nstep 4 loss=1.e-05")
    assert (run.series[0].y[0], *run.series[0].y[-2:]) == (0.5, 0.7035, 1e-5)
