"""Functions, classes and methods that a stack does not have. Python's own message names them."""

import dis
import inspect
import re
import sys
from typing import Iterator, List, Tuple

from .site import STACK_LIBRARIES, Site, all_classes, library_of

_OF_A_MODULE = re.compile(r"module '([\w.]+)' has no attribute '(\w+)'")
_OF_A_CLASS = re.compile(r"(?:type object )?'(\w+)'(?: object)? has no attribute '(\w+)'")
_BINARY = re.compile(r"unsupported operand type\(s\) for ([^\s:=]+).*: '([\w.]+)' and '([\w.]+)'")
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_SPECIAL_METHODS = {
    r"'(\w+)' object is not callable": "__call__",
    r"'(\w+)' object (?:is not subscriptable|does not support indexing)": "__getitem__",
    r"'(\w+)' object does not support item assignment": "__setitem__",
    r"'(\w+)' object is not iterable": "__iter__",
    r"'(\w+)' object cannot be interpreted as an integer": "__index__",
    r"object of type '(\w+)' has no len": "__len__",
    r"bad operand type for abs\(\): '(\w+)'": "__abs__",
    r"bad operand type for unary -: '(\w+)'": "__neg__",
    r"bad operand type for unary ~: '(\w+)'": "__invert__",
    r"float\(\) argument must be .*, not '(\w+)'": "__float__",
    r"int\(\) argument must be .*, not '(\w+)'": "__int__",
    r"'[<>]=?' not supported between instances of '(\w+)'": "__lt__",
}


def lacks_module_attribute(site: Site) -> bool:
    named = isinstance(site.error, AttributeError) and _OF_A_MODULE.match(site.text)
    if not named:
        return False
    module, attribute = named.groups()
    is_a_slip = site.is_in_mxnet and module.partition(".")[0] == "mxnet"
    return not is_a_slip and not hasattr(sys.modules.get(module), attribute)


def lacks_class_attribute(site: Site) -> bool:
    """An attribute that some method would have set is there in this release, and went missing in this run."""
    named = isinstance(site.error, AttributeError) and _OF_A_CLASS.match(site.text)
    is_a_slip = site.is_in_mxnet and site.asker.f_code.co_name != "__getattr__"
    if not named or is_a_slip:
        return False
    name, attribute = named.groups()
    lacking = [kind for kind in _classes_named(name) if not _defines(kind, attribute)]
    return bool(lacking) and not any(_sets(kind, attribute) for kind in lacking)


def lacks_special_method(site: Site) -> bool:
    if not isinstance(site.error, TypeError) or site.is_in_mxnet or "'NoneType'" in site.text:
        return False
    needed = _special_methods(site.text)
    return any(not _defines(kind, method) for name, method in needed for kind in _classes_named(name))


def _special_methods(message: str) -> Iterator[Tuple[str, str]]:
    """Each class that Python asked, and for what."""
    binary = _BINARY.match(message)
    if binary:
        sign, left, right = binary.groups()
        yield left, "__{}__".format(_OPERATORS[sign])
        yield right, "__r{}__".format(_OPERATORS[sign])
    for pattern, method in _SPECIAL_METHODS.items():
        named = re.match(pattern, message)
        if named:
            yield named.group(1), method


def _classes_named(name: str) -> List[type]:
    """Those of the stack, and those that a script derives from them."""
    named = (kind for kind in all_classes() if kind.__name__ == name)
    return [kind for kind in named if any(library_of(base) in STACK_LIBRARIES for base in kind.__mro__)]


def _defines(kind: type, attribute: str) -> bool:
    return any(attribute in vars(base) for base in kind.__mro__ if base is not object)


def _sets(kind: type, attribute: str) -> bool:
    methods = [each for base in kind.__mro__ for each in vars(base).values() if inspect.isfunction(each)]
    steps = (step for method in methods for step in dis.get_instructions(inspect.unwrap(method)))
    return any(step.opname == "STORE_ATTR" and step.argval == attribute for step in steps)
