"""Turning a report back into a folder of files and a spec that points into it."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.core.spec import OTHER_SCRIPT, Spec
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import DATASETS
from repro_kit.io.storage import writing_to
from repro_kit.record.baseline import Baseline
from repro_kit.report.baseline_commit import commit_the_baseline
from repro_kit.report.contents import BASELINE_FILE, Contents, is_safe_name
from repro_kit.report.supply import put_in_place
from repro_kit.report.trust import is_safe_switch
from repro_kit.stacks.catalog import is_release


def unpack(contents: Contents, folder: Path, supplied: Mapping[str, Path] | None = None) -> None:
    """Into a new or empty folder, so that no link left there can lead a file out of it.

    `supplied` has the files that the report left out, by name.
    """
    with writing_to(folder):
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise KitError(f"{folder} is not an empty folder. Name a new one.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, file in contents.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as out:
                out.write(file.content)
        for directory in (contents.result.spec.directory, contents.result.against.get("directory")):
            if directory and is_safe_name(directory):
                (folder / directory).mkdir(parents=True, exist_ok=True)
    put_in_place(supplied or {}, folder)
    if "commit" in contents.result.against:
        commit_the_baseline(folder)
    if contents.result.baseline_file and contents.result.good_side:
        contents.result.good_side.save(folder / BASELINE_FILE)


def pinned_spec(reported: Result, *, keeps_mxnet: bool) -> Spec:
    """What was asked for, with the choices that the reporter's kit made and this one might make otherwise."""
    if reported.recording is None:
        return reported.spec
    ran, against = reported.recording.spec, reported.against
    chosen = {**ran.maths(), "mxnet": ran.mxnet}
    if keeps_mxnet and "mxnet" not in against:
        chosen["gluonnlp"] = ran.gluonnlp
    if ran.device == "cpu":  # a run on a GPU stays `auto`, so that a machine without one can still try
        chosen["device"] = "cpu"
    if "optimizer" in against:  # each side has its own default rate
        chosen.pop("lr", None)
    asked = {name: value for name, value in reported.spec.settings().items() if value != "auto"}
    return Spec(reported.spec.workload, **(chosen | asked))


def placed(settings: Mapping[str, Any], contents: Contents, folder: Path) -> dict[str, Any]:
    """With the paths of the report's files pointing into `folder`."""
    moved = dict(settings)
    dataset, directory = settings.get("dataset"), settings.get("directory")
    if dataset and dataset not in DATASETS and posixpath.normpath(dataset) in contents.names:
        moved["dataset"] = str(folder / posixpath.normpath(dataset))
    if directory:
        moved["directory"] = str(folder / directory if is_safe_name(directory) else folder)
    if script := settings.get(OTHER_SCRIPT):
        moved[OTHER_SCRIPT] = str(folder / posixpath.normpath(script))
    return moved


def placed_spec(spec: Spec, contents: Contents, folder: Path) -> Spec:
    settings = placed(spec.settings(), contents, folder)
    if not spec.is_script:
        return Spec(spec.workload, **settings)
    settings.setdefault("directory", str(folder))
    return Spec(spec.workload if spec.module else str(folder / posixpath.normpath(spec.workload)), **settings)


def disarmed(baseline: Baseline, spec: Spec) -> Baseline:
    """A saved baseline lends its settings to the run and to searches, so it keeps none that need trust."""
    saved = baseline.spec
    harmless = {
        name: getattr(spec, name)
        for name in ("dataset", "weights", "args", "packages", "directory", "commit")
    }
    harmless["env"] = {
        name: value for name, value in (saved.env or {}).items() if is_safe_switch(name, value)
    }
    for axis in ("mxnet", "gluonnlp"):
        if (name := getattr(saved, axis)) and not is_release(axis, name):
            harmless[axis] = "(own build)"
    return replace(baseline, spec=replace(saved, workload=spec.workload, **harmless))
