"""The devices that a script chooses: which its arrays were really on, and a CPU for a GPU that is not there."""

import dis
from typing import Any, Set

import mxnet as mx

from ..protocol import GPU_AS_CPU, STACK_FACTS, Adaptation, Readback
from ..wrapping import replace
from .callers import Frame, user_behind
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


def put_gpus_on_the_cpu(recorder: Recorder) -> None:
    """`mx.gpu(i)` becomes `mx.cpu(i)`, so a fault that needs two devices still shows.

    Many scripts count the cards by trying one after another until that fails. Those find one.
    """
    context = type(mx.cpu())
    create = context.__init__

    def creating(self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        with recorder.guard(STACK_FACTS):
            caller = self.device_type == "gpu" and user_behind(lambda frame: True)
            if caller and not (self.device_id > 0 and _is_in_a_try(caller)):
                self.device_typeid = context.devstr2type["cpu"]
                recorder.say_once(Adaptation(GPU_AS_CPU))

    replace(context, "__init__", creating)


def _is_in_a_try(frame: Frame) -> bool:
    opening = "SETUP_EXCEPT" if "SETUP_EXCEPT" in dis.opmap else "SETUP_FINALLY"  # from Python 3.8
    blocks = (each for each in dis.get_instructions(frame.f_code) if each.opname == opening)
    return any(block.offset < frame.f_lasti < block.argval for block in blocks)
