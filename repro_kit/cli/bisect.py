"""repro-kit bisect"""

import argparse
from pathlib import Path

from repro_kit.cli.arguments import add_comparison, add_output, add_workload
from repro_kit.cli.search import search, show_found


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    parser.add_argument(
        "--bad", metavar="AXIS=V", help="a build that fails, as mxnet=V, gluonnlp=V or commit=REF"
    )
    parser.add_argument("--good", metavar="AXIS=V", help="one that passes; newer than --bad finds a fix")
    builds = parser.add_mutually_exclusive_group()
    builds.add_argument("--among", metavar="A,B,C", help="search only these builds")
    builds.add_argument("--wheels", metavar="FOLDER", type=Path, help="search these wheels, in version order")
    builds.add_argument(
        "--repo",
        metavar="CLONE",
        help="search the commits of this clone of MXNet or GluonNLP, and not your own",
    )
    parser.add_argument(
        "--build", metavar="COMMAND", help="your shell command that builds one of MXNet's commits"
    )
    add_comparison(parser)
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    among = arguments.wheels if arguments.among is None else arguments.among.split(",")
    own = {name: getattr(arguments, name) for name in ("bad", "good", "repo", "build")}
    return show_found(arguments, search(arguments, among=among, **own))
