"""The one way to run a plan."""

import time
from contextlib import closing
from dataclasses import asdict
from typing import Any

from repro_kit.curves import Curves, steps_in
from repro_kit.events import Listener
from repro_kit.plan import Plan
from repro_kit.programs.interface import Meter
from repro_kit.runs import cache
from repro_kit.runs.process import Launch, start_spare, take_worker
from repro_kit.runs.recording import Recording, Variation
from repro_kit.runs.supervision import Supervision
from repro_kit.stacks.install import is_installed
from repro_kit.stacks.machine import describe_machine

AS_SPECIFIED = Variation()


def train(
    plan: Plan,
    listener: Listener,
    variation: Variation = AS_SPECIFIED,
    *,
    cached: bool = False,
    is_judged: bool = False,
    known_pause: float | None = None,
) -> Recording:
    """`is_judged` streams the curves to the listener. `known_pause` is the good side's longest."""
    program, spec = plan.program, plan.spec
    inputs, stack, machine = program.inputs(spec, listener), plan.stack(listener), describe_machine()
    entry = cache.entry_for(spec, variation, inputs, stack.identity, machine)
    if cached and (run := cache.load(entry)) and program.is_current(spec, run.inputs):
        return run

    text = f"{'Measuring noise' if variation.nudge or variation.seed_offset else 'Training'} on {spec.stack_name}"
    listener.progress("train", text)

    def show(curves: Curves) -> None:
        listener.progress("train", text, steps_in(curves), spec.steps or 0)
        if is_judged:
            listener.steps(curves)

    job = {"spec": spec.to_dict() | {"flags": spec.cached_op_flags}, "variation": asdict(variation)}
    meter, started = program.meter(spec), time.time()
    with closing(take_worker(_launch(plan, listener))) as worker:
        worker.give(job | program.job(spec, listener))
        followed = Supervision(
            worker, plan, meter, program.usual_pause if known_pause is None else known_pause
        )
        ending = program.ending(spec, followed.follow(listener, show), followed.said)
    curves = meter.curves()
    may_have_raced = program.prints_ahead and ending.how == "died" and steps_in(curves) == 1
    if may_have_raced and _dies_before_printing(plan, str(ending), listener):
        curves = {}
    run = Recording(
        spec,
        ending.status(has_steps=bool(steps_in(curves))),
        curves,
        str(ending),
        "" if ending.how == "finished" else followed.details(),
        stack={"package": stack.package, "identity": stack.identity, **followed.said.get("stack", {})},
        readback=followed.said.get("readback", {}),
        inputs={**inputs, **program.inputs_read(spec, followed.files, stack.python_path, started)},
        machine=machine,
        seconds=round(time.time() - started, 3),
        longest_pause=round(followed.hangs.longest_pause, 3),
        memory_mb=round(followed.said.get("done", {}).get("memory_mb", 0.0)),
        tensors=followed.tensors,
    )
    if run.status in ("finished", "crashed") and (
        followed.has_reported_its_end or not program.lists_inputs_late
    ):
        cache.store(entry, run)
    return run


def _dies_before_printing(plan: Plan, problem: str, listener: Listener) -> bool:
    """MXNet queues its operators, so a first loss may or may not get out before a first backward pass aborts.

    The engine that runs them in order settles it.
    """
    if (plan.spec.env or {}).get("MXNET_ENGINE_TYPE") == "NaiveEngine":
        return False
    in_order = train(plan.changed({"env.MXNET_ENGINE_TYPE": "NaiveEngine", "steps": 1}), listener)
    return (in_order.status, in_order.problem) == ("failed", problem)


def _launch(plan: Plan, listener: Listener) -> Launch:
    spec, stack = plan.spec, plan.stack(listener)
    environment = stack.environment(spec.threads or 1, spec.env)
    return Launch(str(stack.python), environment, plan.program.imports_ahead(spec), stack.identity)


def start_ahead(plan: Plan) -> None:
    """Start the worker that this plan will need, unless that would gain nothing or set off a download."""
    if plan.program.imports_ahead(plan.spec) and is_installed(plan.build, plan.spec):
        start_spare(_launch(plan, Listener()))


def probe(plan: Plan, listener: Listener) -> tuple[dict[str, Any], str | None]:
    """What the plan's stack says of itself, and why it cannot compute on the plan's device, if it cannot."""
    with closing(take_worker(_launch(plan, listener))) as worker:
        worker.give({"kind": "probe", "device": plan.spec.device})
        followed = Supervision(worker, plan, Meter(), None)
        problem = str(followed.follow(listener, lambda curves: None))
    if not problem and (error := followed.said["readback"]["product_error"]) != 0:
        problem = f"a small matrix product comes out wrong, by {error}"
    return {"package": plan.stack(listener).package, **followed.said.get("stack", {})}, problem or None
