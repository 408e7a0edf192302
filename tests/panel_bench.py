"""A panel's real widgets with no browser, and jobs that end only when a test says so."""

import datetime
import html
import re
import uuid
from pathlib import Path
from types import SimpleNamespace

import ipywidgets as widgets

from repro_kit.charts.render import VEGA_LITE
from repro_kit.core.errors import KitError
from repro_kit.investigate.registry import SEARCHES
from repro_kit.ui import cell, kernel, panel, saved_view, work

NOW = datetime.datetime.now(datetime.UTC)


class Bench:
    def __init__(self, patch):
        self.jobs, self.saved, self._root = [], None, None
        self._message = {"metadata": {"cellId": "a cell"}, "content": {"allow_stdin": True}}
        patch.setenv("JPY_SESSION_NAME", f"{Path.cwd()}/{uuid.uuid4().hex}.ipynb")
        patch.setattr(kernel, "_kernel", lambda: SimpleNamespace(get_parent=lambda: self._message))
        patch.setattr(cell, "Slot", lambda: SimpleNamespace(show=self._save))
        patch.setattr(cell.latest_output, "_file", lambda key: Path.cwd() / f".{key}.json")
        patch.setattr(panel, "show_widgets", lambda widget: setattr(self, "_root", widget))
        patch.setattr(panel.Panel, "_watch_files", lambda _: None)
        patch.setattr(panel.Panel, "_get_ready", lambda _: None)
        patch.setattr(panel.atexit, "register", lambda _: None)
        patch.setattr(work, "in_background", lambda *job, trains: self.jobs.append(job))
        patch.setattr(saved_view, "picture", lambda chart: b"a picture")

    def _save(self, data, metadata):
        self.saved = {"output_type": "display_data", "data": data, "metadata": metadata}

    def run_cell(self, make, *arguments, **settings):
        self._message["header"] = {"msg_id": uuid.uuid4().hex}
        self.panel = make(*arguments, **settings)
        return self.panel

    def finish(self):
        """The oldest job, and no other."""
        task, listener, follower = self.jobs.pop(0)
        try:
            listener.raise_if_stopped()
            outcome = task(listener)
        except KitError as error:
            outcome = error
        follower._ended(outcome)

    def visible(self, kind=widgets.Widget, under=None):
        under = under or self._root
        if under.layout.display != "none" and "repro-hidden" not in under._dom_classes:
            yield from [under] if isinstance(under, kind) else []
            for child in getattr(under, "children", ()):
                yield from self.visible(kind, child)

    def find(self, label):
        named = (w for w in self.visible() if label in (getattr(w, "description", None), w.tooltip))
        return next(named, None)

    def set(self, label, value):
        assert not self.find(label).disabled
        self.find(label).value = value

    def press(self, label):
        assert not self.find(label).disabled
        self.find(label).click()

    def search(self, verb):
        self.set("More questions", f"{SEARCHES[verb].question} ({verb})")

    def upload(self, label, **files):
        """Double underscores in a name stand for a dot."""
        self.find(label).value = [
            dict(
                name=name.replace("__", "."), content=memoryview(content), type="", size=0, last_modified=NOW
            )
            for name, content in files.items()
        ]

    @property
    def text(self):
        return without_tags(self.html)

    @property
    def html(self):
        parts = [each.value for each in self.visible(widgets.HTML)]
        for output in (each.outputs[0]["data"] for each in self.visible(widgets.Output) if each.outputs):
            parts.append(output.get("text/html") or html.escape(output.get("text/markdown", "")))
        return "\n".join(parts)

    @property
    def charts(self):
        outputs = (each.outputs[0]["data"] for each in self.visible(widgets.Output) if each.outputs)
        return [data[VEGA_LITE] for data in outputs if VEGA_LITE in data]


def without_tags(markup):
    return html.unescape(re.sub("<style>.*?</style>|<[^>]*>", "", markup.replace("</td>", " | ")))
