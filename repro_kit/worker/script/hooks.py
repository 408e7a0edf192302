"""What the kit puts into MXNet under a script, as soon as the script has imported it."""

import mxnet as mx

from .. import compat, describe
from ..channel import Job
from ..explain.taping import start_taping
from ..protocol import Alive, ErrorSeen, Readback, StackFacts
from .blocks import hook_blocks
from .callers import place, user_behind
from .contexts import hook_contexts
from .draws import Draws
from .dropout import hook_dropout
from .files import Files
from .flags import override_flags
from .losses import hook_losses
from .mxnet_files import hook_mxnet_files
from .nudge import nudge_arrays
from .orders import hook_orders
from .recorder import Recorder
from .seeds import hook_seed
from .updates import Updates
from .values import Values


def install_hooks(job: Job, recorder: Recorder, files: Files) -> None:
    spec, variation, channel = job["spec"], job["variation"], recorder.channel
    is_deterministic, determinism = variation["determinism"] is not None, variation["determinism"] or {}
    channel.report_faults()
    channel.send(StackFacts(describe.stack_facts()))
    describe.refuse_unread_switches(list(spec.get("env", ())))
    channel.send(Readback({"switches": describe.switches()}))
    hook_mxnet_files(files)
    if spec.get("device") == "gpu" or "CUDA" in (compat.build_features() or ()):
        hook_contexts(channel)
    compat.seed(spec["seed"], spec.get("device"))
    draws = Draws(recorder, determinism.get("weights_by"), spec["seed"], rewrites=bool(variation["nudge"]))
    hook_seed(mx.random, recorder, spec["seed"] if determinism.get("pins_seeds") else None, draws.restart)
    hook_orders(recorder, is_deterministic)
    hook_dropout(recorder, is_off=is_deterministic or spec.get("dropout") == 0)
    updates = Updates(recorder, watches=bool(variation["watch"]))
    hook_losses(recorder, updates, Values(recorder))
    _report_caught_errors(recorder)
    if spec["flags"] or {"hybridize", "static_alloc", "static_shape"} & set(spec):
        override_flags(spec, channel)
    if variation["nudge"]:
        nudge_arrays(recorder, variation["nudge"], variation["nudge_seed"])
    if variation["watch"] == "blocks":
        hook_blocks(updates)
    if variation["tape"]:
        start_taping(variation["tape"])
    channel.send(Alive())


def _report_caught_errors(recorder: Recorder) -> None:
    """A reproducer may catch its error and print it."""

    def raised(error: Exception, *args: object) -> None:
        Exception.__init__(error, *args)
        frame = user_behind(lambda frame: True)
        if frame and recorder.count(("error", place(frame))) == 1:
            recorder.send(ErrorSeen(place(frame)))

    mx.MXNetError.__init__ = raised
