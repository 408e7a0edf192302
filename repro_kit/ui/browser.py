"""What a panel has to do in the browser itself. `browser.js` does it, and this widget is the line to that."""

from __future__ import annotations

from pathlib import Path

import anywidget
import traitlets


class Browser(anywidget.AnyWidget):
    """Not for Colab, which would fetch anywidget from a CDN. A panel works without it."""

    _esm = Path(__file__).with_suffix(".js").read_text()

    output = traitlets.Dict().tag(sync=True)  # the newest that the notebook should save
    is_working = traitlets.Bool().tag(sync=True)
    width = traitlets.Int().tag(sync=True)  # of the panel, in pixels; 0 until the browser has told
