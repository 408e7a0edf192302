"""repro-kit logs"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from repro_kit import logs
from repro_kit.cli.arguments import add_output, output_from
from repro_kit.cli.terminal import emit
from repro_kit.core.errors import CANNOT_TELL, KitError
from repro_kit.io.outputs import TABLE
from repro_kit.log_comparison.comparison import compare_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a log; - is standard input")
    parser.add_argument(
        "--against", metavar="N", default="1", help="the baseline: a run's number from 1, or its file"
    )
    parser.add_argument("--csv", metavar="FILE", type=Path, help="write what was read, a row a value")
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    table = output_from(arguments, "csv", TABLE)
    runs: list[logs.LogRun] = []
    first_run_of = {}
    for name in arguments.files:
        first_run_of[name] = len(runs) + 1
        runs += (
            logs.read_bytes(sys.stdin.buffer.read(logs.MAX_BYTES + 1), "stdin")
            if name == "-"
            else logs.read_file(os.path.expanduser(name))
        )
    against = int(arguments.against) if arguments.against.isdecimal() else first_run_of.get(arguments.against)
    if against is None:
        raise KitError(f"--against takes a run's number or one of the files, not {arguments.against!r}.")
    comparison = compare_runs(runs, against - 1)

    def chart() -> dict[str, Any] | None:
        from repro_kit.charts.logs import logs_chart

        return logs_chart(comparison)

    if table:
        table.write(comparison.to_csv())
    *evidence, verdict = comparison.paragraphs()
    emit(arguments, comparison.to_dict(), verdict, chart, "logs", before=evidence)
    return {"diverges": 1, "crashes": 1, "cannot-tell": CANNOT_TELL}.get(comparison.verdict or "", 0)
