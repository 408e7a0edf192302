"""Which devices a script's arrays were really on. It chooses them itself, whatever its build could use."""

from typing import Any, Set

import mxnet as mx

from ..channel import Channel
from ..protocol import Readback


def hook_contexts(channel: Channel) -> None:
    """Whatever is computed on a card leaves it by one of two methods."""
    seen: Set[str] = set()

    def noting(method: Any) -> Any:
        def noted(array: Any, *args: Any, **kwargs: Any) -> Any:
            context = str(array.context)
            if context not in seen:
                seen.add(context)
                channel.send(Readback({"contexts": sorted(seen)}))
            return method(array, *args, **kwargs)

        return noted

    channel.send(Readback({"contexts": []}))
    for name in ("asnumpy", "copyto"):
        setattr(mx.nd.NDArray, name, noting(getattr(mx.nd.NDArray, name)))
