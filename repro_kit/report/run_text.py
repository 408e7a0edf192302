"""The text that a run gave rise to, as it may travel. A script can print its data, and a finding quote that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from repro_kit.experiment.result import Result
from repro_kit.redact.data_words import DataWords
from repro_kit.redact.error_output import Excerpt, only_the_error, whole
from repro_kit.redact.scrubber import CACHE, Scrubber
from repro_kit.report.attachments import Attachments
from repro_kit.report.contents import each_text

# A saved model holds the names of its operators and weights, which say nothing of the data.
_OF_THE_MODEL_OR_MXNET = (
    *("operators", "block", "name", "tensors", "graph", "commits", "suspects", "link"),
    *("functions", "leads", "diff", "growth", "data_file"),
)


class RunText:
    def __init__(
        self,
        result: Result,
        findings: Sequence[Mapping[str, Any]],
        attachments: Attachments,
        scrubber: Scrubber,
        *,
        is_allowed: bool,
    ) -> None:
        """`is_allowed` if the user chose to send what the script printed. A built-in workload prints no data."""
        self._scrubber = scrubber
        self._is_whole = is_allowed or not result.spec.is_script
        self._code_lines = attachments.code_lines()
        self.details = self._excerpt(result.recording.details if result.recording else "")
        self.good_side_output = self._excerpt(result.good_side_output)
        private = [] if self._is_whole else attachments.private_files()
        self.is_guarded = bool(private)
        texts = [self.details.text, self.good_side_output.text, *_texts_of(result)]
        texts += _strings_in(findings)
        public = [*attachments.public_texts(), *_public_texts(result, findings)]
        self._words = DataWords(private, public, map(scrubber.output, texts))

    def said(self, text: str) -> str:
        """What is only read."""
        return self._words.removed_with_arrays(self._scrubber.output(text))

    def typed(self, text: str) -> str:
        """A name or an argument, which a replay may need."""
        return self._words.removed_from(self._scrubber.text(text))

    def finding(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """A reproducer has made-up arrays, but an operator's setting in it may have come from a file."""
        cleaned = {key: each_text(value, self.said) for key, value in found.items()}
        if reproducer := found.get("reproducer"):
            is_private = self._words.has_a_number_of(reproducer)
            cleaned["reproducer"] = None if is_private else self._scrubber.output(reproducer)
        if isinstance(table := found.get("answer"), Mapping):  # its keys are the kit's, and must stay
            rows = {name: each_text(text, self.said) for name, text in table.items()}
            is_intact = rows.get("patch") == table.get("patch")
            cleaned["answer"] = rows if is_intact else rows | {"patch": None}
        if cleaned.get("patch") != found.get("patch"):  # code with a word taken out is of no use
            cleaned["patch"] = None
        return cleaned

    def _excerpt(self, output: str) -> Excerpt:
        cleaned = self._scrubber.output(output)
        return whole(cleaned) if self._is_whole else only_the_error(cleaned, self._code_lines, CACHE)


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _strings_in(item)
    elif isinstance(value, str):
        yield value


def _texts_of(result: Result) -> Iterator[str]:
    yield from (result.finding, result.coverage, result.command)
    if run := result.recording:
        yield from (str(run.ending), run.spec.command(), *run.curves)
    if good := result.good_side:
        yield from (str(good.ending), good.spec.command(), *good.curves)
    if free := result.free_runs:
        good = free.good_side
        yield from (str(good.ending), good.spec.command(), *good.curves, *free.curves)


def _public_texts(result: Result, findings: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for side in (result.recording, result.good_side):
        if side:
            yield from _strings_in([side.stack, side.spec.stack_name])
    for found in findings:
        yield from _strings_in([found.get(key) for key in _OF_THE_MODEL_OR_MXNET])
        if found.get("functions"):  # only then is the patch MXNet's own code
            yield from _strings_in(found.get("patch"))
