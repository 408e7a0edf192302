"""Putting a wrapper in a function's place, so that a script cannot tell the two apart."""

import contextlib
import functools
import inspect
import types
from typing import Any, Callable, Dict, List, Sequence

Function = Callable[..., Any]
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def replace(owner: Any, name: str, wrapper: Function) -> None:
    """`owner` is a module, a class or an object."""
    plain = getattr(owner, name)
    if isinstance(owner, type) or isinstance(plain, types.FunctionType):
        setattr(owner, name, disguised(wrapper, plain))
    else:
        setattr(owner, name, Builtin(wrapper, plain, getattr(owner, "__name__", "")))


def disguised(wrapper: Function, plain: Function) -> Function:
    """With the other's name, module, help and signature. It is pickled by that name."""
    functools.update_wrapper(wrapper, plain)
    with contextlib.suppress(ValueError, TypeError):  # C code may have none
        vars(wrapper)["__signature__"] = inspect.signature(plain)  # getargspec() does not unwrap
    return wrapper


class Builtin(functools.partial):  # type: ignore[type-arg]
    """For C code or a bound method. A function would turn into a method where a class stores it."""

    def __new__(cls, wrapper: Function, plain: Function, module: str) -> "Builtin":
        self = super().__new__(cls, wrapper)
        disguised(self, plain)
        self.__module__ = module
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("__wrapped__"), name)

    def __reduce__(self) -> Any:
        """By its name, for `pool.map(os.remove, names)`."""
        return self.__name__


def parameter_names(function: Function) -> List[str]:
    """Of those that can be given by position."""
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]


def argument(function: Function, position: int, args: Sequence[Any], kwargs: Dict[str, Any]) -> Any:
    """Given by its position, or by whatever name this release has for it. None if it was left out."""
    if position < len(args):
        return args[position]
    names = parameter_names(function) if kwargs else []
    return kwargs.get(names[position]) if position < len(names) else None
