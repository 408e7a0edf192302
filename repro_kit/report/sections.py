"""The passages of Markdown that the notebook and the issue text share."""

from __future__ import annotations

import importlib.metadata
import posixpath
import shlex
from collections.abc import Mapping
from typing import Any

from repro_kit.core.curves import main_metric
from repro_kit.core.spec import spelled
from repro_kit.core.text import count_of
from repro_kit.experiment.result import Result
from repro_kit.investigate.answer import of_findings
from repro_kit.investigate.explain.result import REPRODUCER, exhibits
from repro_kit.investigate.registry import SEARCHES
from repro_kit.report.contents import BASELINE_FILE, MAX_FILE_BYTES, Contents, PrintedLines, Withheld
from repro_kit.report.markdown import block, code, folded, paragraphs, prose, table
from repro_kit.report.trust import needs_trust

_STACK_FACTS = {
    "package": "package",
    "mxnet_version": "MXNet",
    "commit": "commit",
    "features": "build features",
    "gluonnlp_version": "GluonNLP",
    "python": "Python",
    "numpy": "NumPy",
}
_VERBS = {"matches": "matches its baseline", "cannot-tell": "could not be judged"}
_COSTS = {"speed": "is slower", "memory": "takes more memory"}
_MOST_ROWS = 25
_MOST_LEFT_OUT = 40


def headline(result: Result) -> str:
    spec = result.recording.spec if result.recording else result.spec
    verb = _VERBS.get(result.verdict, result.verdict)
    if result.verdict == "diverges":
        verb = _COSTS.get(str(spec.judge), verb)
    return f"{posixpath.basename(spec.workload)} {verb} on {spec.stack_name}"


def opening(contents: Contents) -> str:
    """The table that a panel and the terminal give. A run that did not fail has only its verdict."""
    result, answer = contents.result, of_findings(contents.result, contents.findings)
    if result.exit_code() != 1 and not answer.cause:
        return paragraphs(f"**{result.verdict}**: {prose(result.finding)}", prose(result.scope))
    rest = paragraphs(prose(result.finding.removeprefix(answer.differs or "")), prose(result.scope))
    return paragraphs(
        table(["Verdict", result.verdict], answer.rows()),
        *(["The diff:", block(answer.diff, "diff")] if answer.diff else []),
        *(["The workaround, as code:", block(answer.patch, "python")] if answer.patch else []),
        folded("What was compared", rest) if rest else None,
    )


def has_curves(result: Result) -> bool:
    """A few lines that only print an array have none."""
    return any(side and side.curves for side in (result.recording, result.good_side))


def error_message(result: Result) -> str | None:
    run, good = result.recording, result.good_side_output
    return (
        paragraphs(
            block(f"{run.ending}\n\n{run.details}".strip(), most=80)
            if run and (run.status != "finished" or run.details)
            else None,
            *(["The baseline printed:", block(good, most=80)] if good else []),
        )
        or None
    )


def finding(found: Mapping[str, Any]) -> str:
    command = block(str(found["command"]), "sh") if found.get("command") else None
    leads = (
        paragraphs(f"{title}:", block(text)) for title, text in exhibits(found).items() if title != REPRODUCER
    )
    kind = str(found.get("kind"))
    question = SEARCHES[kind].question if kind in SEARCHES else prose(kind)
    return paragraphs(f"**{question}** {prose(str(found.get('summary')))}", command, *leads)


def few_lines(contents: Contents) -> str | None:
    """The reproducer, if `explain` found one."""
    found = next((each for each in contents.findings if exhibits(each).get(REPRODUCER)), None)
    if not found:
        return None
    opening = "These lines show it, and need only MXNet and NumPy:"
    if data := str(found.get("data_file") or ""):
        where = "is included" if data in contents.files else "was left out, so ask the reporter for it"
        opening = (
            f"These lines show it. They load {code(data)}, which holds the reporter's values and {where}:"
        )
    return paragraphs(opening, block(exhibits(found)[REPRODUCER], "python"))


def steps_to_reproduce(contents: Contents, name: str) -> str:
    trust = needs_trust(contents)
    name = f"./{name}" if name.startswith("-") else name
    flags = ["--trust"] if trust else []
    data = None
    if contents.withheld:
        flags += ["--data", "DATA"]
        data = "`DATA` is a folder with the files that were left out. Ask the reporter for them."
    return paragraphs(
        f"repro-kit is not on PyPI. {_where_to_get_it()} It needs Python 3.11 or later on Linux. In the folder "
        "of its source, `./repro lab` opens a page where you can upload this report and replay it, and "
        "`pip install .` gives you the `repro-kit` command.",
        "This installs the same releases and trains again:",
        block(shlex.join(["repro-kit", "replay", name, *flags]), "sh"),
        data,
        "Run it without `--trust` first: it then shows what it would run, and stops." if trust else None,
        f"The same run as a command, in a folder made by {code(f'repro-kit replay {name} --unpack FOLDER')}:"
        if included(contents) or contents.withheld
        else "The same run as a command:",
        block(contents.result.command, "sh"),
    )


