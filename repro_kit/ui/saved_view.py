"""A panel as an ordinary output, which is what a notebook saves and shows with no kernel.

It stands under the panel's widgets, and style sheets see to it that only one of the two is ever visible.
"""

from __future__ import annotations

import base64
import time
from typing import Any

from repro_kit.charts.drawing import picture
from repro_kit.charts.render import CHART_STYLE, ChartSpec
from repro_kit.ui import markup
from repro_kit.ui.fields import Form
from repro_kit.ui.passages import Passage
from repro_kit.ui.view import View, settings_line

# ipywidgets gives a widget this class when its kernel has gone.
_ALIVE = ".repro-live:not(.jupyter-widgets-disconnected)"
# Dead widgets still move, and widgets whose kernel is gone after a reload are an error message.
_HIDE_DEAD_WIDGETS = (
    f".jp-OutputArea-child:has(+ .jp-OutputArea-child .repro-saved):not(:has({_ALIVE})) {{display:none}}"
)
# A busy kernel is killed at a shutdown before it can close its widgets. Then only the toolbar tells.
_NO_KERNEL = (
    ".jp-NotebookPanel:has(.jp-Notebook-ExecutionIndicator:is([data-status=unknown],[data-status=dead]))"
)


def hiding_style(panel_id: str) -> str:
    """For the widgets to carry."""
    return (
        f"body:has(.repro-{panel_id}{_ALIVE}) .repro-saved.repro-{panel_id} {{display:none}}"
        f"{_NO_KERNEL} .repro-live {{display:none}} {_NO_KERNEL} .repro-saved {{display:block !important}}"
    )


class SavedView:
    def __init__(self, panel_id: str, noun: str) -> None:
        self._id, self._noun = panel_id, noun
        self._pictures: list[tuple[ChartSpec, bytes]] = []

    def draw_pictures(self, view: View) -> bool:
        """Whether any was new. The first takes a second, so the words need not wait for it."""
        charts = [passage.chart for passage in view.passages if passage.chart]
        is_new = any(self._picture(chart) is None for chart in charts)
        self._pictures = [(chart, self._picture(chart) or picture(chart)) for chart in charts]
        return is_new

    def bundle(self, form: Form, view: View) -> dict[str, Any]:
        settings = settings_line(form.settings)
        runs = {f"{self._noun.title()} {each.label}: {each.badge}": each.story for each in view.rows}
        when = time.strftime("%Y-%m-%d %H:%M")
        page = markup.framed(
            f"<style>{_HIDE_DEAD_WIDGETS}{CHART_STYLE}</style>",
            markup.paragraph(
                f"This is the panel as it stood at {when}. Run its cell to get the controls back.",
                markup.QUIET,
            ),
            markup.paragraph(form.question),
            markup.paragraph(settings, opening="<b>Settings.</b> "),
            *(
                markup.folded(each.label, markup.preformatted(each.value))
                for each in form.fields
                if each.kind == "area" and each.value
            ),
            markup.paragraph(form.story),
            *(markup.paragraph(problem, markup.ALARM) for problem in form.problems),
            markup.banner(view.earlier),
            self._passage(view.answer),
            self._passage(view.evidence),
            *(
                markup.folded(title, markup.paragraph(story))
                for title, story in runs.items()
                if len(runs) > 1
            ),
            *(self._passage(passage) for _, passage in view.findings),
            classes=f"repro-saved repro-{self._id}",
        )
        text = [
            form.question,
            view.earlier,
            view.answer.text,
            view.evidence.text,
            *(f"{verb.title()}: {passage.text}" for verb, passage in view.findings),
            form.story,
            f"Settings. {settings}",
            "\n".join(runs),
        ]
        png = view.answer.chart and self._picture(view.answer.chart)
        return {"text/html": page, "text/plain": "\n\n".join(filter(None, text))} | (
            {"image/png": base64.b64encode(png).decode()} if png else {}
        )

    def _passage(self, passage: Passage) -> str:
        png = passage.chart and self._picture(passage.chart)
        drawn = markup.image(png, "A chart of the answer above") if png else ""
        whole = passage.above + drawn + passage.below
        return markup.folded(passage.fold, whole, scrolls=False) if passage.fold else whole

    def _picture(self, chart: ChartSpec) -> bytes | None:
        return next((png for drawn, png in self._pictures if drawn == chart), None)
