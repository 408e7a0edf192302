"""The recordings of the scored runs, from which the tests judge them again with no MXNet.

`tools.score_verdicts` writes them: one line of JSON for each comparison, compressed.
"""

import json
import lzma
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from repro_kit.compare.noise import Rerun, baseline_from
from repro_kit.core.spec import Spec
from repro_kit.experiment.evidence import Conclusion, Evidence, Pair, TrainBoth
from repro_kit.experiment.policy import next_step
from repro_kit.record.baseline import Baseline
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording

FILE = Path(__file__).resolve().parent.parent / "tests" / "verdicts" / "recordings.jsonl.xz"
_FOLDERS = re.compile(r"(?<![\w.])(?:/[\w.+-]+)+/")


@dataclass(frozen=True)
class Scored:
    """One comparison, its right answer, and the verdict that it got when it was recorded."""

    name: str
    truth: str  # healthy, bug or cannot run
    source: str
    set_the_thresholds: bool
    verdict: str
    first_step: float | None
    evidence: Evidence  # empty where it was refused before there was anything to judge

    def judged_again(self) -> Conclusion:
        """By today's policy, which must ask for no run but those that were recorded."""
        step = next_step(self.evidence)
        if not isinstance(step, Conclusion):
            raise LookupError(f"{self.name} now needs {step}. Run tools.score_verdicts.")
        return step


def name_of(spec: Spec, against: dict[str, Any]) -> str:
    script = "/".join(Path(spec.workload).parts[-2:]) if not spec.module else spec.workload
    words = [f"--against {name}={value}" for name, value in against.items()]
    return " ".join([replace(spec, workload=script, directory=None, device=None).command(), *words])


def write_recordings(scored: Iterable[Scored]) -> None:
    lines = (json.dumps(_stored(each), separators=(",", ":"), allow_nan=False) for each in scored)
    FILE.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9))


def read_recordings() -> Iterator[Scored]:
    for line in lzma.decompress(FILE.read_bytes()).splitlines():
        stored = json.loads(line)
        evidence = Evidence(pairs=dict(map(_loaded_pair, stored.pop("pairs"))), streams=stored.pop("streams"))
        if bare := stored.pop("bare", None):
            evidence.bare = Recording.from_dict(bare)
        yield Scored(**stored, evidence=evidence)


def _stored(scored: Scored) -> dict[str, Any]:
    facts = {name: value for name, value in vars(scored).items() if name != "evidence"}
    pairs = [_stored_pair(request, pair) for request, pair in scored.evidence.pairs.items()]
    if scored.evidence.bare:
        facts["bare"] = _small(scored.evidence.bare)
    return facts | {"streams": scored.evidence.streams, "pairs": pairs}


def _stored_pair(request: TrainBoth, pair: Pair) -> dict[str, Any]:
    """A script's baseline is kept as its runs, so that its noise is measured again too."""
    stored: dict[str, Any] = {"request": asdict(request), "run": _small(pair.run)}
    if pair.baseline_run is None:
        return stored | {"baseline": pair.baseline.to_dict()}
    reruns = [[_small(rerun.run), rerun.is_coarse] for rerun in pair.reruns]
    return stored | {"baseline_run": _small(pair.baseline_run), "reruns": reruns}


def _loaded_pair(stored: dict[str, Any]) -> tuple[TrainBoth, Pair]:
    determinism = stored["request"].pop("determinism")
    request = TrainBoth(determinism and Determinism(**determinism), **stored["request"])
    run = Recording.from_dict(stored["run"])
    if "baseline" in stored:
        return request, Pair(run, Baseline.from_dict(stored["baseline"]))
    good = Recording.from_dict(stored["baseline_run"])
    reruns = tuple(Rerun(Recording.from_dict(rerun), is_coarse) for rerun, is_coarse in stored["reruns"])
    return request, Pair(run, baseline_from(good, reruns), good, reruns)


def _small(run: Recording) -> dict[str, Any]:
    """Only what a verdict goes by, and no path of the machine that ran it."""
    values = tuple(replace(value, text="") for value in run.trace.values)
    hooks = tuple(hook._replace(error="") for hook in run.trace.failed_hooks)
    return Recording(
        replace(run.spec, workload=os.path.basename(run.spec.workload), directory=None),
        run.status,
        {name: curve for name, curve in run.curves.items() if curve.role != "shown" or run.spec.is_script},
        run.ending.with_text(lambda text: _FOLDERS.sub("", text)),
        replace(run.trace, values=values, failed_hooks=hooks),
        run.determinism,
        stack={name: run.stack[name] for name in ("identity", "mxnet_version") if name in run.stack},
        readback={name: True for name in ("nudged", "lockstep") if run.readback.get(name)},
        inputs={_FOLDERS.sub("", name): digest for name, digest in run.inputs.items()},
        seconds=round(run.seconds),
    ).to_dict()
