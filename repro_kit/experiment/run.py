"""The one loop that trains for a verdict: it asks the policy what is needed, and gets that."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import psutil

from repro_kit.compare.curve_gaps import tolerances
from repro_kit.compare.edits.weights import new_names
from repro_kit.compare.noise import baseline_from, cancelling_zeros
from repro_kit.compare.weights import paired_names
from repro_kit.core.spec import change_words
from repro_kit.experiment.bare_runs import run_bare
from repro_kit.experiment.baselines import BaselineRuns, reference_baseline, runs_beside
from repro_kit.experiment.confirmation import good_side_seconds
from repro_kit.experiment.evidence import Conclusion, Evidence, Pair, ProbeStreams, RunBare, TrainBoth
from repro_kit.experiment.lockstep import train_in_lockstep
from repro_kit.experiment.policy import next_step
from repro_kit.experiment.result import Origin
from repro_kit.experiment.saved_maths import files_gone
from repro_kit.experiment.sides import Sides
from repro_kit.experiment.streams import streams_of
from repro_kit.record.baseline import Baseline, Streams
from repro_kit.record.recording import Recording, Variation
from repro_kit.runs.plan import Plan
from repro_kit.runs.train import train


@dataclass
class Experiment:
    sides: Sides
    saved: Baseline | None
    against: Mapping[str, Any]
    baseline_runs: BaselineRuns
    cached_run: bool
    # What it has found so far:
    pairs: dict[TrainBoth, Pair] = field(default_factory=dict)
    origins: dict[TrainBoth, Origin] = field(default_factory=dict)  # of each pair's baseline
    streams: tuple[Streams, Streams] | None = None
    bare: Recording | None = None

    @property
    def evidence(self) -> Evidence:
        gone = files_gone(self.saved, self.sides.run.spec) if self.saved else ()
        free_memory_mb = psutil.virtual_memory().available / 2**20
        return Evidence(self.saved, self.pairs, self.streams, gone, free_memory_mb, bare=self.bare)

    def conclude(self) -> Conclusion:
        while True:
            match step := next_step(self.evidence):
                case Conclusion():
                    return step
                case RunBare():
                    self.bare = self._run_bare(step.of)
                case ProbeStreams():
                    self.streams = self._probe_streams()
                case TrainBoth(in_lockstep=True):
                    self.pairs[step], self.origins[step] = self._train_in_lockstep(step)
                case TrainBoth(with_noise=True):
                    self.pairs[step], self.origins[step] = self._measure_noise(step)
                case TrainBoth():
                    self.pairs[step], self.origins[step] = self._train_both(step)

    def _train_both(self, request: TrainBoth) -> tuple[Pair, Origin]:
        plan = _as_requested(self.sides.run, request)
        origin = Origin("against", " ".join(change_words(self.against)))
        if self.saved:
            baseline = self.saved
            if request.determinism and self.saved.deterministic:
                baseline = self.saved.deterministic
            origin = Origin("saved", baseline.spec.stack_name)
        elif plan.spec.is_script:
            return self._side_by_side(request), origin
        elif self.against:
            baseline = self.baseline_runs.baseline(self._baseline_plan(request))
        else:
            baseline, origin = reference_baseline(plan, self._baseline_plan(request), self.baseline_runs)
        self._show(baseline)
        return Pair(self._train(request, known_pause=baseline.longest_pause), baseline), origin

    def _side_by_side(self, request: TrainBoth) -> Pair:
        """With no noise measured yet, and so with the least tolerance."""
        plan, baseline_plan, runs = self.sides.run, self._baseline_plan(request), self.baseline_runs
        runs.require_support(baseline_plan)
        for each in (baseline_plan, plan):  # one download at a time
            each.stack(runs.listener)

        def train_the_baseline() -> Recording:
            good = runs.train(baseline_plan, Variation(determinism=request.determinism))
            if good.can_be_a_baseline:
                self._show(baseline_from(good))
            return good

        with runs_beside(1, runs.listener) as pool:
            running = pool.submit(train_the_baseline)
            if min(plan.runs_at_once, baseline_plan.runs_at_once) < 2:
                running.result()
            run = self._train(request, beside=running)
            good = running.result()
        if not good.can_be_a_baseline or (good.ends_by_itself and run.status == "finished"):
            raise runs.failure_of(baseline_plan, good, run)
        return Pair(run, baseline_from(good), good)

    def _measure_noise(self, request: TrainBoth) -> tuple[Pair, Origin]:
        first = replace(request, with_noise=False)
        run, good = self.pairs[first].run, self.pairs[first].baseline_run
        assert good
        reruns = self.baseline_runs.nudged(
            self._baseline_plan(request), Variation(determinism=good.determinism), good
        )
        baseline = baseline_from(good, reruns)
        self._show(baseline)
        return Pair(run, baseline, good, reruns), self.origins[first]

    def _train_in_lockstep(self, request: TrainBoth) -> tuple[Pair, Origin]:
        first = replace(request, in_lockstep=False)
        free = self.pairs[first]
        plan, baseline_plan = _as_requested(self.sides.run, request), self._baseline_plan(request)
        variation = Variation(
            determinism=free.run.determinism, nudged_zeros=cancelling_zeros(free.baseline.trace)
        )
        names = paired_names(free.run.trace, free.baseline.trace)
        if free.verdict.aligned.edited_files:
            names = {ours: theirs for theirs, ours in new_names(free.run.trace, free.baseline.trace).items()}
        return train_in_lockstep(
            plan, baseline_plan, variation, names, self.baseline_runs.listener
        ), self.origins[first]

    def _probe_streams(self) -> tuple[Streams, Streams]:
        listener, baseline_plan = self.baseline_runs.listener, self.sides.good
        with runs_beside(self.sides.run.runs_at_once, listener) as pool:
            ours = pool.submit(streams_of, self.sides.run, listener)
            if baseline_plan:
                theirs = pool.submit(streams_of, baseline_plan, listener)
                return ours.result(), theirs.result()
            return ours.result(), (self.saved and self.saved.streams) or ours.result()

    def _train(
        self, request: TrainBoth, known_pause: float | None = None, beside: Future[Recording] | None = None
    ) -> Recording:
        plan = _as_requested(self.sides.run, request)
        return train(
            plan,
            self.baseline_runs.listener,
            # A built-in workload's only chance is its dropout, which its spec turns off.
            Variation(determinism=request.determinism if plan.spec.is_script else None),
            cached=self.cached_run,
            is_judged=True,
            known_pause=known_pause,
            good_side=beside,
            kept=self.baseline_runs.kept,
        )

    def _run_bare(self, request: TrainBoth) -> Recording:
        pair, runs = self.pairs[request], self.baseline_runs
        seconds = pair.run.seconds
        if pair.run.ending.how == "hung":
            seconds = max(seconds, good_side_seconds(pair.baseline, pair.baseline_run))
        return run_bare(self.sides.run, seconds, runs.listener, runs.kept, pair.baseline.longest_pause)

    def _baseline_plan(self, request: TrainBoth) -> Plan:
        assert self.sides.good
        return _as_requested(self.sides.good, request)

    def _show(self, baseline: Baseline) -> None:
        self.baseline_runs.listener.baseline(baseline.curves, tolerances(baseline))


def _as_requested(plan: Plan, request: TrainBoth) -> Plan:
    if request.steps:
        plan = plan.changed({"steps": request.steps})
    if request.determinism:
        plan = replace(plan, spec=plan.program.without_chance(plan.spec))
    return plan
