"""Keeping the kit's own errors from the program that it watches."""

import contextlib
from typing import Iterator, Set

from .channel import Channel
from .protocol import HookFailed


class Guard:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._failed: Set[str] = set()

    @contextlib.contextmanager
    def __call__(self, what: str, is_a_change: bool = False) -> Iterator[None]:
        """Around the kit's own part of a hook. An error there drops the rest of that part, and the host is told."""
        try:
            yield
        except Exception as error:
            if what not in self._failed:
                self._failed.add(what)
                summary = "{}: {}".format(type(error).__name__, str(error).partition("\n")[0])
                self._channel.send(HookFailed(what, summary[:200], is_a_change))

    def wait_for_mxnet(self) -> None:
        """A backward pass may rearrange a weight in place, so nothing is read until all that is queued has run."""
        import mxnet as mx

        mx.nd.waitall()
