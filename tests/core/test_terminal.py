"""What the terminal prints, in which order, and what it keeps for --verbose. The results are made up."""

from dataclasses import replace
from pathlib import Path

import pytest

from repro_kit import Explanation
from repro_kit.cli.main import main
from repro_kit.cli.terminal import TerminalListener
from repro_kit.investigate.answer import LABELS, Answer
from repro_kit.investigate.registry import SEARCHES
from repro_kit.io import paths
from tests.report.made_up import result_of, script

CRASH = """Traceback (most recent call last):
  File "{stacks}/mxnet-1.6.0/mxnet/base.py", line 255, in check_call
mxnet.base.MXNetError: bad axis
Stack trace:
  [bt] (0) {stacks}/mxnet-1.6.0/mxnet/libmxnet.so(+0x6d554b) [0x7f]
  [bt] (1) {stacks}/mxnet-1.6.0/mxnet/libmxnet.so(+0x37f) [0x7f]
last words"""
ANSWER = Answer(*(f"The {name}." for name in LABELS), evidence=("The long account.",))


@pytest.fixture
def crash(monkeypatch, tmp_path):
    monkeypatch.setenv("REPRO_KIT_HOME", str(tmp_path / "cache"))
    written = paths.home() / "outputs" / "run"
    written.mkdir(parents=True)
    result = result_of(script(), verdict="crashes", details=CRASH.format(stacks=paths.home() / "stacks"))
    result = replace(
        result, recording=replace(result.recording, curves={}, outputs=str(written)), good_side=None
    )
    monkeypatch.setattr("repro_kit.cli.run.run_experiment", lambda *_: result)
    return result


def test_the_verdict_comes_last_under_one_next_command_and_no_path_of_the_cache(crash, capsys):
    assert main(["run", "train.py"]) == 1
    said = capsys.readouterr().out
    assert said.endswith(f"To find the cause: repro-kit explain train.py\n\ncrashes: {crash.finding}\n")
    assert said.count("repro-kit ") == 1 and str(paths.home()) not in said and "[bt]" not in said
    for words in ('File "mxnet/base.py"', "bad axis", "last words", "--verbose says where"):
        assert words in said


def test_verbose_gives_the_whole_trace_and_the_folder_that_the_script_wrote_to(crash, capsys):
    main(["run", "train.py", "--verbose"])
    said = capsys.readouterr().out
    assert crash.recording.details in said and f"What the run wrote is in {crash.recording.outputs}." in said


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_explain_ends_with_its_table_and_the_reproducers_file(flags, monkeypatch, capsys):
    found = Explanation("A paragraph.", "", reproducer="import mxnet\n", answer=ANSWER)
    monkeypatch.setattr("repro_kit.cli.explain.search", lambda *_, **__: found)
    main(["explain", "train.py", *flags])
    said = capsys.readouterr().out
    *rows, last = said.splitlines()[-7:]
    assert [row.split("  ")[0] for row in rows] == list(LABELS.values())
    assert last.startswith("Reproducer") and Path(last.split()[-1]).read_text().startswith("import mxnet\n")
    assert ("The long account." in said, "import mxnet" in said) == (bool(flags), bool(flags))


def test_explain_prints_the_reproducer_where_it_cannot_write_it(monkeypatch, capsys):
    Path("repro-out").write_text("the user's")
    found = Explanation("A paragraph.", "", reproducer="import mxnet\n", answer=ANSWER)
    monkeypatch.setattr("repro_kit.cli.explain.search", lambda *_, **__: found)
    main(["explain", "train.py"])
    assert "import mxnet" in capsys.readouterr().out


@pytest.mark.parametrize(("verbose", "count"), [(False, 2), (True, 20)])
def test_a_pipe_gets_a_line_for_each_phase(verbose, count, capsys):
    listener = TerminalListener(verbose=verbose)
    for number in range(10):
        listener.progress("search", f"Trying {number}")
        listener.progress("train", f"Training {number}")
    assert len(capsys.readouterr().err.splitlines()) == count


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_the_help_of_a_search_says_what_it_answers(search, capsys):
    with pytest.raises(SystemExit):
        main([search.verb, "--help"])
    assert search.question.endswith("?") and search.question in capsys.readouterr().out
