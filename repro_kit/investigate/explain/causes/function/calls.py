"""Running a side once more, to learn which of a package's functions it calls."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from repro_kit.core.events import Listener
from repro_kit.investigate.answer import release_names
from repro_kit.investigate.explain.causes.function.source import Definition, Package
from repro_kit.investigate.explain.own_lines import own_line
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording, Variation
from repro_kit.runs.plan import Plan
from repro_kit.runs.train import train
from repro_kit.worker.protocol import FirstCall

_FRAME = re.compile(r'(?m)^ +File "(.*)", line (\d+)')


@dataclass(frozen=True)
class Calls:
    """What one run used of one package."""

    package: Package
    release: str  # as a sentence names it
    version: str  # as the package gives it
    lines: Mapping[Definition, str]  # each function that ran, with the user's line that first led to it
    traceback: Sequence[Definition] = ()  # the deepest first, where the run failed
    failing_line: str = ""  # the user's


def record_calls(
    plan: Plan, package: str, determinism: Determinism | None, scratch: Path, listener: Listener
) -> tuple[Recording, Calls | None]:
    """None where the run called nothing of the package."""
    journal = Path(tempfile.mkdtemp(dir=scratch)) / "calls.jsonl"
    journal.touch()
    run = train(plan, listener, Variation(determinism=determinism, calls=str(journal)))
    whole_lines = journal.read_bytes().split(b"\n")[:-1]
    every_call = (msgspec.json.decode(line, type=FirstCall) for line in whole_lines)
    calls = [each for each in every_call if Path(each.folder).name == package]
    if not calls:
        return run, None
    source, lines = Package(Path(calls[0].folder)), dict[Definition, str]()
    for call in calls:
        if function := source.definition_at(call.file, call.line):
            lines[function] = lines.get(function) or call.users_line
    in_traceback = (source.definition_at(file, line) for file, line in frames_of(run))
    release = release_names(package, [getattr(plan.spec, package)])
    traceback = list(filter(None, in_traceback))
    return run, Calls(
        source, release, calls[-1].version, lines, traceback, own_line(plan.spec, run.ending.place)
    )


def frames_of(run: Recording) -> list[tuple[str, int]]:
    """The files and lines that it failed in, the deepest first. An error in a callback of MXNet's is only printed."""
    traceback = run.details or run.output
    if "most recent call first" in traceback:  # faulthandler's, with a paragraph for each thread
        traceback = traceback[traceback.find("Current thread") + 1 :].partition("\n\n")[0]
    frames = [(file, int(line)) for file, line in _FRAME.findall(traceback)]
    return frames if "most recent call first" in traceback else frames[::-1]
