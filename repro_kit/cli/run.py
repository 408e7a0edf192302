"""repro-kit run"""

import argparse
from pathlib import Path
from typing import Any

from repro_kit.cli.arguments import add_comparison, add_output, add_workload, against_from, spec_from
from repro_kit.cli.brevity import last_output, without_folders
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
    with TerminalListener(verbose=arguments.verbose) as listener:
        result = run_experiment(spec_from(arguments), listener, against_from(arguments), arguments.baseline)
    # A hunt runs in somebody's source tree, once a commit.
    show_result(arguments, result, with_chart=bool(arguments.chart or not arguments.hunt))
    return result.exit_code(strict=arguments.strict, hunt=arguments.hunt)


def show_result(arguments: argparse.Namespace, result: Result, *, with_chart: bool = True) -> None:
    def chart() -> dict[str, Any] | None:
        from repro_kit.charts.overlay import result_chart

        return result_chart(result)

    outputs = last_outputs(result, verbose=arguments.verbose)
    covered = without_folders(result, verbose=arguments.verbose).scope
    emit(
        arguments,
        result.to_dict(),
        f"{result.verdict}: {result.finding}",
        chart if with_chart else None,
        Path(result.spec.module or result.spec.workload).stem,
        before=[*outputs, covered],
        hint=f"To find the cause: {result.command_for('explain')}" if result.exit_code() == 1 else "",
    )


def last_outputs(result: Result, *, verbose: bool) -> list[str]:
    """The run's comes last, nearest to the verdict."""
    outputs = {
        "The baseline": result.good_side_output,
        "The run": result.recording.details if result.recording else "",
    }
    return [
        f"{side} printed:\n{last_output(text, verbose=verbose)}" for side, text in outputs.items() if text
    ]
