import argparse
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_kit import KitError, Spec
from repro_kit.cli.arguments import add_workload, spec_from
from repro_kit.core.spec import change_words, read_changes
from repro_kit.runs.plan import make_plan, with_shared_gluonnlp
from repro_kit.stacks import catalog

awkward = st.text(st.sampled_from(" ab'\"$;=-\\é*"), min_size=1).filter(str.strip)


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "dataset": awkward,
            "lr": st.floats(1e-9, 10),
            "steps": st.integers(1, 2000),
            "static_alloc": st.booleans(),
            "inline_limit": st.integers(0, 9),
            "env": st.dictionaries(st.sampled_from(["A", "MXNET_B"]), awkward),
        },
    )
)
def test_the_three_doors_lead_to_the_same_spec(settings):
    spec = Spec("ptb-lm", **settings)
    parser = argparse.ArgumentParser()
    add_workload(parser)
    typed = parser.parse_args(shlex.split(spec.command())[2:], argparse.Namespace(passed_on=[]))
    assert spec_from(typed) == spec
    assert Spec.from_dict(spec.to_dict()) == spec
    assert Spec("ptb-lm").changed(read_changes(change_words(spec.settings()))) == spec


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gluonnlp": 0.10}, "0.10 reads as 0.1"),
        ({"lr": "nan"}, "lr must be a number"),
        ({"steps": 2.5}, "whole number from 1 to 2000"),
        ({"steps": True}, "whole number"),
        ({"hybridize": False, "inline_limit": 0}, "inline_limit needs hybridize"),
        ({"env": ["NO_VALUE"]}, "NAME=VALUE"),
        ({"packages": ["--index-url=x"]}, "package names"),
        ({"stpes": 3}, "no setting 'stpes'"),
        ({"buckets": 3}, "--buckets would have no effect on ptb-lm"),
        ({"kvstore": "local"}, "Add --devices 2"),
        ({"accumulate": 9, "devices": 2}, "cannot be split into 18"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(KitError, match=message):
        make_plan(Spec("ptb-lm").changed(settings))


def test_turning_a_flag_off_takes_along_what_needs_it():
    spec = Spec("ptb-lm", static_alloc=True, static_shape=True, inline_limit=3)
    assert spec.changed({"static_alloc": "false"}).cached_op_flags == {"inline_limit": 3}
    assert spec.changed({"hybridize": "no"}).cached_op_flags == {}


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("1.5.1", "1.5.1"),
        ("1.7.0", "1.7.0.post2"),
        ("1.8.0", "1.8.0.post0"),
        ("1.6", "1.6.0"),
        ("0.9.5", "0.9.5.post2"),
        ("MKL-1.5.0", "mkl-1.5.0"),
    ],
)
def test_a_release_is_found_as_people_write_it(typed, name):
    assert catalog.find_release("mxnet", typed).name == name


@pytest.mark.parametrize(
    ("mxnet", "gluonnlp", "static_alloc"),
    [(None, "0.10.0", True), ("1.5.0", "0.8.3", True), ("1.2.0", None, False)],
)
def test_defaults_fit_the_release(mxnet, gluonnlp, static_alloc):
    spec = make_plan(Spec("bert-pretrain", mxnet=mxnet)).spec
    assert (spec.gluonnlp, spec.hybridize, spec.static_alloc) == (gluonnlp, True, static_alloc)


def test_gluonnlp_holds_still_across_two_mxnets():
    assert with_shared_gluonnlp(Spec("bert-pretrain"), ["1.9.1", "1.5.0"]).gluonnlp == "0.8.3"


def test_only_the_maths_choose_the_reference():
    plain = make_plan(Spec("ptb-lm")).reference()
    executed = Spec(
        "ptb-lm", mxnet="1.5.0", devices=2, accumulate=2, threads=2, env={"A": "1"}, static_shape=True
    )
    assert make_plan(executed).reference() == plain
    assert make_plan(Spec("ptb-lm", dropout=0.1)).reference() != plain


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (Spec("ptb-lm", mxnet="1.2.0", static_alloc=True), "static_alloc needs MXNet 1.3.0"),
        (Spec("ptb-lm", mxnet="1.0.0", inline_limit=0), "inline_limit needs MXNet 1.1.0"),
        (Spec("ptb-lm", mxnet="1.5.0", optimizer="lamb"), "lamb needs MXNet 1.6.0"),
        (Spec("ptb-lm", mxnet="0.10.0"), "Gluon needs MXNet 0.11.0"),
        (Spec("ptb-lm", mxnet="1.4.1", env={"MXNET_SAFE_ACCUMULATION": 1}), "needs MXNet 1.5.0"),
        (Spec("ptb-lm", mxnet="1.6.0", env={"MXNET_MKLDNN_ENABLED": 0}), "or an MKL build"),
        (Spec("ptb-lm", dtype="float16", device="cpu"), "float16 needs a GPU"),
        (Spec("nmt", mxnet="2.0.0b1"), "scripts only"),
        (Spec("bert-rte", mxnet="1.5.0", gluonnlp="0.9.1"), "GluonNLP 0.9.1 needs MXNet 1.6.0"),
    ],
)
def test_what_a_release_would_ignore_is_refused(spec, reason):
    assert reason in str(make_plan(spec).refusal)


@pytest.mark.parametrize(
    "typed",
    [
        "mxnet=1.4.1, hybridize=false, env.MXNET_SAFE_ACCUMULATION=1",
        "MXNet = 1.4.1,Hybridize=False,ENV.mxnet_safe_accumulation =1,",
        " mxnet= 1.4.1 ; hybridize = off  env.MXNET_SAFE_ACCUMULATION=1 mxnet=1.4.1",
    ],
)
def test_changes_are_read_as_people_type_them(typed):
    assert read_changes(typed) == {"mxnet": "1.4.1", "hybridize": False, "env.MXNET_SAFE_ACCUMULATION": "1"}


def test_a_setting_named_twice_drops_nothing():
    with pytest.raises(KitError, match=r"both 1\.0\.0 and 1\.9\.1"):
        read_changes("mxnet=1.0.0 mxnet=1.9.1")
    assert read_changes("env=A=1 env=B=2") == {"env": {"A": "1", "B": "2"}}


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("lr", "0,01", 0.01),
        ("steps", "1,000", 1000),
        ("env", "A = 1, B=2,C=3", {"A": "1", "B": "2", "C": "3"}),
        (
            "env",
            "GPUS=0,1 OPTIONS=a=1,b=2 SAID='x, y = z' EMPTY= D=4",
            {"GPUS": "0,1", "OPTIONS": "a=1,b=2", "SAID": "x, y = z", "EMPTY": "", "D": "4"},
        ),
        (
            "packages",
            "scipy >= 1.2, < 2, pandas,dask[array,bag]",
            ("scipy>=1.2,<2", "pandas", "dask[array,bag]"),
        ),
    ],
)
def test_commas_and_spaces_are_read_by_their_place(name, typed, value):
    assert getattr(Spec("any", **{name: typed}), name) == value


def test_a_number_that_could_be_read_two_ways_is_refused():
    with pytest.raises(KitError, match="a number from"):
        Spec("nmt", lr="1,000")
