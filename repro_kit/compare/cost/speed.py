"""Whether the run is slower than its baseline."""

from collections.abc import Iterator, Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.cost.interval import difference_of, ratio_and_interval
from repro_kit.compare.cost.rounds import Laps, Rounds
from repro_kit.core.curves import Curve, Curves
from repro_kit.record.cost import ROUND_TIME, STEP_TIME, Cost

_A_TICK = 1e-6  # seconds, so that no time is 0


def differences(measured: Rounds) -> Iterator[diff.Difference]:
    rounds = measured.shared()
    ours, theirs = (sum(rounds.least_durations(side)) + _A_TICK for side in (rounds.run, rounds.baseline))
    runs, repeats = (
        [sum(rounds.durations(laps)) + _A_TICK for laps in side] for side in (rounds.run, rounds.baseline)
    )
    if tolerance.COSTLIER * ours < theirs:  # one lucky round of the run would pass for a gain
        repeats = max(repeats, runs, key=lambda totals: max(totals) / min(totals))
    cost = Cost(
        "time", ours, theirs, *ratio_and_interval(ours, theirs, repeats), len(repeats), rounds.warm_steps
    )
    yield (
        diff.TooLittleWork(cost) if max(ours, theirs) < tolerance.LEAST_TIMED_SECONDS else difference_of(cost)
    )


def curves(measured: Rounds) -> tuple[Curves, Curves]:
    """The run's and the baseline's."""
    rounds = measured.shared()
    return _curves(rounds, rounds.run), _curves(rounds, rounds.baseline)


def _curves(rounds: Rounds, side: Sequence[Laps]) -> Curves:
    if not rounds.warm_up:
        totals = tuple(1000 * sum(rounds.durations(laps)) for laps in side)
        return {ROUND_TIME: Curve(tuple(range(1, len(side) + 1)), totals, split="round")}
    steps = [lap.step for lap in side[0][rounds.warm_up - 1 :] if not lap.is_the_end]
    # A late lap covers several steps.
    spans = zip(rounds.least_durations(side), steps, steps[1:], strict=False)
    return {STEP_TIME: Curve(tuple(steps[1:]), tuple(1000 * each / (now - was) for each, was, now in spans))}
