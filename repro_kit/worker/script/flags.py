"""The cached-op flags of a run, in place of the script's own."""

from typing import Any, Callable, Dict, Iterator, List

import mxnet as mx

from ..cached_ops import cached_op_facts
from ..channel import Job
from ..protocol import STACK_FACTS, Readback
from ..wrapping import disguised
from .recorder import Recorder

Method = Callable[..., Any]


def override_flags(spec: Job, recorder: Recorder) -> None:
    """Change the script's own hybridize() calls, so that flags can be tried one at a time."""
    if not hasattr(mx, "gluon"):
        return
    was_called = False
    dropped = [name for name in ("static_alloc", "static_shape") if spec.get(name) is False]
    if "static_alloc" in dropped:
        dropped.append("static_shape")
    chosen = dict(spec["flags"])
    if chosen.get("static_shape"):
        chosen["static_alloc"] = True  # MXNet raises an error without it

    def overridden(hybridize: Method, self: Any, active: bool = True, *args: Any, **flags: Any) -> Any:
        nonlocal was_called
        flags = {name: value for name, value in dict(flags, **chosen).items() if name not in dropped}
        active = spec.get("hybridize", active)
        if not was_called:
            was_called = True
            with recorder.guard(STACK_FACTS):
                # A script's own flags may be anything, such as an array of indices.
                plain = {name: value for name, value in flags.items() if isinstance(value, (int, str))}
                recorder.send(Readback({"hybridize": bool(active), "flags": plain if active else {}}))
        return hybridize(self, active, *args, **(flags if active else {}))

    _wrap("hybridize", overridden)
    _report_cached_ops(recorder)


def _report_cached_ops(recorder: Recorder) -> None:
    """Only here is it known what the run's flags come to beside the script's own."""
    distinct: List[Dict[str, Any]] = []

    def reporting(build_cache: Method, self: Any, *args: Any, **options: Any) -> Any:
        result = build_cache(self, *args, **options)
        with recorder.guard(STACK_FACTS):
            facts = cached_op_facts(self)
            if facts not in distinct:
                distinct.append(facts)
                recorder.send(Readback({"cached_ops": distinct}))
        return result

    _wrap("_build_cache", reporting)


def _wrap(name: str, wrapper: Method) -> None:
    """In subclasses too, since MXNet 2's @use_np gives each layer its own copy of the methods it inherits."""

    def around(method: Method) -> Method:
        return disguised(lambda *args, **options: wrapper(method, *args, **options), method)

    for block_class in set(_with_subclasses(mx.gluon.HybridBlock)):
        if name in vars(block_class):
            setattr(block_class, name, around(vars(block_class)[name]))


def _with_subclasses(parent: Any) -> Iterator[Any]:
    yield parent
    for child in parent.__subclasses__():
        yield from _with_subclasses(child)
