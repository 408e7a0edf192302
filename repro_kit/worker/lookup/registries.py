"""Names that MXNet's Python looks up in a table: optimizers, initializers, metrics, models and types."""

from ..script.callers import owner
from .site import STACK_LIBRARIES, Site

# The function that looks a name up, its variable for that name, and its table.
_REGISTRIES = (
    ("create_optimizer", "name", "Optimizer.opt_registry"),
    ("create", "name", "registry"),  # mxnet.registry, for initializers, metrics and more
    ("create", "metric", "metrics"),  # before 0.10
    ("get_model", "name", "models"),
)


def lacks_entry(site: Site) -> bool:
    frame = site.frame
    if owner(frame) not in STACK_LIBRARIES:
        return False
    for function, variable, table in _REGISTRIES:
        if frame.f_code.co_name == function and variable in frame.f_locals:
            return frame.f_locals[variable].lower() not in eval(table, frame.f_globals, frame.f_locals)
    return False


def lacks_dtype(site: Site) -> bool:
    if not (isinstance(site.error, KeyError) and site.is_in_mxnet):
        return False
    from mxnet.ndarray import _DTYPE_NP_TO_MX
    from numpy import bool_, number

    dtype = site.error.args[0]
    return isinstance(dtype, type) and issubclass(dtype, (number, bool_)) and dtype not in _DTYPE_NP_TO_MX
