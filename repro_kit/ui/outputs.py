"""The widgets that hold a panel's answers and listings. JupyterLab gets outputs, and Colab plain HTML."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets

from repro_kit.charts.drawing import picture
from repro_kit.charts.render import VEGA_LITE, ChartSpec, fitted
from repro_kit.report import markdown
from repro_kit.ui import markup
from repro_kit.ui.kernel import is_colab
from repro_kit.ui.passages import Passage
from repro_kit.ui.widget_factory import WidgetFactory

_MOST_SOURCE_LINES = 2000


class _LivePassage:
    """Its words are in outputs too, because JupyterLab makes links to files work only there."""

    def __init__(self, factory: WidgetFactory) -> None:
        self.parts = [factory.make(widgets.Output) for _ in range(3)]

    def show(self, passage: Passage, room: int) -> None:
        above, chart, below = self.parts
        spec = passage.chart and fitted(passage.chart, room)
        drawn = {VEGA_LITE: spec, "text/plain": "A chart, which JupyterLab draws."}
        _set_output(above, {"text/html": _opening(passage)} if passage.above else None)
        _set_output(chart, drawn if passage.chart else None)
        _set_output(below, {"text/html": markup.framed(passage.below)} if passage.below else None)


class _PlainPassage:
    def __init__(self, factory: WidgetFactory) -> None:
        self.parts = [factory.make(widgets.HTML) for _ in range(3)]
        self._chart: ChartSpec | None = None

    def show(self, passage: Passage, room: int) -> None:
        above, chart, below = self.parts
        above.value, below.value = _opening(passage), markup.framed(passage.below)
        if passage.chart != self._chart:
            self._chart = passage.chart
            chart.value = (
                markup.image(picture(self._chart), "A chart of the answer above") if self._chart else ""
            )


def _opening(passage: Passage) -> str:
    """A fold cannot hold the widget of a chart, so panel.css hides that while the fold is shut."""
    if passage.fold:
        return markup.framed(markup.folded(passage.fold, passage.above, scrolls=False), classes="repro-fold")
    return markup.framed(passage.above)


def passage_view(factory: WidgetFactory) -> _LivePassage | _PlainPassage:
    return _PlainPassage(factory) if is_colab() else _LivePassage(factory)


class SourceView:
    def __init__(self, factory: WidgetFactory) -> None:
        self.widget = factory.make(widgets.HTML if is_colab() else widgets.Output).add_class("repro-source")

    def show(self, sources: Mapping[str, str]) -> None:
        if is_colab():
            parts = (markup.heading(name) + markup.preformatted(text) for name, text in sources.items())
            self.widget.value = markup.framed(*parts)
        else:
            listings = (_listing(name, text) for name, text in sources.items())
            _set_output(self.widget, {"text/markdown": "\n\n".join(listings)} if sources else None)


def _listing(name: str, text: str) -> str:
    language = "python" if name.endswith(".py") else "text"
    return markdown.paragraphs(markdown.code(name), markdown.block(text, language, _MOST_SOURCE_LINES))


def _set_output(widget: widgets.Output, data: Mapping[str, Any] | None) -> None:
    output = {"output_type": "display_data", "data": data, "metadata": {}}
    widget.outputs = (output,) if data else ()  # from a thread, `with widget:` shows nothing
