"""Which builds a bisect walks, and the arguments that it refuses before it trains anything."""

from pathlib import Path

import pytest

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.investigate.bisect.blame import upstream_link
from repro_kit.investigate.bisect.candidates import plan_line
from repro_kit.investigate.bisect.search import bisect


def walked(good, bad, among=None):
    line = plan_line(Spec("ptb-lm"), f"mxnet={good}", f"mxnet={bad}", among)
    low, high = sorted((line.good, line.bad))
    return [Path(name).name for name in line.names[low : high + 1]]


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ("1.4.1", "1.6", "1.4.1 1.5.0 1.5.1.post0 1.6.0"),
        ("1.7.0", "1.5.1", "1.5.1 1.6.0 1.7.0.post2"),
        ("1.2.1", "1.2.1.post1", "1.2.1 1.2.1.post0 1.2.1.post1"),
        ("mkl-1.4.1", "mkl-1.6.0", "mkl-1.4.1 mkl-1.5.0 mkl-1.5.1.post0 mkl-1.6.0"),
        ("1.5.0", "mkl-1.5.0", "1.5.0 mkl-1.5.0"),
        ("1.4.1", "mkl-1.5.0", "1.4.1 1.5.0 mkl-1.5.0"),
        ("mkl-1.6.0", "1.7.0", "mkl-1.6.0 1.6.0 1.7.0.post2"),
    ],
)
def test_ends_may_be_any_build(good, bad, expected):
    assert walked(good, bad) == expected.split()


def test_a_list_is_put_in_order_and_gains_the_ends():
    assert walked("1.1.0", "1.9.1", "1.6.0,1.4.1,0.11.0") == ["1.1.0", "1.4.1", "1.6.0", "1.9.1"]


def test_wheels_go_in_version_order(tmp_path):
    versions = ["1.6.0b20190901", "1.6.0b20191002", "1.6.0", "1.9.0", "1.10.0"]
    names = [f"mxnet-{version}-py3-none-any.whl" for version in versions]
    for name in [*names, "notes.txt"]:
        (tmp_path / name).touch()
    assert walked(tmp_path / names[0], tmp_path / names[-1]) == names
    assert walked(names[1], names[3], tmp_path) == names[1:4]


def test_links_use_the_upstream_tags():
    assert upstream_link("mxnet", "0.10.0.post2", "1.7.0.post2").endswith("/mxnet/compare/v0.10.0...1.7.0")
    assert upstream_link("mxnet", "1.5.0", "mkl-1.5.0") is None


class NoTraining(Listener):
    def progress(self, phase, text, done=0, total=0):
        assert phase not in ("train", "search")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Say which release fails"),
        ({"bad": "1.5.0"}, "Expected SETTING=VALUE"),
        ({"bad": "steps=3"}, "must be mxnet=VERSION, gluonnlp=VERSION or commit=REF"),
        ({"bad": "mxnet=7"}, "not a release that the kit knows"),
        ({"bad": "mxnet=gone/a.whl"}, "does not exist"),
        ({"bad": "mxnet=1.6.0", "good": "gluonnlp=0.8.3"}, "one at a time"),
        ({"bad": "mxnet=1.6.0", "good": "mxnet=1.6"}, "both 1.6.0"),
        ({"bad": "gluonnlp=0.9.1"}, "does not use GluonNLP"),
        ({"bad": "mxnet=1.6.0", "mxnet": "1.5.0"}, "would have no effect"),
        ({"bad": "mxnet=1.6.0", "among": "."}, "no wheels"),
        ({"bad": "mxnet=1.6.0", "among": ["1.6.0"]}, "at least two"),
        ({"bad": "mxnet=1.6.0", "against": "mxnet=7"}, "not a release that the kit knows"),
        ({"bad": "mxnet=1.6.0", "baseline": "gone.json"}, "Cannot read the baseline"),
        ({"bad": "mxnet=1.6.0", "buckets": 2, "device": "cpu"}, "would have no effect"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(KitError, match=message):
        bisect("ptb-lm", listener=NoTraining(), **arguments)
