"""Run as a user's script would be: operator_costs.py CALLS.json FOUND.jsonl DEVICE. It measures each operator alone.

An operator may abort the process, so each one's line is written as soon as it is known.
"""

import json
import sys
import time
from typing import Any, Callable, Dict, List

import mxnet as mx

_IS_ON_A_CARD = sys.argv[-1] == "gpu"
_TIMINGS = 5
_MOST_REPEATS = 300  # of one call, for its memory


def prepared(call: Dict[str, Any], with_backward: bool) -> Callable[[], None]:
    function = eval(call["function"], {"mx": mx})
    inputs = [mx.nd.ones(tuple(shape), dtype=dtype) for shape, dtype in call["inputs"]]
    for array in inputs if with_backward else ():
        array.attach_grad()

    def forward() -> Any:
        return function(*inputs, **call["attributes"])

    def run() -> None:
        if with_backward:
            with mx.autograd.record():
                result = forward()
            (result[0] if isinstance(result, list) else result).backward()
        else:
            forward()
        mx.nd.waitall()

    return run


def seconds(call: Dict[str, Any], with_backward: bool) -> float:
    run, taken = prepared(call, with_backward), []
    for _ in range(1 + _TIMINGS):
        start = time.perf_counter()
        run()
        taken.append(time.perf_counter() - start)
    return min(taken[1:]) * call["times"]


def held_mb() -> float:
    with open("/proc/self/statm") as sizes:
        _, resident, of_libraries = map(int, sizes.read().split()[:3])
    free, total = mx.context.gpu_memory_info() if _IS_ON_A_CARD else (0, 0)
    return ((resident - of_libraries) * 4096 + total - free) / 2**20


def kept_mb(call: Dict[str, Any], with_backward: bool) -> float:
    before, run = held_mb(), prepared(call, with_backward)
    for _ in range(min(call["times"], _MOST_REPEATS)):
        run()
    del run
    return held_mb() - before


def measured(calls: List[Dict[str, Any]], measure: Callable[..., float]) -> Dict[str, Any]:
    """Of each call: its forward pass, and what a backward pass adds. Both are 0 where it cannot run alone."""
    found = []
    for call in calls:
        forward = both = 0.0
        try:
            both = forward = measure(call, False)
            if call["has_backward"]:
                both = measure(call, True) + (forward if measure is kept_mb else 0.0)
        except Exception:
            pass
        found.append([forward, both - forward])
    return {"name": calls[0]["name"], "costs": found}


def main() -> None:
    with open(sys.argv[1]) as file:
        job = json.load(file)
    with mx.gpu() if _IS_ON_A_CARD else mx.cpu(), open(sys.argv[2], "w") as found:
        (mx.nd.ones((8, 8)) + 1).wait_to_read()  # so that the first operator does not pay for the engine
        for calls in job["operators"]:
            print(
                json.dumps(measured(calls, seconds if job["judge"] == "speed" else kept_mb)),
                file=found,
                flush=True,
            )


if __name__ == "__main__":
    main()
