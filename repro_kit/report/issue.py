"""The text to paste into an issue, under the headings of MXNet's bug template."""

from repro_kit.report import sections
from repro_kit.report.contents import Contents
from repro_kit.report.markdown import code, paragraphs, prose


def issue_text(contents: Contents, notebook: str, picture: str) -> str:
    result = contents.result
    shown = "the chart" if sections.has_curves(result) else "a picture of the verdict"
    text = paragraphs(
        "## Description",
        f"Summary: {prose(sections.headline(result))}.",
        sections.opening(contents),
        f"Attached: {shown}, {code(picture)}, and the report, {code(notebook)}.",
        "### Error Message",
        sections.error_message(result) or "There is no error message.",
        "## To Reproduce",
        sections.few_lines(contents),
        sections.files(contents),
        "### Steps to reproduce",
        sections.steps_to_reproduce(contents, notebook),
        "## What have you tried to solve it?",
        *(map(sections.finding, contents.findings) if contents.findings else ["Only the comparison above."]),
        "## Environment",
        sections.environment(contents),
    )
    return text + "\n"
