"""The short cut by which a repeated line adds to the tracks that its kind added to before."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from repro_kit.logs.axis import is_rising
from repro_kit.logs.model import Position
from repro_kit.logs.numbers import read_number, read_numbers
from repro_kit.logs.repeats import LineKind
from repro_kit.logs.tracks import Track


@dataclass(frozen=True, slots=True)
class Route:
    """Each method gives the position reached, or None, with nothing added, unless the tracks plainly go on.

    `here` is where training was, for a line that does not say. At `avoided` the metrics were just emptied, so a
    line there has to be read in full.
    """

    kind: LineKind
    targets: tuple[tuple[Track, int], ...]
    """Each track, with the group of a match that feeds it."""
    moves_on: bool
    """The line says where training is."""

    def take_one(self, match: re.Match[str], here: Position, avoided: Position | None) -> Position | None:
        epoch_group, step_group = self.kind.epoch, self.kind.step
        position = here
        if step_group:
            epoch = int(match[epoch_group]) if epoch_group else here[0]
            position = (epoch, int(match[step_group]))
            if position == avoided:
                return None
        elif epoch_group:
            position = (int(match[epoch_group]), None)
        for track, _ in self.targets:
            if not track.leads_to(position):
                return None
        for track, group in self.targets:
            number, last_digit = read_number(match[group])
            if position != track.recent[-1]:
                track.recent.append(position)
            track.positions.append(position)
            track.y.append(number)
            track.last_digit.append(last_digit)
        return position

    def take_all(
        self, matches: Sequence[re.Match[str]], here: Position, avoided: Position | None
    ) -> Position | None:
        """A column at a time, which is quicker."""
        epoch_group, step_group = self.kind.epoch, self.kind.step
        if not (epoch_group or step_group):
            return None
        epochs = [int(match[epoch_group]) for match in matches] if epoch_group else repeat(here[0])
        steps = [int(match[step_group]) for match in matches] if step_group else repeat(None)
        positions: list[Position] = list(zip(epochs, steps, strict=False))
        ends = positions[0], positions[-1]
        goes_on = all(track.leads_to(end) for track, _ in self.targets for end in ends)
        if not goes_on or not is_rising(positions):
            return None
        if avoided and avoided in positions:
            return None
        for track, group in self.targets:
            numbers, last_digits = read_numbers([match[group] for match in matches])
            track.recent.extend(positions[1:] if positions[0] == track.recent[-1] else positions)
            track.positions += positions
            track.y += numbers
            track.last_digit += last_digits
        return positions[-1]
