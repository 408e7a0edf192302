"""How a result looks as a cell's own output."""

from __future__ import annotations

from typing import Any

from repro_kit.charts.drawing import picture
from repro_kit.charts.overlay import opening_metric
from repro_kit.charts.render import CHART_STYLE
from repro_kit.ui.answers import answer_for
from repro_kit.ui.markup import framed, image
from repro_kit.ui.passages import passage_of
from repro_kit.ui.view import chart_of


def bundle(thing: object) -> dict[str, Any]:
    """One self-contained output."""
    answer = answer_for(thing)
    metric = opening_metric(answer.result) if answer.result else None
    chart = chart_of(answer, metric)
    drawn = image(picture(chart), f"A chart of the {metric or 'result'}") if chart else ""
    passage, style = passage_of(answer, chart, metric), f"<style>{CHART_STYLE}</style>" if chart else ""
    return {
        "text/html": framed(passage.above, drawn, passage.below, style),
        "text/plain": str(thing),
    }
