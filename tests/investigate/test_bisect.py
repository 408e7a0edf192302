"""bisect on real regressions, and on real builds with simulated faults."""

import shutil
import zipfile

import pytest
from support import CASES, kit_json

from repro_kit.core.errors import KitError, Stopped
from repro_kit.core.events import Listener
from repro_kit.investigate.bisect.search import bisect
from repro_kit.io.storage import file_hash
from repro_kit.stacks.install import remove_part

NAG = {"optimizer": "nag", "device": "cpu", "among": ["1.0.0.post4", "1.5.0", "1.9.1"]}
STALE_INDICES = str(CASES / "static_alloc_validation" / "train.py")


@pytest.mark.full
def test_names_the_gluonnlp_release_that_broke_attention(drawn):
    ends = ("--good", "gluonnlp=0.7.1", "--bad", "gluonnlp=0.9.2")
    code, found = kit_json("bisect", "bert-pretrain", "--mxnet", "1.6.0", *ends)
    assert (code, found["last_good"], found["first_bad"]) == (0, "0.8.3", "0.9.0.post0")
    assert (found["skipped"], found["suspects"]) == ([], ["0.9.0.post0"])
    assert found["link"] == "https://github.com/dmlc/gluon-nlp/compare/v0.8.3...v0.9.0"
    assert "there may be others" in found["summary"] and "second change" not in found["summary"]
    assert "0.8.3 is good, 0.9.0.post0 is bad" in drawn(found)
    assert found["next_command"].endswith("--repo CLONE --good commit=v0.8.3 --bad commit=v0.9.0")


@pytest.mark.full
def test_names_the_gluonnlp_release_that_fixed_it():
    found = bisect("bert-pretrain", mxnet="1.6.0", good="gluonnlp=0.10.0", bad="gluonnlp=0.9.0.post0")
    assert (found.last_good, found.first_bad, found.suspects) == ("0.10.0", "0.9.2", ("0.10.0",))
    assert str(found).splitlines()[-1].startswith("The fix came in GluonNLP 0.10.0")


def test_finds_a_good_end_and_reports_on_the_way(recorder, drawn):
    found = bisect("ptb-lm", bad="mxnet=1.0.0.post4", listener=recorder, **NAG)
    assert (found.last_good, found.first_bad) == ("1.5.0", "1.0.0.post4")
    assert "search" in recorder.phases
    assert [len(each["tried"]) for each in recorder.partial] == [1, 2]
    assert recorder.partial[0].keys() == found.to_dict().keys()
    drawn(recorder.partial[0])


def test_swapped_ends_are_caught():
    with pytest.raises(KitError, match=r"look swapped.*--against mxnet=1\.0\.0\.post4"):
        bisect("ptb-lm", good="mxnet=1.0.0.post4", bad="mxnet=1.5.0", **NAG)


def test_a_bad_end_that_passes_is_caught():
    with pytest.raises(KitError, match="nothing to search for"):
        bisect("ptb-lm", bad="mxnet=1.5.0", **NAG)


def test_ends_that_cannot_be_judged_exit_125():
    found = bisect("ptb-lm", optimizer="lamb", good="mxnet=1.0.0.post4", bad="mxnet=1.5.0")
    assert (found.last_good, found.first_bad, found.exit_code()) == (None, None, 125)
    assert [trial.verdict for trial in found.tried] == ["cannot-tell", "cannot-tell"]
    assert found.summary.startswith(
        f"The good end, MXNet 1.0.0.post4, could not be judged. {found.tried[1].reason}"
    )


def test_a_search_can_be_stopped(recorder):
    recorder.found = lambda so_far: recorder.stop()
    with pytest.raises(Stopped):
        bisect("ptb-lm", bad="mxnet=1.0.0.post4", listener=recorder, **NAG)


@pytest.mark.full
def test_a_script_with_no_good_end_gets_the_nearest_that_differs():
    found = bisect(STALE_INDICES, bad="mxnet=1.5.0", among=["1.0.0.post4", "1.9.1"], device="cpu")
    assert (found.last_good, found.first_bad) == ("1.9.1", "1.5.0")
    assert "does not show which of the two is right" in found.summary


def test_a_crash_met_in_a_hunt_for_a_divergence_leaves_two_suspects(source_tree, simulated):
    builds = ["1.0.0.post4"]
    for fault in ("crash", "divergence"):
        tree = shutil.copytree(source_tree, source_tree.with_name(fault), symlinks=True)
        with (tree / "python/mxnet/optimizer.py").open("a") as source:
            source.write(simulated[fault])
        builds.append(str(tree))
    found = bisect("ptb-lm", good="mxnet=1.0.0.post4", among=builds, device="cpu")
    assert (found.last_good, found.first_bad, found.link) == (builds[0], builds[2], None)
    assert (found.skipped, found.suspects) == ((builds[1],), tuple(builds[1:]))
    assert "came in one of MXNet crash and divergence" in found.summary and "ZeroDivisionError" in str(found)


@pytest.mark.full
def test_a_folder_of_wheels_with_a_damaged_one(source_tree, simulated, tmp_path):
    folder, package = tmp_path / "wheels", source_tree / "python"
    folder.mkdir()
    wheels = [folder / f"mxnet-1.0.1b{day}-py3-none-any.whl" for day in (7, 8, 9, 10, 11)]
    for wheel in wheels:
        if wheel == wheels[-1]:
            with (package / "mxnet/optimizer.py").open("a") as source:
                source.write(simulated["divergence"])
        with zipfile.ZipFile(wheel, "w") as archive:
            for file in sorted(package.rglob("*")):
                archive.write(file, file.relative_to(package))
    wheels[2].write_bytes(b"cut short")
    try:
        code, found = kit_json("bisect", "ptb-lm", "--wheels", folder, "--good", f"mxnet={wheels[0].name}")
    finally:
        for unpacked in {f"own-{file_hash(wheel)[:16]}" for wheel in (wheels[0], wheels[-1])}:
            remove_part(unpacked, Listener())
    assert (code, found["last_good"], found["first_bad"]) == (0, str(wheels[3]), str(wheels[4]))
    assert found["skipped"] == [str(wheels[2])]


@pytest.mark.full
def test_a_second_wrong_curve_is_mentioned():
    script = str(CASES / "shared_layer_grad_add" / "train.py")
    found = bisect(script, good="mxnet=1.9.1", bad="mxnet=1.6.0", device="cpu")
    assert (found.last_good, found.first_bad) == ("1.8.0.post0", "1.7.0.post2")
    assert "a second change may lie between them" in found.summary
