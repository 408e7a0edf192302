"""A mystery's question, and the controls that mark an answer."""

from __future__ import annotations

from repro_kit.core.errors import KitError
from repro_kit.core.releases import short_name
from repro_kit.gallery.cases import PHASES
from repro_kit.gallery.mysteries import Mystery
from repro_kit.ui.answers import Answer
from repro_kit.ui.fields import Choices, Field, Form
from repro_kit.ui.panel import Panel


class MysteryPanel(Panel):
    _NOUN, _TRAINS = "answer", False

    def __init__(self, puzzle: Mystery) -> None:
        self._puzzle = puzzle
        super().__init__("Check", {}, starts=False, remembers=False)

    def _form_for(self, choices: Choices) -> Form:
        puzzle, release, phase = self._puzzle, choices.get("release"), choices.get("phase")
        form = Form(question=str(puzzle))
        for name, values in {"release": puzzle.releases, "phase": PHASES}.items():
            options = (("pick one", None), *((short_name(value, values), value) for value in values))
            form.fields.append(Field(name, name, "menu", "answer", choices.get(name), options))
        form.task = lambda _: (
            Answer(
                puzzle.check(release, phase), "solved" if puzzle.is_solved_by(release, phase) else "unsolved"
            )
            if release and phase
            else KitError("Pick a release and a phase.")
        )
        return form
