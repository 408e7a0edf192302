"""Training a report's experiment again."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repro_kit.core.advice import UNPACKING, Option
from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec, change_words, read_changes
from repro_kit.core.text import Shown, listed
from repro_kit.experiment.comparison import run_experiment
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import local_inputs
from repro_kit.inputs.hub import is_hub_name
from repro_kit.io import paths
from repro_kit.io.folders import scratch_folder
from repro_kit.io.storage import json_hash
from repro_kit.programs.script.files import hashes_of
from repro_kit.redact.names import REMOVED
from repro_kit.report import comparison
from repro_kit.report.consent import GivenPaths, as_words
from repro_kit.report.contents import BASELINE_FILE, Contents, Withheld, place_in_replay, script_name
from repro_kit.report.export import kit_version
from repro_kit.report.formats import report_to_dict
from repro_kit.report.markdown import visible
from repro_kit.report.reading import read_report
from repro_kit.report.supply import DataNeeded, find_supplied, redirected
from repro_kit.report.trust import local_paths, risks, untrusted_message
from repro_kit.report.unpacking import disarmed, pinned_spec, placed, placed_spec, unpack
from repro_kit.runs.plan import without_idle_flags
from repro_kit.stacks.catalog import REPOSITORIES, title
from repro_kit.stacks.machine import describe_machine

if TYPE_CHECKING:
    from repro_kit.charts.render import ChartSpec


@dataclass(frozen=True, repr=False)
class Replay(Shown):
    """A report's experiment as it went here, beside how it went for the reporter."""

    result: Result
    reported: Result
    reproduces: bool | None  # None where either run could not be judged
    summary: str
    differences: Mapping[str, tuple[str, str]]  # by name: the reporter's, and this machine's
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reporter's files that did not travel
    redacted: tuple[str, ...] = ()  # the parts of the run that the report has something taken out of

    @property
    def warning(self) -> str:
        """A run that lost a part of its code or settings is not quite the reporter's."""
        if self.reproduces or not self.redacted:
            return ""
        return (
            f"That may be because the report has {REMOVED} in place of private text in {listed(self.redacted)}. "
            "Ask the reporter what belongs there."
        )

    def chart(self) -> ChartSpec | None:
        """The reporter's curve and the replay's, over the baseline."""
        from repro_kit.report.pictures import replay_chart

        return replay_chart(self.reported, self.result)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        theirs = self.reported.to_dict()
        kept = ("verdict", "first_step", "reason", "curves", "baseline", "steps", "free_runs")
        return self.result.to_dict() | {
            "reproduces": self.reproduces,
            "summary": self.summary,
            "reported": {name: theirs[name] for name in kept if name in theirs},
            "differences": {name: {"reported": a, "here": b} for name, (a, b) in self.differences.items()},
            "left_out": dict(self.left_out),
        }

    def __str__(self) -> str:
        lines = [self.result.scope, ""]
        if self.differences:
            lines.append("What differs (the reporter's -> here):")
        else:
            lines.append("No difference was found between the two machines or their releases.")
        lines += [f"  {name}: {theirs} -> {ours}" for name, (theirs, ours) in self.differences.items()]
        lines += [f"The report left out {name}: {why}." for name, why in self.left_out.items()]
        if self.left_out and self.result.spec.is_script and not self.reproduces:
            lines.append(
                f"If the script needs those, use `{UNPACKING}`, add them, and run the command it prints."
            )
        lines += [
            "",
            f"Reported: {self.reported.verdict}: {self.reported.finding}",
            f"Here:     {self.result.verdict}: {self.result.finding}",
            "",
            f"{self.summary} {self.warning}".strip(),
        ]
        return "\n".join(visible(line).replace("\n", " ") for line in lines)


