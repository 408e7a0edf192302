"""repro-kit baseline"""

import argparse
from pathlib import Path

from repro_kit.cli.arguments import add_output, add_workload, spec_from
from repro_kit.cli.terminal import TerminalListener, emit
from repro_kit.experiment.saving import save_baseline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    parser.add_argument("--out", required=True, metavar="FILE", type=Path, help="the JSON file to write")
    add_output(parser, chart=False)


def execute(arguments: argparse.Namespace) -> int:
    with TerminalListener(verbose=arguments.verbose) as listener:
        baseline = save_baseline(spec_from(arguments), arguments.out, listener)
    text = f"Saved the run on {baseline.spec.stack_name} and its noise. Compare with it by --baseline {arguments.out}"
    emit(arguments, baseline.to_dict(), text)
    return 0
