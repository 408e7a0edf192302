"""A form's fields as widgets. A widget is written to only when its field changes, so typing is never undone."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets

from repro_kit.ui.fields import FOLDED, FRONT, Field
from repro_kit.ui.widget_factory import IS_WIDGETS_7, WidgetFactory

OnEdit = Callable[[str, Any], None]


class FormView:
    def __init__(self, factory: WidgetFactory, on_edit: OnEdit) -> None:
        self.front, self.folded = factory.column(), factory.column()
        self._factory, self._on_edit = factory, on_edit
        self._controls: dict[tuple[str, ...], _Control] = {}
        self._rows: dict[str, widgets.HBox] = {}

    def show(self, fields: Sequence[Field]) -> None:
        rows = {}
        for name in dict.fromkeys(each.row for each in fields):
            rows[name] = self._rows[name] = self._rows.get(name) or self._factory.row()
            rows[name].children = [self._control(each) for each in fields if each.row == name]
        self.front.children = [box for name, box in rows.items() if not name.startswith(FOLDED)]
        self.folded.children = [box for name, box in rows.items() if name.startswith(FOLDED)]

    def _control(self, field: Field) -> Any:
        identity = field.key, field.kind, field.row, field.label
        if identity not in self._controls:
            self._controls[identity] = _Control(self._factory, field, self._on_edit)
        self._controls[identity].show(field)
        return self._controls[identity].widget


class _Control:
    def __init__(self, factory: WidgetFactory, field: Field, on_edit: OnEdit) -> None:
        self._field: Field | None = None
        self._factory, self._key, self._on_edit = factory, field.key, on_edit
        self._writer: int | None = None  # the thread whose changes are not the user's
        self._options: dict[str, Any] = {}
        self._chips: dict[Any, widgets.ToggleButton] = {}
        self.widget = self._made(field)

    def _made(self, field: Field) -> Any:
        if field.kind == "button":
            return self._factory.button(
                field.label, lambda: self._on_edit(field.key, True), tooltip=field.help
            )
        if field.kind == "chips":
            return self._factory.row(
                self._factory.make(
                    widgets.Label, field.label, layout={"min_width": "94px", "justify_content": "flex-end"}
                )
            )
        label_width = 215 if field.row == FOLDED else max(92, 7 * len(field.label))
        box_width = 356 if field.is_wide else 128 if field.row.startswith(FRONT) else 170
        look: dict[str, Any] = {"description": field.label, "tooltip": field.help or None}
        look["style"] = {"description_width": f"{label_width}px"}
        look["layout"] = {"width": f"{label_width + box_width}px"}
        if field.kind == "upload":
            made = self._factory.make(
                widgets.FileUpload,
                **look | {"style": {}, "tooltip": field.label, "layout": {"width": "auto"}},
                multiple=field.takes_several,
            )
        elif field.kind == "area":
            look["layout"] = {"flex": "1 1 400px"}
            made = self._factory.make(widgets.Textarea, **look, rows=7, continuous_update=False)
        elif field.kind == "text":
            made = self._factory.make(widgets.Text, **look, continuous_update=False)
        else:
            made = (
                self._factory.make(widgets.Dropdown, **look)
                if field.kind == "menu"
                else self._factory.make(widgets.Checkbox, **look)
            )
        made.observe(lambda change: self._edited(change["new"]), "value")
        return made

    def _edited(self, value: Any) -> None:
        is_upload = isinstance(self.widget, widgets.FileUpload)
        if self._writer == threading.get_ident() or (is_upload and not value):
            return
        self._field = None  # the widget no longer shows it
        if is_upload:
            value = _taken_from(self.widget)
        self._on_edit(self._key, self._options[value] if self._options else value)

    def show(self, field: Field) -> None:
        if field == self._field:
            return
        self._field, self._writer, widget = field, threading.get_ident(), self.widget
        try:
            with widget.hold_sync():
                if field.kind == "chips":
                    self._show_chips(field)
                    return
                widget.disabled = field.is_disabled
                if field.kind == "menu":
                    # By its text, since ipywidgets takes a value of None for no choice at all.
                    self._options = dict(field.options)
                    widget.options, widget.value = list(self._options), field.option_text
                elif field.kind in ("text", "area"):
                    widget.placeholder, widget.value = field.hint, field.value
                elif field.kind == "switch":
                    widget.value = field.value
        finally:
            self._writer = None

    def _show_chips(self, field: Field) -> None:
        for text, value in field.options:
            if value not in self._chips:
                self._chips[value] = self._factory.make(
                    widgets.ToggleButton, description=text, layout={"width": "auto"}
                )
                self._chips[value].observe(
                    lambda _: self._edited([each for each, chip in self._chips.items() if chip.value]),
                    "value",
                )
            is_on = value in field.value
            self._chips[value].value = is_on
            self._chips[value].button_style = "primary" if is_on else ""
        self.widget.children = [self.widget.children[0], *(self._chips[value] for _, value in field.options)]


def _taken_from(upload: widgets.FileUpload) -> dict[str, bytes]:
    """It is left empty, so that a file can be sent twice, and a reload need not fetch it."""
    if IS_WIDGETS_7:
        files = {name: bytes(each["content"]) for name, each in upload.value.items()}
        upload.set_trait("value", {})
    else:
        files = {each["name"]: bytes(each["content"]) for each in upload.value}
        upload.value = ()
    return files
