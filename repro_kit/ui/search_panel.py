"""A panel for one of bisect, minimize, locate and sweep."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets

from repro_kit import values
from repro_kit.errors import KitError
from repro_kit.events import Listener
from repro_kit.investigate.registry import SEARCHES
from repro_kit.spec import Spec, as_spec
from repro_kit.ui.controls import text_box
from repro_kit.ui.findings import Findings
from repro_kit.ui.form import SpecForm
from repro_kit.ui.kernel import show_widgets
from repro_kit.ui.work import Work

_OWN_ARGUMENTS: dict[str, dict[str, str]] = {
    "bisect": {
        "good": "gluonnlp=0.7.1 or mxnet=1.4.1; empty to have one found",
        "bad": "gluonnlp=0.9.2 or mxnet=1.6.0",
        "among": "every release, or some: 1.5.0,1.6.0,1.9.1",
    },
    "minimize": {},
    "locate": {},
    "sweep": {
        "over": "mxnet=1.5.0,1.6.0 hybridize=true,false",
        "scheduler": "this machine's cores, or a Dask address",
    },
}


class SearchPanel:
    """`results` holds every finished search, oldest first."""

    def __init__(
        self,
        verb: str,
        workload: str | Spec,
        against: Mapping[str, Any],
        baseline: str | None,
        settings: Mapping[str, Any],
    ) -> None:
        if verb not in _OWN_ARGUMENTS:
            raise KitError(f"A search is one of {', '.join(_OWN_ARGUMENTS)}, not {verb!r}.")
        self.results: list[Any] = []
        self._verb = verb
        self._boxes = {name: text_box(name, hint, "758px") for name, hint in _OWN_ARGUMENTS[verb].items()}
        for name, box in self._boxes.items():
            box.value = _typed(settings.get(name))
        spec = as_spec(workload, {name: value for name, value in settings.items() if name not in self._boxes})
        self._form = SpecForm(spec, against, baseline, lambda: None)
        button = widgets.Button(
            description=verb.title(), icon="search", button_style="primary", layout={"width": "110px"}
        )
        button.on_click(lambda _: self._findings.search(self._search, self.results.append))
        work = Work(button)
        show_widgets(widgets.VBox([*self._boxes.values(), self._form.widget, work.widget]))
        self._findings: Findings = Findings(work)
        self._findings.search(self._search, self.results.append, from_cell=True)

    def _search(self, listener: Listener) -> Any:
        form = self._form
        form.require_valid()
        own: dict[str, Any] = {name: box.value.strip() or None for name, box in self._boxes.items()}
        spec = form.spec
        if self._verb == "bisect":
            own["among"] = own["among"] and [name.strip() for name in own["among"].split(",")]
            spec = spec.changed(
                {axis: None for axis in ("mxnet", "gluonnlp") if str(own["bad"]).startswith(axis)}
            )
        if self._verb == "sweep":
            pairs = [word.partition("=") for word in values.words((own["over"] or "").replace(", ", ","))]
            own["over"] = {name: listed.split(",") for name, _, listed in pairs}
            spec = spec.changed(dict.fromkeys(own["over"]))
        return SEARCHES[self._verb](
            spec, against=form.against, baseline=form.baseline, listener=listener, **own
        )


def _typed(value: Any) -> str:
    """As a user would type it."""
    if isinstance(value, Mapping):
        return shlex.join(f"{name}={_typed(listed)}" for name, listed in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
