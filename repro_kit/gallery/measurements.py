"""Real timings and memory readings of the gallery's cases, as `tools.benchmark_cost --store` took them."""

import json
from dataclasses import dataclass
from pathlib import Path

from repro_kit.compare.cost.rounds import Laps, Rounds
from repro_kit.core.releases import short_name
from repro_kit.io import paths
from repro_kit.record.cost import Lap

FORMAT = 1


@dataclass(frozen=True)
class Measurement:
    case: str
    release: str
    against: str
    busy: int  # processes that were started to compete with it
    has_the_fault: bool
    rounds: Rounds

    def __str__(self) -> str:
        other = "itself" if self.release == self.against else short_name(self.against)
        return f"MXNet {short_name(self.release)} against {other}, on a {'busy' if self.busy else 'quiet'} machine"


def measurements_file() -> Path:
    return paths.data_dir() / "measurements.json"


def measurements(case: str) -> list[Measurement]:
    found = []
    for pair in json.loads(measurements_file().read_bytes())["pairs"]:
        sides = ([_laps(each) for each in pair.pop(side)] for side in ("run", "baseline"))
        found.append(Measurement(rounds=Rounds(*sides), **pair))
    return [each for each in found if each.case == case]


def _laps(rows: list[tuple[int, float, float, float]]) -> Laps:
    return [Lap(*row, card_mb=0.0, is_the_end=False) for row in rows]
