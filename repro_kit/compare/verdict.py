"""Where a verdict is decided: each aspect lists its differences, and the one that ranks highest gives the word."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from repro_kit.compare import differences as diff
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
    diff.Refused: "cannot-tell",
    diff.CouldNotRun: "cannot-tell",
    diff.OtherInputs: "cannot-tell",
    diff.MissingInputs: "cannot-tell",
    # It did not reach its end.
    diff.FailsOnlyUnderHooks: "cannot-tell",
    diff.Crash: "crashes",
    diff.Unfinished: "cannot-tell",
    diff.ChildCrash: "crashes",
    diff.RunsOnlyAdapted: "crashes",
    # No chance can explain this.
    diff.OtherModel: "diverges",
    # There is a gap, but something else may explain it.
    diff.SidesMayBeUnlike: "cannot-tell",
    diff.NewInputs: "cannot-tell",
    diff.NoDeterministicBaseline: "cannot-tell",
    diff.OtherHiddenDraws: "cannot-tell",
    diff.AgreesInLockstep: "cannot-tell",
    diff.Format1OtherDataOrder: "cannot-tell",
    diff.Format1WithinSeedSpread: "cannot-tell",
    # It computed something else.
    diff.OtherDistribution: "diverges",
    diff.OtherShuffling: "diverges",
    diff.OtherDropout: "diverges",
    diff.OtherDropoutRule: "diverges",
    diff.DropoutIgnored: "diverges",
    diff.CutBeforeAnUpdate: "cannot-tell",
    diff.CurveDiverges: "diverges",
    diff.BlowsUpLater: "diverges",
    diff.OtherFirstWeights: "diverges",
    diff.TensorDiverges: "diverges",
    diff.OtherNumberOfUpdates: "diverges",
    diff.ValueDiverges: "diverges",
    diff.ReportsOtherNumbers: "diverges",
    diff.SeriesDiverges: "diverges",
    diff.Leaks: "diverges",
    diff.CostsMore: "diverges",
    # Nothing diverged, but too little was seen to say that it agrees.
    diff.LacksFeatureLater: "cannot-tell",
    diff.NothingSeen: "cannot-tell",
    diff.NoSharedLoss: "cannot-tell",
    diff.StepsMissing: "cannot-tell",
    diff.BlowsUp: "cannot-tell",
    diff.BothDifferentiateNaN: "cannot-tell",
    diff.NoLockstep: "cannot-tell",
    diff.TooNoisy: "cannot-tell",
    diff.TooLittleWork: "cannot-tell",
    diff.CostUnclear: "cannot-tell",
    # Drift and noise can lead a script down another path, so that path counts only without them.
    diff.CurveDrifts: "drifts",
    diff.NoisyValue: "cannot-tell",
    diff.CaughtError: "diverges",
    diff.NaNOnAnotherPath: "diverges",
    diff.OneSidedValue: "drifts",
    # Small differences.
    diff.TensorDrifts: "drifts",
    diff.PrintedLossDiffers: "drifts",
    diff.ValueDrifts: "drifts",
    diff.EditedValue: "drifts",
    diff.CostsALittleMore: "drifts",
    # Remarks on a run that matches. They come last, or they would mask a difference.
    diff.MovedFactor: "matches",
    diff.OtherWords: "matches",
    diff.PrintedMetricsDiffer: "matches",
    diff.PrintedLineDiffers: "matches",
    diff.CostsNoMore: "matches",
    diff.HooksFailed: "matches",  # any other verdict gets its sentence too
}
_RANKS = {kind: rank for rank, kind in enumerate(RANKING)}
_IN_A_CURVE = diff.CurveDiverges | diff.BlowsUpLater
_IN_TRAINING = _IN_A_CURVE | diff.OtherFirstWeights | diff.TensorDiverges


@dataclass(frozen=True)
class Verdict:
    name: VerdictName
    differences: tuple[Difference, ...]  # ranked, so the first is the one that decided
    aligned: Alignment

    @property
    def decisive(self) -> Difference | None:
        return self.differences[0] if self.differences else None

    @property
    def printed_loss(self) -> diff.CurveDiverges | diff.CurveDrifts | diff.BlowsUpLater | None:
        """The script's printed loss, where that shows what decided. Its user knows that name and those steps."""
        printed, aligned = curve_difference(self.aligned.printed), self.aligned
        if isinstance(printed, diff.CurveDrifts) and isinstance(self.decisive, diff.CurveDrifts):
            return printed
        if isinstance(printed, _IN_A_CURVE) and isinstance(self.decisive, _IN_TRAINING):
            return printed if aligned.prints_its_loss else None
        return None

    @property
    def first_step(self) -> float | None:
        difference = self.without_cause.printed_loss or self.without_cause.decisive
        return difference.step if difference else None

    @property
    def without_cause(self) -> "Verdict":
        """The gap itself, where a cause was found behind it."""
        return decide(self.differences[1:], self.aligned) if isinstance(self.decisive, diff.Cause) else self

    def also(self, difference: Difference) -> "Verdict":
        """Decided again, with one more difference."""
        return decide((*self.differences, difference), self.aligned)


def judge(run: Recording, baseline: Baseline) -> Verdict:
    aligned = align(run, baseline)
    return decide((difference for aspect in ASPECTS for difference in aspect(aligned)), aligned)


def decide(differences: Iterable[Difference], aligned: Alignment) -> Verdict:
    ranked = tuple(sorted(differences, key=lambda difference: _RANKS[type(difference)]))
    return Verdict(RANKING[type(ranked[0])] if ranked else "matches", ranked, aligned)
