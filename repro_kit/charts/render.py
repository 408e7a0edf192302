"""What all the charts share: their colours, their size and their finish."""

from __future__ import annotations

from typing import Any

import altair as alt

ChartSpec = dict[str, Any]
# JupyterLab draws Vega-Lite 5 by itself, but not Altair's 6. The charts keep to what both have.
VEGA_LITE = "application/vnd.vegalite.v5+json"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BASELINE_COLOUR = "#444444"
VERDICT_COLOURS = {
    "matches": "#0072B2",
    "drifts": "#56B4E9",
    "diverges": "#D55E00",
    "crashes": "#8E3B6C",
    "cannot-tell": "#8C8C8C",
}
WIDTH = 640
_AXES_AND_PADDING = 90  # pixels, beside a chart's WIDTH
_NARROWEST, _WIDEST = 330, 780
_OURS = "A chart by repro-kit"  # Vega makes this its element's label
# CSS for a page with the kit's charts. One that is too wide shrinks while it stays readable, and then scrolls.
# The dark theme turns light into dark and keeps each hue, so it serves pictures too and needs no redrawing.
CHART_STYLE = (
    f'.vega-embed[aria-label="{_OURS}"] {{display:block; overflow:auto hidden}}'
    f'.vega-embed[aria-label="{_OURS}"] svg {{max-width:max(100%, 620px); height:auto}}'
    f'body[data-jp-theme-light="false"] :is(.vega-embed[aria-label="{_OURS}"] svg, .repro-drawn)'
    "{filter:invert(0.933) hue-rotate(180deg)}"
)


def plain_title(text: str) -> str:
    """Vega-Lite pastes a title into an expression, which a quote or a backslash would break out of."""
    text = text.translate(str.maketrans({'"': "'", "\\": "/", "\n": " "}))
    return "".join(each if each.isprintable() else ascii(each)[2:-1] for each in text)


def finished(chart: alt.TopLevelMixin) -> ChartSpec:
    """On its own white ground. Every ink is named, since JupyterLab's dark theme would make it white too."""
    ink = {"labelColor": "black", "titleColor": "black"}
    spec = chart.to_dict(validate=False)
    spec["$schema"] = "https://vega.github.io/schema/vega-lite/v5.json"
    # A shrunken canvas would show its tooltips in the wrong places.
    spec["usermeta"] = {"embedOptions": {"renderer": "svg", "actions": False}}
    spec["description"] = _OURS
    spec["config"] = {
        "background": "white",
        "padding": 8,
        "view": {"stroke": None},
        "axis": {
            **ink,
            **dict.fromkeys(("domainColor", "tickColor"), "#888888"),
            "gridColor": "#EEEEEE",
            "labelFontSize": 11,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
        },
        "legend": {**ink, "labelFontSize": 12, "labelLimit": WIDTH},
        "header": ink,
        "title": {"color": "black", "subtitleColor": "black", "anchor": "start", "fontSize": 13},
    }
    return spec


def fitted(chart: ChartSpec, room: int) -> ChartSpec:
    """For a page that is `room` pixels wide. Its plots change their width, and its text keeps its size."""
    if not room:
        return chart
    width = min(max(room - _AXES_AND_PADDING, _NARROWEST), _WIDEST)
    is_narrow = width < WIDTH - 100
    if is_narrow and chart.get("columns"):  # a grid of plots, which stand under each other instead
        return chart | {"columns": 1}
    legend = chart["config"]["legend"] | ({"columns": 1, "labelLimit": width} if is_narrow else {})
    return _stretched(chart, width / WIDTH) | {"config": chart["config"] | {"legend": legend}}


def _stretched(part: ChartSpec, factor: float) -> ChartSpec:
    for key in part.keys() & {"vconcat", "hconcat", "concat"}:
        return part | {key: [_stretched(each, factor) for each in part[key]]}
    across = (layer.get("encoding", {}).get("x", {}) for layer in part.get("layer", ()))
    is_placed_in_pixels = any(x.get("scale", {}) is None for x in across)
    if isinstance(part.get("width"), int) and not is_placed_in_pixels:
        return part | {"width": round(part["width"] * factor)}
    return part
