"""The command of any search."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repro_kit.cli.arguments import add_comparison, add_output, add_workload, against_from, spec_from
from repro_kit.cli.terminal import TerminalListener, emit
from repro_kit.investigate.interface import SearchResult
from repro_kit.investigate.registry import SEARCHES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    add_comparison(parser)
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    return show_found(arguments, search(arguments))


def search(arguments: argparse.Namespace, **own: Any) -> Any:
    with TerminalListener(verbose=arguments.verbose) as listener:
        spec, against = spec_from(arguments), against_from(arguments)
        return SEARCHES[arguments.verb](
            spec, against=against, baseline=arguments.baseline, listener=listener, **own
        )


def show_found(
    arguments: argparse.Namespace, found: SearchResult, text: str = "", before: Sequence[str] = ()
) -> int:
    """Print any search's result, or `text` in its place, and write its chart. Returns the exit code."""
    as_json = found.to_dict()

    def chart() -> dict[str, Any] | None:
        from repro_kit.charts.investigation import investigation_chart

        return investigation_chart(as_json)

    emit(arguments, as_json, text or str(found), chart, output_stem(arguments), before=before)
    return found.exit_code()


def output_stem(arguments: argparse.Namespace) -> str:
    return f"{Path(arguments.module or arguments.workload).stem}-{arguments.verb}"
