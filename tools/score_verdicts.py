"""Train every scored run, store the recordings, and rewrite docs/accuracy.md: python -m tools.score_verdicts

Runs come from the cache where they can, so an interrupted scoring resumes. It exits 1 on a wrong verdict.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from repro_kit.core.errors import Unsupported
from repro_kit.core.events import Listener
from repro_kit.experiment.baselines import BaselineRuns
from repro_kit.experiment.comparison import prepare_experiment
from repro_kit.experiment.evidence import Evidence
from tools.doc_tables import hardware, table, write_section
from tools.recordings import Scored, name_of, write_recordings
from tools.trials import Trial, bug_trials, case_trials, healthy_trials, reproducer_trials


def _outside(relative: float, absolute: float) -> Callable[[Scored], bool]:
    def alarms(scored: Scored) -> bool:
        conclusion = scored.judged_again()
        sides = scored.evidence.pairs[conclusion.free or conclusion.request].verdict.aligned
        ours, theirs = (
            side.curves["loss"].y if "loss" in side.curves else () for side in (sides.run, sides.baseline)
        )
        return len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=relative, atol=absolute)

    return alarms


RULES: dict[str, Callable[[Scored], bool]] = {
    "repro-kit's verdict": lambda scored: scored.verdict in ("diverges", "crashes"),
    "exact equality": _outside(0, 0),
    "`allclose` at 1e-5": _outside(1e-5, 1e-8),
    "5% of the loss": _outside(0.05, 0),
}


def is_wrong(scored: Scored) -> bool:
    if scored.truth == "bug":
        return scored.verdict not in ("diverges", "crashes")
    if scored.truth == "cannot run":
        return scored.verdict != "cannot-tell"
    return scored.verdict not in ("matches", "drifts")


def tables(scored: Sequence[Scored]) -> str:
    header, columns = ["rule"], []
    for is_tuning in (False, True):
        for truth, mistakes in (("healthy", "false alarms"), ("bug", "bugs missed")):
            runs = [each for each in scored if (each.truth, each.set_the_thresholds) == (truth, is_tuning)]
            header.append(f"{mistakes}, {'tuning' if is_tuning else 'other'} runs (of {len(runs)})")
            columns.append(
                [sum(alarms(run) == (truth == "healthy") for run in runs) for alarms in RULES.values()]
            )
    rows = [list(row) for row in zip(RULES, *columns, strict=True)]

    verdicts = ("matches", "drifts", "diverges", "crashes", "cannot-tell")
    counts = Counter((each.truth, each.source, each.verdict) for each in scored)
    spread = [
        [f"{truth}: {source}", *(counts[truth, source, verdict] for verdict in verdicts)]
        for truth, source in sorted({key[:2] for key in counts})
    ]
    return "\n\n".join([table(header, rows), table(["runs", *verdicts], spread)])


def score(trial: Trial) -> Scored:
    facts = name_of(trial.spec, trial.against), trial.truth, trial.source, trial.set_the_thresholds
    runs = BaselineRuns(Listener(), cached=True)
    try:
        experiment = prepare_experiment(trial.spec, trial.against, None, runs, cached_run=True)
        verdict = experiment.conclude().verdict
    except Unsupported:
        return Scored(*facts, "cannot-tell", None, Evidence())
    return Scored(*facts, verdict.name, verdict.first_step, experiment.evidence)


def main() -> None:
    scored = []
    with tempfile.TemporaryDirectory() as scratch:
        for trial in chain(case_trials(), reproducer_trials(Path(scratch)), bug_trials(), healthy_trials()):
            scored.append(each := score(trial))
            print(
                f"{each.truth:11}{each.verdict:12}{each.name}{' WRONG' if is_wrong(each) else ''}", flush=True
            )
    write_recordings(scored)
    write_section("accuracy.md", "scores", f"{tables(scored)}\n\n{hardware()}")
    if wrong := sum(map(is_wrong, scored)):
        sys.exit(f"{wrong} verdicts are wrong.")


if __name__ == "__main__":
    main()
