"""Where a verdict is decided: each aspect lists its differences, and the one that ranks highest gives the word."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from repro_kit.compare import differences as found
from repro_kit.compare.align import Alignment, align
from repro_kit.compare.aspects import ASPECTS
from repro_kit.compare.aspects.curves import curve_difference
from repro_kit.compare.differences import Difference
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording

VerdictName = Literal["matches", "drifts", "diverges", "crashes", "cannot-tell"]

# The highest row that applies decides. With none, the run matches. `experiment/policy.py` adds the doubts.
RANKING: dict[type[Difference], VerdictName] = {
    # There is nothing to compare.
    found.Refused: "cannot-tell",
    found.CouldNotRun: "cannot-tell",
    found.OtherInputs: "cannot-tell",
    found.MissingInputs: "cannot-tell",
    # It did not reach its end.
    found.Crash: "crashes",
    found.Unfinished: "cannot-tell",
    found.ChildCrash: "crashes",
    # There is a gap, but something else may explain it.
    found.NewInputs: "cannot-tell",
    found.NoDeterministicBaseline: "cannot-tell",
    found.OtherHiddenDraws: "cannot-tell",
    found.Format1OtherDataOrder: "cannot-tell",
    found.Format1WithinSeedSpread: "cannot-tell",
    # It computed something else.
    found.OtherDistribution: "diverges",
    found.CutBeforeAnUpdate: "cannot-tell",
    found.CurveDiverges: "diverges",
    found.BlowsUpLater: "diverges",
    found.OtherFirstWeights: "diverges",
    found.TensorDiverges: "diverges",
    found.OtherNumberOfUpdates: "diverges",
    found.ValueDiverges: "diverges",
    found.SeriesDiverges: "diverges",
    # Nothing diverged, but too little was seen to say that it agrees.
    found.LacksFeatureLater: "cannot-tell",
    found.NoSharedLoss: "cannot-tell",
    found.StepsMissing: "cannot-tell",
    found.TooNoisy: "cannot-tell",
    found.BaselineBlowsUp: "cannot-tell",
    # Drift and noise can lead a script down another path, so that path counts only without them.
    found.CurveDrifts: "drifts",
    found.NoisyValue: "cannot-tell",
    found.CaughtError: "diverges",
    found.NewNaN: "diverges",
    found.OneSidedValue: "drifts",
    # Small differences.
    found.TensorDrifts: "drifts",
    found.PrintedLossDiffers: "drifts",
    found.ValueDrifts: "drifts",
    # Remarks on a run that matches. They come last, or they would mask a difference.
    found.OtherWords: "matches",
    found.PrintedMetricsDiffer: "matches",
    found.PrintedLineDiffers: "matches",
}
_RANKS = {kind: rank for rank, kind in enumerate(RANKING)}
_IN_A_CURVE = found.CurveDiverges | found.BlowsUpLater
_IN_TRAINING = _IN_A_CURVE | found.OtherFirstWeights | found.TensorDiverges


@dataclass(frozen=True)
class Verdict:
    name: VerdictName
    differences: tuple[Difference, ...]  # ranked, so the first is the one that decided
    sides: Alignment

    @property
    def decisive(self) -> Difference | None:
        return self.differences[0] if self.differences else None

    @property
    def label(self) -> found.CurveDiverges | found.CurveDrifts | found.BlowsUpLater | None:
        """The script's printed loss, where that shows what decided. Its user knows that name and those steps."""
        printed, sides = curve_difference(self.sides.printed), self.sides
        if isinstance(printed, found.CurveDrifts) and isinstance(self.decisive, found.CurveDrifts):
            return None if sides.turns_chaotic else printed
        if isinstance(printed, _IN_A_CURVE) and isinstance(self.decisive, _IN_TRAINING):
            return printed if sides.prints_its_loss else None
        return None

    @property
    def first_step(self) -> float | None:
        difference = self.label or self.decisive
        return difference.step if difference else None

    def also(self, difference: Difference) -> "Verdict":
        """Decided again, with one more difference."""
        return decide((*self.differences, difference), self.sides)


def judge(run: Recording, baseline: Baseline) -> Verdict:
    sides = align(run, baseline)
    return decide((difference for aspect in ASPECTS for difference in aspect(sides)), sides)


def decide(differences: Iterable[Difference], sides: Alignment) -> Verdict:
    ranked = tuple(sorted(differences, key=lambda difference: _RANKS[type(difference)]))
    return Verdict(RANKING[type(ranked[0])] if ranked else "matches", ranked, sides)
