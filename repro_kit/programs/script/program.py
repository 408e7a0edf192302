"""A user's script as a `Program`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit.ending import Ending
from repro_kit.errors import KitError
from repro_kit.events import Listener
from repro_kit.programs.interface import Hashes, Meter, Program, Said
from repro_kit.programs.script import printed
from repro_kit.programs.script.files import SCRIPT, script_inputs, still_current
from repro_kit.shown import count_of
from repro_kit.spec import MODE_FLAGS, Spec
from repro_kit.stacks.build import Build
from repro_kit.storage import file_hash
from repro_kit.workloads import WORKLOADS

_IMPORTS_GLUONNLP = re.compile(rb"(?m)^(\xef\xbb\xbf)?[ \t]*(from +|import +([\w. ]+, *)*)gluonnlp\b")


class Script(Program):
    kind = "script"
    lacks = (
        *("optimizer", "lr", "dataset", "batch_size", "dropout", "weight_decay", "clip", "layers", "buckets"),
        *("weights", "dtype", "loss_scale", "accumulate", "devices", "kvstore", "update_on_kvstore"),
    )
    instead = "a script decides that itself; pass it its own arguments after --"
    on_noise = "Seed every source of chance in the script, or lower --steps"
    on_chance = "Draw the script's random numbers with NumPy, and turn dropout off"
    has_reference = False
    runs_alone = may_be_random = prints_ahead = lists_inputs_late = nudged_late = True
    usual_pause, seconds_to_exit = None, 3.0
    depths = {  # noqa: RUF012
        "updates": "In a script only the loss, the gradients and the weights are read, in the Trainer's order."
    }

    inputs_read = staticmethod(script_inputs)
    is_current = staticmethod(still_current)
    named_as_in = staticmethod(printed.named_as_in)

    def filled(self, spec: Spec, build: Build) -> Spec:
        if not os.path.isfile(spec.workload):
            raise KitError(f"{spec.workload} is neither a training script nor one of {', '.join(WORKLOADS)}.")
        if spec.workload.endswith(".ipynb"):
            raise KitError(
                f"{spec.workload} is a notebook. Export it as a script, or if it is a report, use `replay`."
            )
        if spec.directory and not os.path.isdir(spec.directory):
            raise KitError(f"The folder {spec.directory} does not exist.")
        return replace(self.anchored(spec), seed=spec.seed or 0)

    def needs_gluonnlp(self, spec: Spec) -> bool:
        script = Path(spec.workload)
        return os.path.isfile(script) and bool(_IMPORTS_GLUONNLP.search(script.read_bytes()))

    def anchored(self, spec: Spec) -> Spec:
        return replace(
            spec, workload=os.path.abspath(spec.workload), directory=os.path.abspath(spec.directory or ".")
        )

    def inputs(self, spec: Spec, listener: Listener) -> Hashes:
        return {SCRIPT: file_hash(Path(spec.workload))}

    def differing_inputs(self, ours: Hashes, theirs: Hashes) -> list[str]:
        return ["the script" if n == SCRIPT else n for n in ours if n in theirs and ours[n] != theirs[n]]

    def job(self, spec: Spec, listener: Listener) -> dict[str, Any]:
        return {"kind": "script"}

    def meter(self, spec: Spec) -> Meter:
        return printed.Printed(spec.steps)

    def ending(self, spec: Spec, seen: Ending, said: Said) -> Ending:
        """Refused here and not in the worker, which --steps and the time limit end before the script does."""
        if seen == Ending("exited", 0):
            seen = Ending("finished")
        if seen.how == "raised" and said["error"]["missing_module"] not in (None, "mxnet"):
            advice = "a module of your own goes beside the script, and --with PACKAGE installs any other"
            return Ending("raised", f"{seen.detail}; {advice}")
        if seen.how == "finished" and "stack" not in said:
            return Ending("refused", "the script never imported MXNet")
        was_ignored = (spec.cached_op_flags or spec.hybridize) and "hybridize" not in said.get("readback", {})
        if was_ignored and seen.how in ("finished", "timed-out") and "stack" in said:
            when = "" if "done" in said else " in the steps that ran"
            return Ending(
                "refused", f"the script never calls hybridize(){when}, so its flags would be ignored"
            )
        return seen

    def depends_on_seeds(self, spec: Spec) -> bool:
        return True

    def flag_may_be_on(self, spec: Spec, flag: str) -> bool:
        return all(getattr(spec, name) is not False for name in MODE_FLAGS[: MODE_FLAGS.index(flag) + 1])

    def describe(self, spec: Spec, steps: int) -> str:
        return f"{count_of(steps, 'printed step')} of {os.path.basename(spec.workload)}"
