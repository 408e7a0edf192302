"""A spec as widgets. What cannot work together is disabled, with the reason."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets

from repro_kit.errors import KitError
from repro_kit.plan import make_plan
from repro_kit.programs import program_of
from repro_kit.spec import SETTINGS, Spec, change_words, read_changes
from repro_kit.ui.choices import SWITCHES, objection, why_not_offered
from repro_kit.ui.controls import Control, text_box
from repro_kit.ui.display import paragraph
from repro_kit.workloads import WORKLOADS

_IN_FRONT = (
    "mxnet",
    "gluonnlp",
    "device",
    "optimizer",
    "lr",
    "dataset",
    "hybridize",
    "static_alloc",
    "static_shape",
    "steps",
)
_TYPED_FLAGS = ("inline_limit", "forward_bulk_size", "backward_bulk_size")
_WRAP = {"flex_flow": "row wrap", "max_width": "800px"}


class SpecForm:
    def __init__(
        self,
        spec: Spec,
        against: Mapping[str, Any],
        baseline: str | None,
        on_change: Callable[[], None],
        hidden: tuple[str, ...] = (),
    ) -> None:
        self._on_change, self._hidden = on_change, hidden
        self._is_showing = False  # while the form itself writes to its widgets
        self._problems: dict[str, str] = {}
        self._messages = widgets.HTML(layout={"max_width": "800px"})
        self._texts = {
            "workload": text_box("workload", f"{', '.join(WORKLOADS)}, or the path of your script", "758px"),
            "against": text_box(
                "compare with", "the same run but for this: mxnet=1.4.1, hybridize=false, env.NAME=0", "758px"
            ),
            "baseline": text_box("baseline file", "a file from repro-kit baseline", "758px"),
            "mxnet": text_box("own MXNet", "the path of a wheel, a built source tree or a Python", "758px"),
            "dataset": text_box("own data", "the path of a text file", "758px"),
        }
        for name, box in self._texts.items():
            box.observe(lambda change, name=name: self._edited(name, change["new"].strip() or None), "value")
        self.widget = widgets.VBox()
        self.load(spec, against, baseline)

    def load(self, spec: Spec, against: Mapping[str, Any], baseline: str | None = None) -> None:
        self.spec, self.against, self.baseline = spec, dict(against), baseline
        self._problems.clear()
        left_out = (*program_of(spec).lacks, *self._hidden)
        names = [name for name in (*_IN_FRONT, *SETTINGS, *SWITCHES) if name not in left_out]
        self._controls = {
            name: Control(name, spec, is_folded=name not in _IN_FRONT) for name in dict.fromkeys(names)
        }
        for control in self._controls.values():
            control.widget.observe(
                lambda _, control=control: self._edited(control.name, control.value), "value"
            )
        front, folded = (
            [c.widget for name, c in self._controls.items() if (name in _IN_FRONT) == wanted]
            for wanted in (True, False)
        )
        in_sight = ("workload", "against") if spec.is_script else ("against",) if against else ()
        texts = [box for name, box in self._texts.items() if name not in (*in_sight, *left_out)]
        self._folded_notes = widgets.HTML()
        more = widgets.Accordion(
            [widgets.VBox([*texts, widgets.HBox(folded, layout=_WRAP), self._folded_notes])],
            titles=["More settings"],
            layout={"max_width": "820px"},
        )
        self.widget.children = [
            *(self._texts[name] for name in in_sight),
            widgets.HBox(front, layout=_WRAP),
            more,
            self._messages,
        ]
        self._show()

    def require_valid(self) -> None:
        if self._problems:
            raise KitError(" ".join(self._problems.values()))

    def _edited(self, name: str, value: Any) -> None:
        if self._is_showing:
            return
        try:
            dropped = self._apply(name, value)
            self._problems.pop(name, None)
        except KitError as error:
            dropped, self._problems[name] = [], str(error)
        self._show(dropped)
        self._on_change()

    def _apply(self, name: str, value: Any) -> list[str]:
        """Returns what had to give way."""
        if name == "against":
            self.against = read_changes(value)
        elif name == "baseline":
            self.baseline = value
        elif name == "workload":
            bare = Spec(value or "")
            make_plan(bare)
            self.load(
                bare.changed({"mxnet": self.spec.mxnet, "device": self.spec.device}),
                self.against,
                self.baseline,
            )
        else:
            self.spec = self.spec.changed({name: value})
            misfits = {
                other: reason
                for other, chosen in self._chosen().items()
                if name == "mxnet" != other
                and chosen is not None
                and (reason := self._objection(other, chosen))
            }
            self.spec = self.spec.changed(dict.fromkeys(misfits))
            return [f"{other} was reset: {reason}." for other, reason in misfits.items()]
        return []

    def _objection(self, name: str, value: Any) -> str | None:
        return (
            objection(self.spec, name, value) if self._controls[name].values or name in _TYPED_FLAGS else None
        )

    def _chosen(self) -> dict[str, Any]:
        return {name: _value_in(self.spec, name) for name in self._controls}

    def _show(self, dropped: list[str] | None = None) -> None:
        notes = list(dropped or ())
        try:
            in_force = make_plan(self.spec).spec
        except KitError as error:
            in_force, notes = self.spec, [*notes, str(error)]
        reasons: dict[bool, dict[str, None]] = {True: {}, False: {}}
        self._is_showing = True
        try:
            for name, chosen in self._chosen().items():
                control = self._controls[name]
                tried = (control.values or (1,)) if in_force is not self.spec else ()
                objections = {value: reason for value in tried if (reason := self._objection(name, value))}
                reasons[name in _IN_FRONT] |= dict.fromkeys(why_not_offered(name, objections, control.values))
                if name not in self._problems:
                    control.show(chosen, _value_in(in_force, name), objections)
            self._show_texts()
        finally:
            self._is_showing = False
        errors = "".join(
            paragraph(text, "color:var(--jp-error-color1)") for text in (*self._problems.values(), *notes)
        )
        self._messages.value, self._folded_notes.value = (
            errors + _not_offered(reasons[True]),
            _not_offered(reasons[False]),
        )

    def _show_texts(self) -> None:
        texts = {
            "workload": self.spec.workload,
            "against": shlex.join(change_words(self.against)),
            "baseline": self.baseline,
        }
        for name in ("mxnet", "dataset"):
            value = getattr(self.spec, name)
            texts[name] = (
                None if name not in self._controls or value in self._controls[name].values else value
            )
        for name, text in texts.items():
            if name not in self._problems:
                self._texts[name].value = text or ""


def _value_in(spec: Spec, name: str) -> Any:
    return (spec.env or {}).get(name.removeprefix("env.")) if name in SWITCHES else getattr(spec, name)


def _not_offered(reasons: Mapping[str, None]) -> str:
    return paragraph(f"Not offered: {'; '.join(reasons)}.", "opacity:0.7;font-size:88%") if reasons else ""
