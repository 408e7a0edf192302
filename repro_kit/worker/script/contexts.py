"""Which devices a script's arrays were really on. It chooses them itself, whatever its build could use."""

from typing import Any, Set

import mxnet as mx

from ..protocol import STACK_FACTS, Readback
from ..wrapping import replace
from .recorder import Recorder


def hook_contexts(recorder: Recorder) -> None:
    """Whatever is computed on a card leaves it by one of two methods."""
    seen: Set[str] = set()

    def noting(method: Any) -> Any:
        def noted(self: Any, *args: Any, **kwargs: Any) -> Any:
            with recorder.guard(STACK_FACTS):
                context = str(self.context)
                if context not in seen:
                    seen.add(context)
                    recorder.send(Readback({"contexts": sorted(seen)}))
            return method(self, *args, **kwargs)

        return noted

    recorder.send(Readback({"contexts": []}))
    for name in ("asnumpy", "copyto"):
        replace(mx.nd.NDArray, name, noting(getattr(mx.nd.NDArray, name)))
