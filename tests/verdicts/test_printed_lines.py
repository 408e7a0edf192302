"""A timing, a size or a version is left out of a printed line, and the rest of the line is not."""

import pytest

from repro_kit.record.printed_line import read_printed_line


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("the order changed 3 times", [3]),
        ("2 times 3 is 6", [2, 3, 6]),
        ("time step 3: 0.5", [3, 0.5]),
        ("this time the sum is 7", [7]),
        ("memory cell 2 holds 0.25", [2, 0.25]),
        ("epoch 1 time 0.3 loss: 0.5", [1, 0.5]),
        ("sum 7, took 0.31s", [7]),
        ("3 samples, mean 0.5 (12 ms)", [3, 0.5]),
        ("Batch [20] Speed: 812.11 samples/sec accuracy=0.75", [20, 0.75]),
        ("version 1.6.0 gives 4", [4]),
        ("max 9 | train_time=12.5 | min 2", [9, 2]),
        ("Time cost=1.234", []),
        ("Time taken for 100 passes: 0.12", []),
        ("times: [0.11, 0.12, 0.4]", []),
        ("elapsed 0:00:03.12", []),
        ("RSS after 10 passes = 181.5", []),
        ("used 181 MB", []),
        ("mxnet.__version__ = 1.6", []),
        ("pid 4711", []),
    ],
)
def test_only_the_figure_is_left_out(line, numbers):
    assert list(read_printed_line(line).numbers) == numbers


def test_two_timings_leave_the_same_words():
    assert read_printed_line("took 0.9 s, sum 7") == read_printed_line("took 12.25 s, sum 7")
