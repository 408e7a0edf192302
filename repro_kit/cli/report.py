"""repro-kit report"""

import argparse

from repro_kit.cli.arguments import add_comparison, add_output, add_workload, against_from, spec_from
from repro_kit.cli.brevity import without_folders
from repro_kit.cli.terminal import TerminalListener, emit, text_width
from repro_kit.core.doors import ANYWHERE, through
from repro_kit.core.errors import KitError, Stopped
from repro_kit.experiment.comparison import run_experiment
from repro_kit.experiment.result import Result
from repro_kit.investigate.answer import aligned, of_findings
from repro_kit.investigate.follow_ups import follow_ups
from repro_kit.investigate.registry import SEARCHES
from repro_kit.report.consent import Consent
from repro_kit.report.inventory import Inventory
from repro_kit.report.writing import report_outputs, write_report

_FINDS = {verb: search.finds for verb, search in SEARCHES.items() if search.finds}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload(parser)
    add_comparison(parser)
    add_output(parser, chart=False)
    parser.add_argument(
        "--out", required=True, metavar="FILE.ipynb", help="the notebook; FILE.png and FILE.md go beside it"
    )
    parser.add_argument(
        "--include",
        action="append",
        metavar="PATH",
        help="let this data file or folder travel too; `output` for what a script printed, `values` for those "
        "that a reproducer loads, `all` for everything",
    )
    for verb, what in _FINDS.items():
        parser.add_argument(f"--{verb}", action="store_true", help=f"also find and include {what}")


def execute(arguments: argparse.Namespace) -> int:
    report_outputs(arguments.out, spec_from(arguments))
    consent, spec = Consent.given(arguments.include), spec_from(arguments)
    if not spec.is_script:  # only a run shows what a script reads
        asked = Result(
            spec, "cannot-tell", "", against=against_from(arguments), baseline_file=arguments.baseline
        )
        consent.require_among(Inventory(asked).paths())
    findings = []
    with TerminalListener(verbose=arguments.verbose) as listener:
        result = run_experiment(spec, listener, against_from(arguments), arguments.baseline)
        if consent.paths:  # before the searches
            consent.require_among(Inventory(result).paths())
        for verb in (verb for verb in _FINDS if getattr(arguments, verb)):
            try:
                if not (follow_up := follow_ups(result).get(verb)):
                    raise KitError(f"it does not apply to this run, whose verdict is {result.verdict}.")
                with through(ANYWHERE):  # its commands go into the report
                    findings.append(SEARCHES[verb](**follow_up.arguments, listener=listener))
            except Stopped:
                raise
            except KitError as why:  # the result in hand is still worth reporting
                listener.note(f"The report has no {verb}: {why}")
    report = write_report(result, arguments.out, findings=findings, include=arguments.include)
    found = [each.to_dict() for each in findings]
    answer = of_findings(result, found)
    before = [
        without_folders(result, verbose=arguments.verbose).scope,
        *(
            f"{each['kind']}: {each['summary']}"
            for each in found
            if arguments.verbose or each["kind"] != "explain"
        ),
        str(report),
    ]
    text = aligned(answer.rows(), text_width()) if answer.cause else f"{result.verdict}: {result.finding}"
    emit(arguments, {**result.to_dict(), **report.to_dict(), "findings": found}, text, before=before)
    return 0
