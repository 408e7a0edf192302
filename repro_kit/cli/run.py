"""repro-kit run"""

import argparse
from pathlib import Path
from typing import Any

from repro_kit.cli.arguments import add_comparison, add_output, add_workload, against_from, spec_from
from repro_kit.cli.terminal import TerminalListener, emit
from repro_kit.experiment.comparison import run_experiment
from repro_kit.experiment.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    add_comparison(parser)
    add_output(parser)
    parser.add_argument("--strict", action="store_true", help="exit 1 on `drifts` too")
    parser.add_argument(
        "--hunt", choices=("diverges", "crashes"), help="for `git bisect run`: exit 125 on the other failure"
    )


def execute(arguments: argparse.Namespace) -> int:
    with TerminalListener() as listener:
        result = run_experiment(spec_from(arguments), listener, against_from(arguments), arguments.baseline)
    # A hunt runs in somebody's source tree, once a commit.
    show_result(arguments, result, with_chart=bool(arguments.chart or not arguments.hunt))
    return result.exit_code(strict=arguments.strict, hunt=arguments.hunt)


def show_result(arguments: argparse.Namespace, result: Result, *, with_chart: bool = True) -> None:
    def chart() -> dict[str, Any] | None:
        from repro_kit.charts.overlay import result_chart

        return result_chart(result)

    parts = [str(result)]
    if details := (result.recording.details if result.recording else ""):
        parts.append("\n".join(details.splitlines()[:40]))
    if result.good_side_output:
        parts.append("\n".join(["On the good side:", *result.good_side_output.splitlines()[:40]]))
    if result.exit_code() == 1:
        from repro_kit.investigate.follow_ups import next_commands  # slow to import, and only for a failure

        if commands := next_commands(result):
            parts.append("Next:\n" + "\n".join(f"  {command}" for command in commands.values()))
    name = Path(result.spec.module or result.spec.workload).stem
    emit(arguments, result.to_dict(), "\n\n".join(parts), chart if with_chart else None, name)
