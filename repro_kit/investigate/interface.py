"""What every search gives back, and how one carries on from a failing run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from repro_kit.core.text import Shown
from repro_kit.experiment.result import Result


class SearchResult(Shown, ABC):
    summary: str
    command: str

    @abstractmethod
    def exit_code(self) -> int: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, with the verb as its `kind`. Its chart is drawn from this alone."""


class FollowUp(NamedTuple):
    arguments: Mapping[str, Any]  # of the search's function
    command: str


def on_the_same_run(verb: str, result: Result) -> FollowUp:
    arguments = {
        "workload": result.spec_on_its_device,
        "against": dict(result.against),
        "baseline": result.baseline_file,
    }
    return FollowUp(arguments, result.command_for(verb))
