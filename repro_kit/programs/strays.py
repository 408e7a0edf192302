"""What a follower reports in lockstep, held to a size that hardly grows with the steps."""

from repro_kit.record.trace import Strayed, share_of, stretch_of


class Strays:
    """Keeps each tensor's widest gap in each stretch of steps."""

    def __init__(self) -> None:
        self._widest: dict[tuple[int, str, str], Strayed] = {}

    def add(self, stray: Strayed) -> None:
        key = stretch_of(stray.step), stray.phase, stray.name
        if key not in self._widest or share_of(stray) > share_of(self._widest[key]):
            self._widest[key] = stray

    def in_order(self) -> tuple[Strayed, ...]:
        return tuple(sorted(self._widest.values(), key=lambda stray: stray.step))
