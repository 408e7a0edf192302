"""Whether a run is the experiment that a saved baseline was made for, though its files may have moved."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError, Unsupported
from repro_kit.core.spec import Spec, spelled
from repro_kit.core.text import listed
from repro_kit.io.paths import ELSEWHERE, portable_path
from repro_kit.programs import program_of
from repro_kit.programs.script.files import is_code
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.redact.arguments import without_secret_arguments
from repro_kit.redact.in_text import secrets_in_text, with_stand_ins
from repro_kit.redact.names import REMOVED
from repro_kit.runs.plan import without_idle_flags

SAVED_VARIABLES = ("MXNET", "OMP", "MKL", "KMP")
_COMPARED_BY_CONTENT = ("dataset", "weights")


def with_maths_of(saved: Baseline, spec: Spec) -> Spec:
    """What the user left open is taken from the baseline. What they set otherwise is an error."""
    if program_of(saved.spec).kind != program_of(spec).kind:
        raise KitError(f"That baseline is of {saved.spec.workload}, not of {spec.workload}.")
    theirs, ours = saved.spec.maths(), spec.maths()
    if saved.determinism and "dropout" in ours:  # as it travels in a report
        theirs["dropout"] = ours["dropout"]
    unlike = [name for name in ours if name not in _COMPARED_BY_CONTENT and ours[name] != theirs.get(name)]
    if "args" in unlike and _may_be_the_same(ours["args"], saved):
        unlike.remove("args")
    if unlike:
        each = (f"{name} is {theirs.get(name, 'not set')!r} there and {ours[name]!r} here" for name in unlike)
        raise KitError(
            f"That baseline has other maths: {', '.join(each)}. Leave that out, or make another baseline."
        )
    for name in theirs.keys() - ours.keys():
        words = spelled(theirs[name])
        if ELSEWHERE in words or REMOVED in words:
            way = "the script's arguments after --" if name == "args" else Option(name)
            raise KitError(
                f"That baseline was made with {words}, and keeps no whole path or secret. Give {way} again."
            )
    if "args" in theirs:
        theirs["args"] = [re.sub("(?<![^=])~(?=/)", str(Path.home()), word) for word in theirs["args"]]
    return spec.changed(theirs | ours)


def on_this_machine(saved: Spec, ours: Spec) -> Spec:
    """A stored baseline names its files as they were where it was made. Their contents were found equal."""
    places = ("workload", "directory", "dataset", "weights", "timeout", "args", "judge")
    unsaved = {name: text for name, text in (ours.env or {}).items() if not name.startswith(SAVED_VARIABLES)}
    spec = replace(
        saved, env=unsaved | dict(saved.env or {}), **{name: getattr(ours, name) for name in places}
    )
    spec = without_idle_flags(spec)
    if any(ELSEWHERE in package for package in saved.packages or ()):
        return replace(spec, packages=ours.packages)
    return spec


def require_the_saved_code(edited_files: Sequence[str], saved: Baseline) -> None:
    """For running a saved baseline again. It holds no code, so an edit since has lost that."""
    if edited_files and not saved.spec.commit:
        commit = Option("against", setting="commit", placeholder="REF")
        script = Option("against", setting="script", placeholder="FILE")
        raise Unsupported(
            f"the baseline was saved before {listed(edited_files)} changed, and cannot be run again",
            f"Name the code that it was made from, with {commit} or {script}",
        )


def unlike_arguments(run: Recording, saved: Baseline) -> tuple[str, ...]:
    """Those that are spelled otherwise than the baseline's, and did not lead the run to the same files."""
    unlike = []
    for word, _ in _respelled(run.spec.args or (), saved):
        path = Path(os.path.abspath(Path(run.spec.directory or ".", _value_of(word))))
        opened = {
            digest
            for name, digest in run.inputs.items()
            if Path(os.path.abspath(Path(run.spec.directory or ".", name))).is_relative_to(path)
        }
        if not opened or not opened <= set(saved.inputs.values()):
            unlike.append(word)
    return tuple(unlike)


def files_new_to(saved: Baseline, run: Recording) -> tuple[str, ...]:
    """Such as a new file under a glob. A run that is cut short reads a varying number of files."""
    if not saved.is_traced or run.trace.is_cut or saved.trace.is_cut:
        return ()
    moved = {digest for name, digest in saved.inputs.items() if name not in run.inputs}
    in_its_folder = (name for name in run.inputs if not (os.path.isabs(name) or is_code(name)))
    return tuple(name for name in in_its_folder if name not in saved.inputs and run.inputs[name] not in moved)


def files_gone(saved: Baseline, spec: Spec) -> tuple[str, ...]:
    """The data that a script's baseline read, and that is not where the run would find them."""
    known = (name for name in saved.inputs if not (is_code(name) or name.startswith(ELSEWHERE)))
    # A name from outside the run's folder was saved as from the current or the home folder.
    places = {name: "." if name.startswith(("./", "~/")) else spec.directory or "." for name in known}
    gone = (name for name, folder in places.items() if not Path(folder, os.path.expanduser(name)).exists())
    return tuple(gone) if spec.is_script else ()


def saved_word(word: str) -> str:
    """An argument, a package or a variable's value, without its whole paths and the secrets inside it."""
    word = with_stand_ins(word, (secret._replace(stand_in=REMOVED) for secret in secrets_in_text(word)))
    word = re.sub(r"(?<=file://)/\S*/(?=[^/])", ELSEWHERE, word)
    return "=".join(map(portable_path, word.split("=")))


def _may_be_the_same(args: Sequence[str], saved: Baseline) -> bool:
    """An argument may be spelled otherwise only if it is a path, which means that the baseline's run opened it."""
    if len(args) != len(saved.spec.args or ()):
        return False
    for ours, theirs in _respelled(args, saved):
        has_one_flag = ours.removesuffix(_value_of(ours)) == theirs.removesuffix(_value_of(theirs))
        if not (has_one_flag and _was_opened(_value_of(theirs), saved)):
            return False
    return True


def _respelled(args: Sequence[str], saved: Baseline) -> list[tuple[str, str]]:
    """Each argument that is not the baseline's, even as that would be saved, beside the baseline's."""
    # A secret may have been renewed. But `-p` is only presumed to be one, which is too little to excuse a change.
    ours, theirs = (without_secret_arguments(each, {"-p": "p"}) for each in (args, saved.spec.args or ()))
    return [(one, other) for one, other in zip(ours, theirs, strict=False) if not _is_saved_as(one, other)]


def _is_saved_as(word: str, saved: str) -> bool:
    if saved.endswith(REMOVED) and word.startswith(saved.removesuffix(REMOVED)):
        return True
    return saved in (word, saved_word(word)) or os.path.normpath(saved) == os.path.normpath(word)


def _was_opened(path: str, saved: Baseline) -> bool:
    """Whether it ends in the name of a file that the baseline read, or of a folder with such a file."""
    if not path:
        return False
    ending = PurePath(path).name if os.path.isabs(path) else os.path.normpath(path).lstrip("./~…")
    return any(f"/{ending}/" in f"/{name}/" for name in saved.inputs)


def _value_of(word: str) -> str:
    return word.rpartition("=")[2]
