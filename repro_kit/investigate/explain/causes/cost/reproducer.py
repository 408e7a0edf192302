"""A few lines that time one operator, or measure its memory."""

import math
import textwrap
from collections.abc import Sequence

from repro_kit.investigate.explain.causes.cost.shares import Share
from repro_kit.operators.spelling import function_of, literal
from repro_kit.record.cost import OperatorCall

_SECONDS, _FEWEST_STEPS, _MOST_STEPS = 0.5, 20, 2000
_MOST_SHAPES = 400
_WIDTH = 100


def script_for(share: Share, judge: str, device: str, title: str) -> str:
    call = share.costliest
    like_it = (
        each
        for each in share.calls
        if each.attributes == call.attributes and len(each.inputs) == len(call.inputs)
    )
    calls = list(like_it)[:_MOST_SHAPES] if judge == "memory" else [call]
    names = (
        [f"x{at + 1}" for at in range(len(call.inputs))]
        if len(call.inputs) > 1
        else ["x"][: len(call.inputs)]
    )
    varying = [at for at in range(len(names)) if len({each.inputs[at] for each in calls}) > 1]
    context = ", ctx=mx.gpu()" if device == "gpu" else ""

    def made(at: int, shape: str) -> list[str]:
        dtype = call.inputs[at][1]
        typed = "" if dtype == "float32" else f', dtype="{dtype}"'
        gradient = [f"{names[at]}.attach_grad()"] if share.phase == "backward" else []
        return [f"{names[at]} = mx.nd.ones({shape}{context}{typed})", *gradient]

    fixed = [
        line for at in range(len(names)) if at not in varying for line in made(at, str(call.inputs[at][0]))
    ]
    if varying:
        variables = [f"{names[at]}_shape" for at in varying]
        loop = [*_shapes(calls, varying), f"for {', '.join(variables)} in shapes:"]
        body = [line for at, shape in zip(varying, variables, strict=True) for line in made(at, shape)]
    else:
        loop, body = [f"for step in range({_steps(share, judge)}):"], []
    body += [*_computing(call, names, share.phase), "mx.nd.waitall()"]
    module, reading, result = _METERS[judge]
    lines = [
        f"# {title}",
        f"import {module}",
        "",
        "import mxnet as mx",
        "",
        *fixed,
        f"before = {reading}",
        *loop,
    ]
    return "\n".join([*lines, *(f"    {line}" for line in body), result.format(f"{reading} - before"), ""])


_METERS = {
    "speed": ("time", "time.perf_counter()", 'print("It took %.3f s." % ({}))'),
    "memory": (
        "resource",
        "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss",
        'print("Its peak rose by %d MB." % (({}) / 1024))',
    ),
}


def _computing(call: OperatorCall, names: list[str], phase: str) -> list[str]:
    keywords = [f"{key}={literal(text)}" for key, text in call.attributes.items()]
    line = f"y = {function_of(call.name, 'mx.nd')}({', '.join(names + keywords)})"
    return ["with mx.autograd.record():", f"    {line}", "y.backward()"] if phase == "backward" else [line]


def _steps(share: Share, judge: str) -> int:
    count = share.counts[0]
    wanted = math.ceil(_SECONDS * count / share.run) if judge == "speed" else count
    return min(_MOST_STEPS, max(_FEWEST_STEPS, wanted))


def _shapes(calls: Sequence[OperatorCall], varying: list[int]) -> list[str]:
    rows = (tuple(call.inputs[at][0] for at in varying) for call in calls)
    # Without spaces, so that no shape is broken over two lines.
    words = (f"{row[0] if len(row) == 1 else row},".replace(" ", "") for row in rows)
    return [
        "shapes = [",
        *textwrap.wrap(" ".join(words), _WIDTH, initial_indent="    ", subsequent_indent="    "),
        "]",
    ]
