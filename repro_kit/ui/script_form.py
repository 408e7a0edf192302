"""The controls that give a panel the user's code: a box to paste into, a path, or an upload."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from repro_kit.core.spec import Spec
from repro_kit.core.text import listed
from repro_kit.core.workloads import WORKLOADS
from repro_kit.gallery.cases import cases
from repro_kit.gallery.mysteries import mysteries_folder
from repro_kit.programs.script.source import code_or_nothing, import_root, main_file, own_modules
from repro_kit.ui import setting_rows, uploads
from repro_kit.ui.fields import Choices, Field, Form, action
from repro_kit.ui.setting_fields import typed_path

FILE, PASTED = "script", "snippet"  # each is a workload, and the key of its text
NOTHING_PASTED = "Paste your code into the box."
_FILE_INSTEAD = "script instead"
_PATH_HINT = "a .py or .ipynb file, or -m MODULE"
_PASTE_HINT = (
    "Paste a script that trains, or a few lines that print an array or assert something.\n"
    "MXNet, below, is the release that you suspect, and Baseline the one that you trust.\n"
    "To use a file, open More settings."
)
_MOST_SOURCE_BYTES = 1_000_000


def is_a_case(path: str) -> bool:
    return any(path == str(case.script) for case in cases().values())


def is_a_mystery(path: str) -> bool:
    return Path(path).parent == mysteries_folder()


def after_script_edit(choices: Choices, key: str, value: Any) -> Choices | None:
    script = typed_path(choices.get(FILE, ""))
    if key == "paste":
        return {**choices, "workload": PASTED}
    if key == _FILE_INSTEAD:
        return {**choices, "workload": FILE, FILE: value} if value.strip() else choices
    if key == "upload script":
        # Another script must not import this one's modules.
        is_new_version = os.path.basename(script) in value
        return {**choices, "workload": FILE, FILE: uploads.save(value, script if is_new_version else "")[0]}
    if key == "add files":
        moved = Path(uploads.save(value, script)[0]).with_name(os.path.basename(script))
        return {**choices, FILE: str(moved)}
    return None


def script_of(form: Form, choices: Choices) -> Spec:
    """Adds the fields, and gives the script with no settings."""
    path = _add_paste_box(form, choices) if choices["workload"] == PASTED else _add_file(form, choices)
    if uploads.is_uploaded(path):  # so that its commands work in any folder, and a report can rename it
        path = os.path.abspath(path)
    return Spec(f"./{path}" if path in WORKLOADS or not path.strip() or "\0" in path else path)


def _add_paste_box(form: Form, choices: Choices) -> str:
    code, folded = choices.get(PASTED, ""), setting_rows.SCRIPT
    form.fields += [
        Field(PASTED, "code", "area", setting_rows.CODE, code, hint=_PASTE_HINT),
        Field(_FILE_INSTEAD, "script", "text", folded, "", hint=_PATH_HINT, is_wide=True),
        action("upload script", "Upload script", "upload", folded),
    ]
    if not code.strip():
        form.problems.append(NOTHING_PASTED)
        return ""
    return uploads.snippet_file(code)


def _add_file(form: Form, choices: Choices) -> str:
    typed = choices.get(FILE, "")
    path = typed_path(typed)
    row = setting_rows.SCRIPT if is_a_case(path) or is_a_mystery(path) else setting_rows.CODE
    form.fields.append(Field(FILE, "script", "text", row, typed, hint=_PATH_HINT, is_wide=True))
    form.fields.append(action("upload script", "Upload script", "upload", row))
    if uploads.is_uploaded(path):
        form.fields.append(Field("add files", "Add files", "upload", row, takes_several=True))
        names = sorted(set(os.listdir(os.path.dirname(path))) - {"__pycache__"})
        form.story = (
            f"It runs in {os.path.dirname(path)}, which holds {listed(names)}. “Add files” puts its modules "
            "and data there, and unpacks a zip."
        )
    form.fields.append(action("paste", "Paste code", "button", row, "Paste code in place of this file"))
    if path:
        _add_sources(form, path, typed_path(choices.get("directory") or "") or None)
    else:
        form.problems.append("Upload your script, or type its path.")
    return path


def _add_sources(form: Form, path: str, directory: str | None) -> None:
    with form.noting_problems():
        spec = Spec(path if path.startswith("-m ") else os.path.abspath(path), directory=directory)
        main = main_file(spec)
        form.files += [path if spec.module is None else str(main)] if main else []
        if main and os.path.isfile(main) and os.access(main, os.R_OK):
            modules = own_modules(spec)
            form.files += map(str, modules)
            for file in (main, *modules):
                source = code_or_nothing(file)[:_MOST_SOURCE_BYTES].decode("utf-8-sig", errors="replace")
                form.sources[os.path.relpath(file, import_root(spec))] = source
        elif main:
            form.problems.append(f"There is no script {path} that can be read. Mend “script”, or upload it.")
