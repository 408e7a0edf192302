"""A warm process that runs small cases. Each gets a fork of its own, so it may abort, and leaves nothing behind.

The host declares the request and the answer in `operators/replay.py`.
"""

import faulthandler
import io
import json
import os
import signal
import sys
from typing import Any, Dict, List

import mxnet  # noqa: F401  (once, for all the forks)
import numpy as np

from ..channel import Channel, Job
from ..forks import fork
from ..protocol import TrialEnded
from ..sketch import Array

Arrays = Dict[str, Array]


def run(job: Job, channel: Channel) -> None:
    folder = job["folder"]
    _import_what_numpy_needs()
    with open(os.path.join(folder, "requests")) as requests:
        for _ in requests:
            from_child, to_parent = os.pipe()  # for its error, since only this process may use the channel
            child = fork()
            if not child:
                _try(folder, to_parent)
            os.close(to_parent)
            with open(from_child, "rb") as pipe:
                exception, _, text = pipe.read().decode(errors="replace").partition("\n")
            channel.send(TrialEnded(os.waitpid(child, 0)[1], exception, text))


def _import_what_numpy_needs() -> None:
    """Or each fork would, for its first archive."""
    archive = io.BytesIO()
    np.savez(archive, np.zeros(1))
    dict(np.load(io.BytesIO(archive.getvalue())))


def _try(folder: str, to_parent: int) -> None:
    status = 1
    try:
        # On the channel, half a line of its stack would spoil the next message.
        faulthandler.enable(sys.stderr)
        with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
            request = json.load(file)
        signal.alarm(request["seconds"])
        os.environ.update(request["environment"])
        with np.load(os.path.join(folder, "given.npz")) as stored:
            given = dict(stored)
        code = compile(request["source"], "case.py", "exec")
        found = _probe(code, request, given) if request["probes"] else _values(code, request["reads"], given)
        np.savez(os.path.join(folder, "found.npz"), *found)
        status = 0
    except BaseException as error:
        with open(to_parent, "wb") as pipe:
            pipe.write("{}\n{}".format(type(error).__name__, error).encode(errors="replace"))
    finally:
        os._exit(status)


def _values(code: Any, reads: List[str], given: Arrays) -> List[Array]:
    names = {"given": given}
    exec(code, names)
    found = [np.asarray(eval(expression, names)) for expression in reads]
    if any(each.dtype.names for each in found):
        raise TypeError("NumPy cannot compute with bfloat16")
    return found


def _probe(code: Any, request: Job, given: Arrays) -> List[Array]:
    """The fields of the host's `Responses`.

    The outputs are weighted as the backward pass weights them. Only those that a probe changed are summed, so that
    the rest add no rounding, and one that was never finite spoils nothing.
    """

    def flattened(outputs: List[Array]) -> Array:
        return np.concatenate([output.astype("float64").ravel() for output in outputs])

    outputs = _values(code, request["reads"], given)
    start = flattened(outputs)
    weights = np.concatenate([np.arange(output.size) % request["period"] + 1 for output in outputs])
    finite = np.isfinite(start)
    steps, rises, moved = [], [], []
    for name, position, step in request["probes"]:
        nudged = given[name].copy()
        nudged.flat[position] += step
        now = flattened(_values(code, request["reads"], dict(given, **{name: nudged})))
        changed = (now != start) & (finite | np.isfinite(now))
        steps.append(float(nudged.flat[position]) - float(given[name].flat[position]))
        rises.append((weights * (now - start))[changed].sum())
        moved.append(np.linalg.norm((weights * start)[changed]))
    largest = np.abs(weights * start).max() if finite.all() else np.inf
    return [np.array(steps), np.array(rises), np.array(moved), np.array(largest)]
