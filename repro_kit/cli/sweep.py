"""repro-kit sweep"""

import argparse
from pathlib import Path

from repro_kit.cli.arguments import add_comparison, add_output, add_workload, output_from
from repro_kit.cli.search import search, show_found
from repro_kit.core.errors import KitError
from repro_kit.investigate.sweep.grid import MAX_CELLS
from repro_kit.io.outputs import TABLE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    parser.add_argument(
        "--over",
        action="append",
        required=True,
        metavar="NAME=A,B,C",
        help=f"a setting or env.NAME, and its values; repeat it for a grid of up to {MAX_CELLS} cells",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument("--csv", metavar="FILE", type=Path, help="also write the table here")
    add_comparison(parser)
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    over: dict[str, list[str]] = {}
    for given in arguments.over:
        name, _, choices = given.partition("=")
        if not choices:
            raise KitError(f"Expected --over NAME=A,B,C, such as mxnet=1.5.0,1.6.0, not {given!r}.")
        over.setdefault(name, []).extend(choices.split(","))
    table = output_from(arguments, "csv", TABLE)
    found = search(arguments, over=over, scheduler=arguments.scheduler)
    if table:
        table.write(found.to_csv())
    return show_found(arguments, found)