def replay(
    path: str | Path,
    *,
    trust: bool = False,
    listener: Listener | None = None,
    against: Mapping[str, Any] | Iterable[str] | str | None = None,
    data: GivenPaths = None,
    **settings: Any,
) -> Replay:
    """Train a report's experiment again, without executing any of its cells.

    `trust` allows its script, packages, variables and paths. `data` has the files that the report left out, or
    folders that hold them. `settings` and `against` replace the report's, to supply what could not travel
    (`weights="my/bert"`) or to try a fix (`mxnet="my/tree"`).
    """
    listener, contents = listener or Listener(), read_report(path)
    reported, own, own_against = contents.result, read_changes(settings), read_changes(against)
    given = as_words(data)
    if (
        "dataset" in local_inputs(own)
        and posixpath.normpath(reported.spec.dataset or "") in contents.withheld
    ):
        given.append(own.pop("dataset"))
    spec = _reporters_spec(contents, own)
    their_against = {} if own_against else reported.against
    _require_usable(path, contents, spec, their_against, trust=trust)
    has_saved_baseline = reported.baseline_file and not own_against
    if has_saved_baseline and reported.good_side is None:
        raise KitError(
            f"{path} lacks its saved baseline, because nothing was run. "
            f"Give {Option('against', placeholder='SETTING=V')}."
        )
    supplied = find_supplied(_needed(contents, spec, their_against), given)

    # Kept after the replay, so that the result can go on to a bisect.
    folder = paths.home() / "replays" / json_hash(report_to_dict(contents))[:16]
    if "args" not in own:
        spec = replace(spec, args=redirected(spec.args or (), supplied, folder) or None)
    spec = placed_spec(spec, contents, folder).changed(own)
    with scratch_folder(folder, listener) as scratch:
        if os.path.lexists(folder):  # whatever an earlier replay's script left there goes
            folder.rename(scratch / "earlier")
        unpack(contents, folder, supplied)
        baseline = _saved_baseline(contents, spec, folder) if has_saved_baseline else None
        changes = own_against or placed(their_against, contents, folder)
        result = run_experiment(without_idle_flags(spec), listener, changes, baseline, cached_baseline=False)

    words = [*change_words(own), *(f"against {word}" for word in change_words(own_against))]
    machine = {**describe_machine(), "repro-kit": kit_version()}
    return Replay(
        result,
        replace(reported, baseline_file=None),
        comparison.reproduces(reported, result),
        visible(comparison.summary(reported, result, f"here with {', '.join(words)}" if words else "here")),
        comparison.differences(reported, result, contents.machine, machine),
        {name: why for name, why in contents.left_out.items() if name not in supplied},
        _redacted(contents, result),
    )


def _redacted(contents: Contents, replayed: Result) -> tuple[str, ...]:
    parts = [
        name for name, file in contents.files.items() if file.is_edited and REMOVED.encode() in file.content
    ]
    return (*parts, "its command") if REMOVED in replayed.command else tuple(parts)


def _reporters_spec(contents: Contents, own: Mapping[str, Any]) -> Spec:
    """Without the settings that whoever replays it gives."""
    spec = pinned_spec(contents.result, keeps_mxnet="mxnet" not in own).changed(dict.fromkeys(own))
    was_a_folder = spec.weights in contents.left_out and is_hub_name(str(spec.weights))
    return replace(spec, weights=f"./{spec.weights}") if was_a_folder else spec


def _needed(contents: Contents, spec: Spec, against: Mapping[str, Any]) -> dict[str, Withheld]:
    """A dataset that another takes the place of is not."""
    datasets = {posixpath.normpath(each or "") for each in (spec.dataset, against.get("dataset"))}
    return {name: each for name, each in contents.withheld.items() if spec.is_script or name in datasets}


def _saved_baseline(contents: Contents, spec: Spec, folder: Path) -> str:
    """It gets back the hashes of the files that were left out and have now been supplied."""
    assert contents.result.good_side
    good = disarmed(contents.result.good_side, spec)
    if spec.is_script:
        supplied = hashes_of(spec, (str(folder / place_in_replay(name)) for name in contents.withheld))
        good = replace(good, inputs={**good.inputs, **supplied})
    good.save(folder / BASELINE_FILE)
    return str(folder / BASELINE_FILE)


def _require_usable(
    source: object, contents: Contents, spec: Spec, against: Mapping[str, Any], *, trust: bool
) -> None:
    for script in (script_name(side, contents.files) for side in (spec, spec.changed(against))):
        if spec.is_script and script and script not in contents.files:
            reason = contents.left_out.get(script, "no reason is given")
            raise KitError(f"{source} does not include its script, {script}: {reason}. Ask for a new report.")
    lacking = [
        (path, _option_for(name, is_against=settings is against), name)
        for settings in (spec.settings(), against)
        for name, path in local_paths(settings, contents.names).items()
        if not (trust and os.path.exists(os.path.expanduser(path)))
    ]
    ways_out = [
        f"The report does not include the {title(name) if name in REPOSITORIES else name} at {path}"
        + (f" ({why})" if (why := contents.left_out.get(posixpath.normpath(path))) else "")
        + f". Give your own with {option}."
        for path, option, name in lacking
    ]
    if not trust and (found := risks(spec, against, contents.names)):
        if needed := _needed(contents, spec, against):
            ways_out.append(str(DataNeeded(needed)))
        raise KitError("\n".join([untrusted_message(source, found, spec, contents.files), *ways_out]))
    if ways_out:
        raise KitError("\n".join(ways_out))


def _option_for(name: str, *, is_against: bool) -> Option:
    placeholder = "RELEASE_OR_PATH" if name in REPOSITORIES else "PATH"
    if is_against:
        return Option("against", setting=name, placeholder=placeholder)
    return Option(name, placeholder=placeholder)