def _where_to_get_it() -> str:
    copies = importlib.metadata.distributions(name="repro-kit")
    entries = [entry for copy in copies for entry in copy.metadata.get_all("Project-URL", [])]
    if entries:  # each is "label, address"
        return f"Get its source from {code(entries[0].partition(',')[2])}."
    return "If you do not have its source, ask the reporter for a copy."


def included(contents: Contents) -> tuple[str, ...]:
    has_baseline = contents.result.baseline_file and contents.result.good_side
    return (*contents.files, *([BASELINE_FILE] if has_baseline else []))


def left_out_lines(left_out: Mapping[str, str], withheld: Mapping[str, Withheld]) -> list[str]:
    lines = [
        f"{name} ({withheld[name]}): {why}" if name in withheld else f"{name}: {why}"
        for name, why in left_out.items()
    ]
    if len(lines) > _MOST_LEFT_OUT:
        lines[_MOST_LEFT_OUT:] = [f"and {len(lines) - _MOST_LEFT_OUT} more files"]
    return lines


def printed_lines(printed: PrintedLines | None) -> str:
    """Empty where the runs printed nothing that a report would hold."""
    if not (printed and (printed.included or printed.left_out)):
        return ""
    held = f"{count_of(printed.included, 'line') if printed.included else 'none'} of what the runs printed"
    return f"{held}; {count_of(printed.left_out, 'line')} left out" if printed.left_out else held


def files(contents: Contents) -> str:
    lines = [
        f"- {code(name)}: {file.role}, {len(file.content):,} bytes"
        + (", edited to take out paths, names or secrets" if file.is_edited else "")
        for name, file in contents.files.items()
    ]
    if BASELINE_FILE in included(contents):
        lines.append(f"- {code(BASELINE_FILE)}: the saved baseline")
    missing = left_out_lines(contents.left_out, contents.withheld)
    printed = printed_lines(contents.printed)
    return paragraphs(
        f"Included (the limit is {MAX_FILE_BYTES / 1e6:g} MB):" if lines else "No files are included.",
        "\n".join(lines),
        "Left out:" if missing else None,
        "\n".join(f"- {prose(line)}" for line in missing),
        f"Output in this report: {printed}." if printed else None,
    )


def stack_facts(stack: Mapping[str, Any]) -> dict[str, str]:
    facts = {label: stack.get(key) for key, label in _STACK_FACTS.items()}
    facts["GluonNLP"] = facts["GluonNLP"] or "none"
    return {
        label: " ".join(map(str, value))
        if isinstance(value, list)
        else str(value or "the build does not say")
        for label, value in facts.items()
    }


def _side_by_side(title: str, columns: Mapping[str, Mapping[str, str]], blank: str = "") -> str:
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return table(
        [title, *columns], ([name, *(c.get(name, blank) for c in columns.values())] for name in names)
    )


def environment(contents: Contents) -> str:
    sides = {"run": contents.result.recording, "baseline": contents.result.good_side}
    stacks = {name: stack_facts(side.stack) for name, side in sides.items() if side}
    return paragraphs(
        _side_by_side("software", stacks) if stacks else "MXNet was not started.",
        table(["machine", ""], contents.machine.items()),
    )


def settings(result: Result) -> str:
    specs = {"run": result.recording.spec if result.recording else result.spec}
    specs |= {"baseline": result.good_side.spec} if result.good_side else {}
    titles = {"workload": "script" if result.spec.is_script else "model"}
    columns = {
        side: {titles.get(name, name): spelled(value) for name, value in spec.to_dict().items()}
        for side, spec in specs.items()
    }
    return _side_by_side("setting", columns, "not set")


def numbers(result: Result) -> str | None:
    """Both curves, around the first bad step where they are long."""
    frame = result.table()
    if frame.empty or result.recording is None:
        return None
    main = str(main_metric(result.recording.curves))
    formats = {main: ".8g", "baseline": ".8g", "gap": ".2g", "tolerance": ".2g"}
    names = [name for name in formats if name in frame]
    start = max(0, min(int((frame.index < (result.first_step or 0)).sum()) - 5, len(frame) - _MOST_ROWS))
    reached = set(result.recording.curves[main].x)
    rows = [
        [
            f"{step:g}",
            *(f"{row[n]:{formats[n]}}" if step in reached or n == "baseline" else "" for n in names),
        ]
        for step, row in frame.iloc[start : start + _MOST_ROWS].iterrows()
    ]
    rest = f"These are {len(rows)} of {len(frame)} steps. The last cell holds them all."
    which = "Each of these steps was taken from the baseline's weights." if result.free_runs else None
    return paragraphs(which, table(["step", *names], rows), rest if len(rows) < len(frame) else None)
