"""What all the recording hooks share: the count of steps, and the way to the host."""

import binascii
import linecache
import os
import zlib
from collections import Counter
from typing import Any, Dict, Hashable, List, Set, Union

from ..channel import Channel
from ..guard import Guard
from ..protocol import Adaptation, LineSeen, Message, RandomSource, Shuffle
from .callers import Frame, place

# Written among the script's output after each step, so that the host knows which lines followed which step.
_STEP_MARK = b"\xff"
_ORDERS_KEPT = 200


def is_sampled(count: int, all_up_to: int) -> bool:
    """Every one at first, then ninety in each tenfold stretch, so that a long run stays fast and small."""
    return count <= all_up_to or count % 10 ** (len(str(count)) - 2) == 0


def _checksum_of_line(frame: Frame) -> int:
    """Without its spaces and its comment. Of 16 bits, which is too few to give its text away."""
    code = linecache.getline(frame.f_code.co_filename, frame.f_lineno).partition(" #")[0]
    return binascii.crc_hqx("".join(code.split()).encode(errors="replace"), 0)


class Recorder:
    def __init__(self, channel: Channel) -> None:
        self.channel, self.steps = channel, 0
        self.guard = Guard(channel)
        self._output = os.dup(1)
        self._counts: "Counter[Hashable]" = Counter()
        self._said: Set[Hashable] = set()
        self._ranks: Dict[str, int] = {}
        self.has_nudged = False

    def count(self, key: Hashable) -> int:
        self._counts[key] += 1
        return self._counts[key]

    def forget(self, kind: str) -> None:
        for key in [key for key in self._counts if isinstance(key, tuple) and key[0] == kind]:
            del self._counts[key]

    def rank(self, seed: str) -> int:
        """How many other seeds the script had set before it first set this one."""
        return self._ranks.setdefault(seed, len(self._ranks))

    def wants_value(self, kind: str, frame: Frame) -> int:
        """Which of its line's values this is, or 0 if it is passed over."""
        nth = self.count((kind, place(frame)))
        if nth == 1:
            self.say_once(LineSeen(place(frame), _checksum_of_line(frame)))
        return nth if is_sampled(nth, 100 if self.steps else 2000) else 0

    def send(self, message: Message) -> None:
        self.channel.send(message)

    def mention(self, kind: str, rate: float = 0.0) -> None:
        """A source of chance that the script uses."""
        self.say_once(RandomSource(kind, rate))

    def say_once(self, message: Union[RandomSource, Adaptation, LineSeen]) -> None:
        if message not in self._said:
            self._said.add(message)
            self.send(message)

    def keep_order(self, start: List[Any]) -> None:
        self.mention("orders")
        if self.count("orders") <= _ORDERS_KEPT:
            self.send(Shuffle(self.steps, zlib.crc32(repr(start).encode())))

    def mark_step(self) -> None:
        os.write(self._output, _STEP_MARK)
