"""The searches by verb. Light to import: a search's code is loaded when it is first used."""

import importlib
from typing import Any, NamedTuple


class Search(NamedTuple):
    verb: str
    question: str  # that it answers, for a menu and for --help
    finds: str | None = None  # for one that follows up a failing run, and can go into its report

    @property
    def module(self) -> Any:
        """It has a function named after the verb, and `follow_up` if it `finds` something."""
        return importlib.import_module(f"repro_kit.investigate.{self.verb}.search")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return getattr(self.module, self.verb)(*arguments, **named)


SEARCHES = {
    search.verb: search
    for search in (
        Search("bisect", "Which release or commit changed it?", "the release where training changed"),
        Search(
            "minimize", "Which settings does it need in order to fail?", "the fewest settings that still fail"
        ),
        Search("locate", "Which layer, gradient or weight differs first?", "the first tensor that differs"),
        Search(
            "explain",
            "What is the cause, and is there a workaround?",
            "the cause, a reproducer and a workaround",
        ),
        Search("sweep", "Which combinations of releases and settings fail?"),
    )
}
