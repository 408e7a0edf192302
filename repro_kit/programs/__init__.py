"""What is run: a built-in workload or a user's script, behind the one interface of `Program`."""

from repro_kit.core.spec import Spec
from repro_kit.programs.builtin.program import Builtin
from repro_kit.programs.interface import Program
from repro_kit.programs.script.program import Script


def program_of(spec: Spec) -> Program:
    """Reads no file, so it also serves for a spec from another machine."""
    return Script() if spec.is_script else Builtin(spec.workload)
