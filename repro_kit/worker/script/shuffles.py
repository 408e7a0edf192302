"""The orders that MXNet puts a script's data in."""

import random
import sys
import zlib
from typing import Any, List

import numpy as np

from ..channel import Channel

_SHUFFLES_REPORTED = 3


def report_shuffles(channel: Channel) -> None:
    """Data iterators shuffle with Python's or NumPy's stream, at moments that differ between releases."""
    orders: List[int] = []

    def reporting(shuffle: Any) -> Any:
        def reported(items: Any, *args: Any, **kwargs: Any) -> None:
            shuffle(items, *args, **kwargs)
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if caller.startswith(("mxnet.", "gluonnlp.")) and len(orders) < _SHUFFLES_REPORTED:
                # Indices tell the order. Other items would print their addresses.
                start = [int(item) for item in items[:32] if isinstance(item, (int, np.integer))]
                orders.append(zlib.crc32(repr((len(items), start)).encode()))
                channel.send("readback", shuffles=orders)

        return reported

    random.shuffle, np.random.shuffle = reporting(random.shuffle), reporting(np.random.shuffle)
