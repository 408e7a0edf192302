"""A form's fields as widgets. A widget is written to only when its field changes, so typing is never undone."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from repro_kit.ui.fields import FOLDED, Field
from repro_kit.ui.widget_factory import IS_WIDGETS_7, WidgetFactory

OnEdit = Callable[[str, Any], None]


def form_style() -> str:
    return Path(__file__).with_name("form.css").read_text()


class FormView:
    def __init__(self, factory: WidgetFactory, on_edit: OnEdit) -> None:
        self.front, self.folded = factory.column(), factory.column()
        self._factory, self._on_edit = factory, on_edit
        self._controls: dict[tuple[str, ...], _Control] = {}
        self._rows: dict[str, widgets.HBox] = {}
        self._titles: dict[str, widgets.Label] = {}

    def show(self, fields: Sequence[Field]) -> None:
        rows = {}
        for name in dict.fromkeys(each.row for each in fields):
            rows[name] = self._rows[name] = self._rows.get(name) or self._new_row(name)
            title = [self._titles[name]] if name in self._titles else []
            rows[name].children = title + [self._control(each) for each in fields if each.row == name]
        self.front.children = [box for name, box in rows.items() if not name.startswith(FOLDED)]
        self.folded.children = [box for name, box in rows.items() if name.startswith(FOLDED)]

    def _new_row(self, name: str) -> Any:
        row = self._factory.row()
        if name.startswith(FOLDED) and (title := name.removeprefix(FOLDED).strip()):
            self._titles[name] = self._factory.make(widgets.Label, title, _dom_classes=["repro-title"])
            row.add_class("repro-group")
        return row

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
        make = self._factory.make
        if field.kind == "chips":
            return self._factory.row(make(widgets.Label, field.label))
        if field.kind == "reasons":
            return make(widgets.HTML)
        classes = ["repro-field", "repro-wide"] if field.is_wide else ["repro-field"]
        look: dict[str, Any] = {"tooltip": field.help, "_dom_classes": classes}
        if field.kind == "button":
            return self._factory.button(field.label, lambda: self._on_edit(field.key, True), **look)
        look["description"] = field.label
        if field.kind == "upload":
            made = make(widgets.FileUpload, **look | {"tooltip": field.label}, multiple=field.takes_several)
        elif field.kind == "area":
            made = make(widgets.Textarea, **look, rows=5, continuous_update=False)
        elif field.kind == "text":
            made = make(widgets.Text, **look, continuous_update=False)
        elif field.kind == "menu":
            made = make(widgets.Dropdown, **look)
        else:
            made = make(widgets.Checkbox, **look, indent=False)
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
                if field.kind == "reasons":
                    widget.value = _reasons_html(field.options)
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


def _reasons_html(reasons: Sequence[tuple[str, str]]) -> str:
    lines = (f"<b>{escape(choices)}:</b> {escape(why)}" for choices, why in reasons)
    return f'<div class="repro-reasons tex2jax_ignore mathjax_ignore">{"<br>".join(lines)}</div>'


def _taken_from(upload: widgets.FileUpload) -> dict[str, bytes]:
    """It is left empty, so that a file can be sent twice, and a reload need not fetch it."""
    if IS_WIDGETS_7:
        files = {name: bytes(each["content"]) for name, each in upload.value.items()}
        upload.set_trait("value", {})
    else:
        files = {each["name"]: bytes(each["content"]) for each in upload.value}
        upload.value = ()
    return files
