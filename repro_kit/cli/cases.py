"""repro-kit cases"""

import argparse

from repro_kit.cli.arguments import add_output
from repro_kit.cli.run import show_result
from repro_kit.cli.terminal import TerminalListener, emit
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, kit_command
from repro_kit.experiment.comparison import run_experiment
from repro_kit.gallery.cases import PHASES, cases
from repro_kit.gallery.mysteries import mystery


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="run this case; without it, list them")
    parser.add_argument(
        "--mystery", nargs="?", const="any", metavar="N", help="get a case with its name hidden"
    )
    parser.add_argument("--release", help="your answer: the release on either side of the change")
    parser.add_argument("--phase", choices=PHASES, help="your answer: where the fault lies")
    add_output(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.mystery or arguments.release or arguments.phase:
        return _mystery(arguments)
    gallery = cases()
    if arguments.name is None:
        rows = [f"{n:25}{c.title} (bad: {c.shown_bad}, good: {c.shown_good})" for n, c in gallery.items()]
        text = "\n".join([*rows, "", f"Run one with: {kit_command('cases', 'NAME')}"])
        emit(arguments, {"cases": [vars(case) for case in gallery.values()]}, text)
        return 0
    if arguments.name not in gallery:
        raise KitError(f"There is no case {arguments.name!r}. Choose from {', '.join(gallery)}.")
    case = gallery[arguments.name]
    with TerminalListener(verbose=arguments.verbose) as listener:
        listener.note(f"{case}\n")
        spec = Spec(case.script, mxnet=case.shown_bad, judge=case.judge)
        result = run_experiment(spec, listener, {"mxnet": case.shown_good})
    show_result(arguments, result)
    return result.exit_code()


def _mystery(arguments: argparse.Namespace) -> int:
    is_numbered = (arguments.mystery or "").isdecimal()
    if is_numbered and arguments.release and arguments.phase:
        puzzle = mystery(int(arguments.mystery))
        is_solved, text = (
            mark(arguments.release, arguments.phase) for mark in (puzzle.is_solved_by, puzzle.check)
        )
        emit(arguments, {"solved": is_solved, "reason": text}, str(text))
        return 0 if is_solved else 1
    if arguments.release or arguments.phase or not (is_numbered or arguments.mystery == "any"):
        raise KitError("An answer takes all of --mystery N, --release RELEASE and --phase PHASE.")
    puzzle = mystery(int(arguments.mystery) if is_numbered else None)
    start = kit_command("run", puzzle.script, "--mxnet", puzzle.bad, "--against", f"mxnet={puzzle.good}")
    answer = kit_command("cases", "--mystery", str(puzzle.number), "--release", "RELEASE", "--phase", "PHASE")
    asked = {name: getattr(puzzle, name) for name in ("number", "script", "good", "bad")}
    emit(arguments, asked, f"{puzzle}\n\nStart with:\n  {start}\nAnswer with:\n  {answer}")
    return 0
