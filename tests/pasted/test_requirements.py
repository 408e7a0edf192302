"""A requirements file as a script's packages. Nothing is installed."""

from pathlib import Path

import pytest

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.runs.plan import make_plan, with_shared_gluonnlp


def planned(requirements, script="import mxnet", encoding="utf-8", **settings):
    Path("train.py").write_text(script)
    Path("requirements.txt").write_text(requirements, encoding)
    return make_plan(Spec("train.py", packages=["requirements.txt"], **settings)).spec


@pytest.mark.parametrize(
    ("line", "release"),
    [
        ("mxnet==1.6.0", "1.6.0"),
        ("mxnet-cu101 == 1.6.0  # for the card", "1.6.0"),
        ("MXNet_cu92mkl==1.5.0", "mkl-1.5.0"),
        ("mxnet==1.7.0", "1.7.0.post2"),
        ("mxnet>=1.4,<1.6", "1.5.1.post0"),
        ("mxnet~=1.4.0", "1.4.1"),
        ("mxnet", "1.9.1"),
        ("mxnet==2.0.0b1", "2.0.0b1"),
        ('mxnet==1.4.1; sys_platform == "darwin"\nmxnet==1.5.0; python_version < "3.7"', "1.5.0"),
        ("mxnet==1.6.0 \\\n    --hash=sha256:" + "0" * 64, "1.6.0"),
    ],
)
def test_its_pin_names_the_release(line, release):
    spec = planned(f"{line}\ntoolz>=0.10\n")
    assert (spec.mxnet, spec.packages) == (release, ("toolz>=0.10",))


def test_a_flag_wins_even_over_a_pin_that_is_gone():
    assert planned("mxnet==1.6.0b20190901", mxnet="1.5.0").mxnet == "1.5.0"


def test_gluonnlp_is_pinned_only_for_a_script_that_imports_it():
    pins = "mxnet==1.6.0\ngluonnlp==0.8.3\n"
    assert planned(pins).gluonnlp is None
    assert planned(pins, "import gluonnlp").gluonnlp == "0.8.3"
    asked = Spec("train.py", packages=["requirements.txt"])
    assert make_plan(with_shared_gluonnlp(asked, [None, "1.9.1"])).spec.gluonnlp == "0.8.3"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_one_that_windows_saved_reads_the_same(encoding):
    assert planned("mxnet==1.6.0\r\nsix\r\n", encoding=encoding).packages == ("six",)


def test_other_files_constraints_extras_and_folders_are_followed():
    Path("base.txt").write_text("requests[socks]\nmxnet==1.5.0\n")
    Path("limits.txt").write_text("requests<3\npandas<1\n")
    spec = planned("-r base.txt\n-c limits.txt\n-e .\n--prefer-binary\n")
    assert (spec.mxnet, set(spec.packages)) == ("1.5.0", {"requests[socks]", "requests<3", "."})


def test_pips_own_flag_is_understood():
    assert Spec("train.py", packages="-r requirements.txt").packages == ("requirements.txt",)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("six\nmxnet==1.6.0b20190901", "Line 2 of requirements.txt asks for mxnet==1.6.0b20190901.*--mxnet"),
        ("six\nscipy=1.2", "Line 2 of requirements.txt is not a requirement"),
        (
            "--extra-index-url https://example.org/simple\nours",
            "Line 1 of requirements.txt sets an option of pip's",
        ),
        ("-r gone.txt", "Cannot read requirements.txt.*gone.txt"),
        ("-r requirements.txt", "Line 1 of requirements.txt"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(text, said):
    with pytest.raises(KitError, match=said):
        planned(text)


def test_an_edit_to_it_is_seen_by_the_next_plan():
    assert planned("mxnet==1.5.0").mxnet == "1.5.0" and planned("mxnet==1.6.0").mxnet == "1.6.0"
    assert (
        make_plan(Spec("train.py", packages=["requirements.txt"])).stack(Listener()).package == "mxnet 1.6.0"
    )
