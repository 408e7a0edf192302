"""What a search over releases and one over commits share: judging a build, and what it then counts as."""

from abc import ABC, abstractmethod

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError, Stopped
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.experiment.on_card import tensor_core_remarks
from repro_kit.experiment.result import Result
from repro_kit.investigate.bisect.blame import build_name
from repro_kit.investigate.bisect.candidates import Line
from repro_kit.investigate.bisect.result import Bisection, Trial
from repro_kit.investigate.boundary import Mark
from repro_kit.investigate.comparison import FAILING, PASSING, Comparison
from repro_kit.investigate.symptoms import crash_alike


class Trials(ABC):
    _CAN_FIND_A_GOOD_END = True

    def __init__(
        self, spec: Spec, line: Line, comparison: Comparison, listener: Listener, command: str
    ) -> None:
        self._spec, self._line, self._comparison = spec, line, comparison
        self._listener, self._command = listener, command
        self._results: dict[int, Result] = {}
        self._remarks: list[str] = []
        self._where = ""  # the device, in words
        self._expected = 2 + (len(line.names) - 2).bit_length()  # trials: the ends, and the halvings between

    @abstractmethod
    def _build_at(self, position: int) -> str:
        """As the value of its setting."""

    @abstractmethod
    def _may_be_unusable(self, position: int) -> bool:
        """Whether an error there is a skip, and not the end of the search."""

    def _at(self, position: int) -> Spec:
        return self._spec.changed({self._line.axis: self._build_at(position)})

    def _against(self, position: int) -> Comparison:
        return Comparison({self._line.axis: self._build_at(position)}, kept=self._comparison.kept)

    def _check_ends(self, good: int | None, bad: int) -> str | None:
        """Raises where an end is not what it was said to be, and says why where one cannot be judged."""
        at_bad = self._judge(bad)
        if good is not None:
            at_good = self._judge(good)
            if at_good.verdict in FAILING:
                raise self._good_end_fails(good, look_swapped=at_bad.verdict in PASSING)
            if at_good.verdict == "cannot-tell":
                return self._unjudged("good", good, at_good)
        if at_bad.verdict == "cannot-tell":
            return self._unjudged("bad", bad, at_bad)
        if at_bad.verdict in PASSING:
            raise KitError(
                f"The bad end, {self._name(bad)}, does not fail against {self._comparison}, so there is "
                f"nothing to search for. It {at_bad.verdict}: {at_bad.finding} It ran {self._where}. "
                f"Check the settings, {Option('device')} among them."
            )
        return None

    def _good_end_fails(self, good: int, *, look_swapped: bool) -> KitError:
        result, name = self._results[good], self._line.names[good]
        way_out = "Choose another"
        if look_swapped:
            way_out = f"The ends look swapped: exchange {Option('good')} and {Option('bad')}"
        elif self._CAN_FIND_A_GOOD_END:
            way_out = f"Choose another, or leave {Option('good')} out and the kit looks for one"
        message = (
            f"The good end, {self._name(good)}, {result.verdict} against {self._comparison}. "
            f"{result.finding} {way_out}."
        )
        if name == self._build_at(good):  # a commit's name is no value for --against
            against_it = Option("against", name, setting=self._line.axis)
            message += f" If it is right and the baseline is not, compare with it: {against_it}."
        return KitError(message)

    def _unjudged(self, end: str, position: int, result: Result) -> str:
        return f"The {end} end, {self._name(position)}, could not be judged. {result.finding}"

    def _name(self, position: int) -> str:
        return build_name(self._line.axis, self._line.names[position])

    def _announce(self, position: int) -> None:
        done = len(self._results)
        self._listener.progress(
            "search", f"Trying {self._name(position)}", done, max(self._expected, done + 1)
        )

    def _judge(self, position: int) -> Result:
        if position not in self._results:
            self._announce(position)
            try:
                result = self._comparison.judge(self._at(position), self._listener)
            except KitError as error:
                if isinstance(error, Stopped) or not self._may_be_unusable(position):
                    raise
                result = Result(self._spec, "cannot-tell", str(error))  # a damaged wheel, or a failed build
            self._results[position] = result
            self._listener.found(
                self._so_far(f"Searching. {self._name(position)}: {result.verdict}.").to_dict()
            )
        return self._results[position]

    def _test(self, position: int) -> Mark:
        return self._mark(self._judge(position))

    def _mark(self, result: Result) -> Mark:
        """Only the bad end's own kind of failure is bad. Any other hides whether that one is there."""
        if result.verdict in PASSING:
            return "good"
        hunted = self._results[self._line.bad]
        if result.verdict not in FAILING or result.verdict != hunted.verdict:
            return "skip"
        if result.verdict == "crashes" and not crash_alike(result, hunted):
            return "skip"
        return "bad"

    def _so_far(self, summary: str) -> Bisection:
        names = self._line.names
        tried = tuple(
            Trial(names[position], result.verdict, self._mark(result), result.finding, result.first_step)
            for position, result in self._results.items()
        )
        return Bisection(self._line.axis, summary, self._command, tried, _line=names)

    def _ended(self, finding: str) -> Bisection:
        sentences = [finding, *self._remarks]
        runs = [result.recording for result in self._results.values() if result.recording]
        if runs:
            sentences.append(self._scope())
        return self._so_far(" ".join([*sentences, *tensor_core_remarks(*runs)]))

    def _scope(self) -> str:
        other_axis = "gluonnlp" if self._line.axis == "mxnet" else "mxnet"
        held = getattr(self._spec, other_axis)
        with_held = f" with {build_name(other_axis, held)}" if held else ""
        return f"Builds were judged against {self._comparison}, and ran{with_held} {self._where}."
