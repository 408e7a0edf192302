"""Upload a report, read what it would run, and train it again."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from repro_kit.core.advice import label_of
from repro_kit.core.spec import Spec
from repro_kit.report import replay
from repro_kit.report.contents import Contents, is_outside, script_name
from repro_kit.report.discovery import fingerprint_of
from repro_kit.report.formats import report_to_dict
from repro_kit.report.reading import read_report
from repro_kit.report.sections import headline
from repro_kit.report.supply import asking_for
from repro_kit.report.trust import risks
from repro_kit.report.unpacking import unpack
from repro_kit.ui import uploads
from repro_kit.ui.fields import FOLDED, FRONT, Choices, Field, Form, action
from repro_kit.ui.panel import Panel
from repro_kit.ui.setting_fields import SettingControl, after_upload, path_fields, typed_path

_AS_REPORTED = "as reported"
_MOST_WATCHED = 200  # files
_OWN_SETTINGS = {"mxnet": FRONT, "gluonnlp": FRONT, "device": FRONT, "timeout": FOLDED}
_FOR_BUILT_INS = {"dataset": FOLDED, "weights": FOLDED}


class ReplayPanel(Panel):
    """It never starts by itself, so that running a report's cells trains nothing."""

    _NOUN = "replay"

    def __init__(self, path: str) -> None:
        super().__init__("Replay", {"report": path}, starts=False)

    def _edited(self, choices: Choices, key: str, value: Any) -> Choices:
        if key == "trust":  # of this very content, and so of no report that takes its place
            return {**choices, "trusted": self._fingerprint if value else None}
        if key == "unpack":
            contents, folder = read_report(typed_path(choices["report"])), uploads.new_folder()
            unpack(contents, folder)
            return {**choices, "unpacked": [self._fingerprint, str(folder)]}
        if key == "data.upload":
            return {**choices, "data": uploads.add_data(value, typed_path(choices.get("data", "")))}
        return after_upload(choices, key, value) or {**choices, key: value}

    def _form_for(self, choices: Choices) -> Form:
        form, path = Form(), typed_path(choices["report"])
        form.fields += path_fields(
            "report", "report", "the path of a report's notebook", "top", choices, "Upload report"
        )
        form.files += [path] if path else []
        if not path:
            form.problems.append("Upload a report, or type its path.")
            return form
        with form.noting_problems():
            self._add_report(form, choices, path, read_report(path))
        return form

    def _add_report(self, form: Form, choices: Choices, path: str, contents: Contents) -> None:
        reported = contents.result
        self._fingerprint: str = fingerprint_of(report_to_dict(contents))
        form.story = f"The reporter's {headline(reported)}. {reported.finding}"
        form.sources = {
            name: file.content.decode(errors="replace")
            for name, file in contents.files.items()
            if name.endswith(".py")
            or name == script_name(reported.spec, contents.files)  # not by its own word
        }
        own, against = self._add_own_settings(form, choices, reported.spec)
        data = _add_data(form, choices, contents, is_replaced="dataset" in own)
        is_trusted = choices.get("trusted") == self._fingerprint
        theirs = reported.spec.changed(dict.fromkeys(own))
        if found := risks(theirs, {} if against else reported.against, contents.names):
            form.fields.append(Field("trust", label_of("trust"), "switch", "trust", is_trusted))
            reading = f" It brings {', '.join(contents.files)}." if contents.files else ""
            reading += " Read its code under “Source”." if form.sources else ""
            if not is_trusted:
                form.problems.append(
                    f"A replay would {'; '.join(found)}. That runs as you, with no sandbox.{reading} "
                    f"If you trust all of it, tick “{label_of('trust')}”."
                )
        if contents.files:
            help = "Write the report's files into a new folder, and run nothing"
            form.fields.append(action("unpack", label_of("unpack"), "button", "trust", help))
        if (unpacked := choices.get("unpacked")) and unpacked[0] == self._fingerprint:
            form.warnings.append(
                f"Its files are in {unpacked[1]}. From there, `{reported.command}` is the same run."
            )
        form.task = lambda listener: replay(
            path, trust=is_trusted, listener=listener, against=against, data=data, **own
        )

    def _add_own_settings(
        self, form: Form, choices: Choices, spec: Spec
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """In place of the report's, to supply what could not travel or to try a fix."""
        rows = _OWN_SETTINGS | ({} if spec.is_script else _FOR_BUILT_INS)
        settings = {SettingControl(name, choices, spec): row for name, row in rows.items()}
        settings[SettingControl("mxnet", choices, spec, "good.mxnet", label_of("against"))] = FRONT
        own, against = dict[str, Any](), dict[str, Any]()
        for setting, row in settings.items():
            form.fields += [setting.field(row, unset=_AS_REPORTED), *setting.path_fields()]
            form.files += setting.files()
            with form.noting_problems():
                if (value := setting.read()) is not None:
                    (own if setting.key == setting.name else against)[setting.name] = value
        return own, against


def _add_data(form: Form, choices: Choices, contents: Contents, *, is_replaced: bool) -> str | None:
    """The box for what the report left out. The replay itself checks the files, which can take a while."""
    if not contents.withheld:
        return None
    hint = "the path of a left-out file, or of a folder of them"
    box, upload = path_fields("data", "its data", hint, "data", choices, "Upload data")
    form.fields += [box, replace(upload, takes_several=True)]
    path = typed_path(choices.get("data", ""))
    if not path:
        if not (is_replaced or all(map(is_outside, contents.withheld))):
            form.problems.append(f"{asking_for(contents.withheld)} Upload that, or fill in “its data”.")
        return None
    form.files += [path, *(os.path.join(path, name) for name in list(contents.withheld)[:_MOST_WATCHED])]
    return path
