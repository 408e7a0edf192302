"""The worker's messages, from its channel to the host."""

import math
import os
from typing import get_args

import pytest

from repro_kit.record.messages import decode_message
from repro_kit.worker import protocol
from repro_kit.worker.channel import Channel


@pytest.mark.parametrize(
    "message",
    [
        protocol.Alive(),
        protocol.Update(1, math.inf, None, 2.0, [protocol.Sketch("backward", "w", 3, 1.0, (0.5,) * 32)]),
        protocol.LinePrinted("line 2", 1, 0, "two\nlines, é and \udcff"),
        protocol.SeedSet(None),
    ],
)
def test_a_message_arrives_as_it_was_sent(message):
    reading, writing = os.pipe()
    Channel(writing).send(message)
    with open(reading, "rb") as pipe:
        (line,) = pipe
    assert (type(decode_message(line)), decode_message(line)) == (type(message), message)


@pytest.mark.parametrize("line", [b"Fatal Python error: Aborted", b"3", b"[]", b'["Done"]', b'[["Done"], 1]'])
def test_any_other_line_is_no_message(line):
    assert decode_message(line) is None


def test_every_message_is_in_the_union():
    declared = {kind for kind in vars(protocol).values() if hasattr(kind, "_fields")}
    assert declared - {protocol.Sketch} == set(get_args(protocol.Message))
