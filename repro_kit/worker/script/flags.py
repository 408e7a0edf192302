"""The cached-op flags of a run, in place of the script's own."""

from typing import Any, Callable, Dict, Iterator, List

import mxnet as mx

from ..cached_ops import cached_op_facts
from ..channel import Channel, Job
from ..protocol import Readback

Method = Callable[..., None]


def override_flags(spec: Job, channel: Channel) -> None:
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

    def overridden(hybridize: Method, block: Any, active: bool = True, *args: Any, **flags: Any) -> None:
        nonlocal was_called
        flags = {name: value for name, value in dict(flags, **chosen).items() if name not in dropped}
        active = spec.get("hybridize", active)
        if not was_called:
            was_called = True
            channel.send(Readback({"hybridize": active, "flags": flags if active else {}}))
        hybridize(block, active, *args, **(flags if active else {}))

    _wrap("hybridize", overridden)
    _report_cached_ops(channel)


def _report_cached_ops(channel: Channel) -> None:
    """Only here is it known what the run's flags come to beside the script's own."""
    distinct: List[Dict[str, Any]] = []

    def reporting(build_cache: Method, block: Any, *args: Any, **options: Any) -> None:
        build_cache(block, *args, **options)
        facts = cached_op_facts(block)
        if facts not in distinct:
            distinct.append(facts)
            channel.send(Readback({"cached_ops": distinct}))

    _wrap("_build_cache", reporting)


def _wrap(name: str, wrapper: Method) -> None:
    """In subclasses too, since MXNet 2's @use_np gives each layer its own copy of the methods it inherits."""

    def around(method: Method) -> Method:
        return lambda *args, **options: wrapper(method, *args, **options)

    for block_class in set(_with_subclasses(mx.gluon.HybridBlock)):
        if name in vars(block_class):
            setattr(block_class, name, around(vars(block_class)[name]))


def _with_subclasses(parent: Any) -> Iterator[Any]:
    yield parent
    for child in parent.__subclasses__():
        yield from _with_subclasses(child)
