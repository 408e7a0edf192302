"""Makes a page's widgets, and keeps their number low.

After a reload JupyterLab fetches every widget of the kernel, and loses some if that takes over four seconds.
Each widget would bring a layout and a style, which are widgets too, so here those that are alike are shared.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets

IS_WIDGETS_7 = widgets.__version__.startswith("7.")


class WidgetFactory:
    def __init__(self) -> None:
        self._made: list[Any] = []
        self._shared: dict[object, Any] = {}

    def make(self, kind: Any, *arguments: Any, **traits: Any) -> Any:
        if IS_WIDGETS_7 and "tooltip" in traits and not hasattr(kind, "tooltip"):
            traits["description_tooltip"] = traits.pop("tooltip")
        for name in ("layout", "style"):
            if hasattr(kind, name):
                traits[name] = self._one_of(getattr(kind, name).klass, traits.get(name, {}))
        self._made.append(kind(*arguments, **traits))
        return self._made[-1]

    def row(self, *children: Any) -> Any:
        return self.make(widgets.HBox, children, _dom_classes=["repro-row"])

    def column(self, *children: Any) -> Any:
        return self.make(widgets.VBox, children)

    def button(self, label: str, press: Callable[[], object], **traits: Any) -> Any:
        made = self.make(widgets.Button, description=label, **({"layout": {"width": "auto"}} | traits))
        made.on_click(lambda _: press())
        return made

    def close(self) -> None:
        for widget in (*reversed(self._made), *self._shared.values()):
            widget.close()

    def _one_of(self, kind: Any, traits: Mapping[str, str]) -> Any:
        key = kind, tuple(traits.items())
        if key not in self._shared:
            self._shared[key] = kind(**traits)
        return self._shared[key]


def set_class(widget: Any, name: str, is_on: object) -> None:
    (widget.add_class if is_on else widget.remove_class)(name)


def set_visible(widget: Any, is_visible: object) -> None:
    set_class(widget, "repro-hidden", not is_visible)
