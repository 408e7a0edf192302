"""repro-kit explain"""

import argparse
from pathlib import Path
from textwrap import indent

from repro_kit.cli.arguments import add_comparison, add_output, add_workload
from repro_kit.cli.search import output_stem, search, show_found
from repro_kit.cli.terminal import OUTPUT_FOLDER, text_width
from repro_kit.core.errors import INTERRUPTED, KitError
from repro_kit.investigate.answer import Row, aligned
from repro_kit.investigate.explain.result import REPRODUCER as REPRODUCER_TITLE
from repro_kit.investigate.explain.result import Explanation, StoppedEarly, exhibits
from repro_kit.io.outputs import REPRODUCER, Output, free_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    add_comparison(parser)
    parser.add_argument(
        "--out", metavar="FILE.py", help="where the reproducer goes (in repro-out/; nowhere with --json)"
    )
    parser.add_argument(
        "--repo", metavar="CLONE", help="a clone of MXNet or GluonNLP, to list suspect commits from"
    )
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    try:
        return _show(search(arguments, out=arguments.out, repo=arguments.repo), arguments)
    except StoppedEarly as stopped:
        _show(stopped.so_far, arguments)
        return INTERRUPTED


def _show(found: Explanation, arguments: argparse.Namespace) -> int:
    if arguments.json:
        return show_found(arguments, found)
    answer, parts = found.answer, exhibits(found.to_dict())
    folded = [*answer.evidence, answer.covers] if arguments.verbose else []
    rows = answer.rows()
    if found.reproducer and (path := arguments.out or _write(found.reproducer, found, arguments)):
        rows.append(Row("Reproducer", str(path)))
        if found.data_file:
            rows.append(
                Row("Its data", f"{Path(path).with_name(found.data_file.name)}, with your own values")
            )
        if not arguments.verbose:
            del parts[REPRODUCER_TITLE]
    # The patch is not indented, so that it can be copied as it stands.
    before = [
        *folded,
        *(f"{title}:\n{indent(text, '  ')}" for title, text in parts.items()),
        *([f"The diff:\n{answer.diff.rstrip()}"] if answer.diff else []),
        *([f"The workaround, as code:\n{answer.patch.rstrip()}"] if answer.patch else []),
    ]
    return show_found(arguments, found, aligned(rows, text_width()), before)


def _write(code: str, found: Explanation, arguments: argparse.Namespace) -> Path | None:
    """None where the folder takes no file. The code is then printed."""
    try:
        path = free_name(OUTPUT_FOLDER / f"{output_stem(arguments)}.py", REPRODUCER)
        Output.at(path, REPRODUCER).write(code)
        if found.data_file:
            found.data_file.write_beside(path)
    except (KitError, OSError):
        return None
    return path
