"""What is run: a built-in workload or a user's script, behind the one interface of `Program`."""

from repro_kit.programs.builtin.program import Builtin
from repro_kit.programs.interface import Program
from repro_kit.programs.script.program import Script
from repro_kit.spec import Spec


def program_of(spec: Spec) -> Program:
    """Reads no file, so it also serves for a spec from another machine."""
    return Script() if spec.is_script else Builtin(spec.workload)
