"""The cached-op flags of a run, in place of the script's own."""

from typing import Any

import mxnet as mx

from ..channel import Channel, Job


def override_flags(spec: Job, channel: Channel) -> None:
    """Change the script's own hybridize() calls, so that flags can be tried one at a time."""
    if not hasattr(mx, "gluon"):
        return
    hybridize, was_called = mx.gluon.HybridBlock.hybridize, False
    dropped = [name for name in ("static_alloc", "static_shape") if spec.get(name) is False]
    if "static_alloc" in dropped:
        dropped.append("static_shape")

    def overridden(block: Any, active: bool = True, *args: Any, **flags: Any) -> None:
        nonlocal was_called
        flags = {name: value for name, value in dict(flags, **spec["flags"]).items() if name not in dropped}
        active = spec.get("hybridize", active)
        if not was_called:
            was_called = True
            channel.send("readback", hybridize=active, flags=flags if active else {})
        hybridize(block, active, *args, **(flags if active else {}))

    mx.gluon.HybridBlock.hybridize = overridden
