"""Reading the worker's messages, which `worker/protocol.py` declares."""

import json
from dataclasses import dataclass, field
from typing import Any, get_args

import msgspec

from repro_kit.worker import protocol
from repro_kit.worker.protocol import Message

_BY_NAME = {kind.__name__: kind for kind in get_args(Message)}


@dataclass
class Heard:
    """What a worker has said of its job. What it measured goes to a `Meter`."""

    stack: dict[str, Any] | None = None  # until it has imported MXNet
    readback: dict[str, Any] = field(default_factory=dict)
    probing: str = ""
    wrong_by: float | None = None  # the answer to what it was probing
    end: protocol.Done | protocol.JobRefused | protocol.Raised | None = None

    def take(self, message: Message) -> bool:
        """Returns whether it was one of these messages."""
        match message:
            case protocol.StackFacts(facts):
                self.stack = facts
            case protocol.Readback(settings):
                self.readback |= settings
            case protocol.Probing(what):
                self.probing = what
            case protocol.WrongAnswer(error):
                self.wrong_by = error
            case protocol.Done() | protocol.JobRefused() | protocol.Raised():
                self.end = message
            case _:
                return False
        return True


def decode_message(line: bytes) -> Message | None:
    """None for a line that is no message: faulthandler writes Python's stack to the same pipe."""
    try:
        name, *fields = json.loads(line)
        message: Message = msgspec.convert(fields, _BY_NAME[name])
    except (ValueError, KeyError, TypeError):
        return None
    return message
