"""Looking up, in the stack that raised an error, the thing that was asked for.

The error only says what to look for: a name, or the call that failed. Whether the stack has it is asked of its
modules, classes, signatures and registries. What no lookup finds missing is a failure.
"""

import contextlib

from . import attributes, modules, operators, registries, signatures
from .site import Site

_LOOKUPS = (
    modules.lacks_module,
    attributes.lacks_module_attribute,
    attributes.lacks_class_attribute,
    attributes.lacks_special_method,
    signatures.lacks_argument,
    registries.lacks_entry,
    registries.lacks_dtype,
    operators.lacks_operator,
    operators.lacks_argument,
    operators.lacks_gradient,
    operators.lacks_cached_op_flag,
    operators.lacks_build_feature,
)


def finds_missing(error: BaseException) -> bool:
    if error.__traceback__ is None:
        return False
    site = Site(error)
    for lookup in _LOOKUPS:
        with contextlib.suppress(Exception):  # the script's own error must still be told
            if lookup(site):
                return True
    return False
