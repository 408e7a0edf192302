"""Arguments that a stack's Python functions do not take. The call that failed is read from its source."""

import ast
import inspect
import linecache
from typing import Any, Dict, Iterator, List, Set

from ..script.callers import Frame, owner
from .site import STACK_LIBRARIES, Site, all_classes, library_of

_LIBRARIES = (*STACK_LIBRARIES, "numpy")


def lacks_argument(site: Site) -> bool:
    if not isinstance(site.error, TypeError):
        return False
    for call in _calls_at(site.frame, site.line):
        for callee in _callees(call.func, site.frame):
            function = inspect.unwrap(_function_of(callee))
            is_blamed = "{}()".format(getattr(function, "__name__", None)) in site.text
            if is_blamed and library_of(function) in _LIBRARIES and _is_turned_down(call, callee, site):
                return True
    return False


def _is_turned_down(call: ast.Call, callee: Any, site: Site) -> bool:
    """Within one library a call that does not fit is a slip, but for a keyword that came from outside."""
    positional, keywords = _positional(call, site.frame), _keywords(call, site.frame)
    signature = inspect.signature(_function_of(callee) if inspect.isclass(callee) else callee)
    try:
        signature.bind(*([None] if inspect.isclass(callee) else []), *positional, **keywords)
    except TypeError:
        if owner(site.asker) != library_of(inspect.unwrap(_function_of(callee))):
            return True
        unknown = _passed_on(site.asker) - set(signature.parameters)
        return any(repr(keyword) in site.text for keyword in unknown)
    return False


def _function_of(callee: Any) -> Any:
    """What runs when it is called."""
    if inspect.isclass(callee):
        return callee.__init__
    return callee if inspect.isroutine(callee) or not callable(callee) else callee.__call__


def _calls_at(frame: Frame, line: int) -> Iterator[ast.Call]:
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            lines = [getattr(part, "lineno", node.lineno) for part in ast.walk(node)]
            if min(lines) <= line <= max(lines):
                yield node


def _callees(expression: ast.expr, frame: Frame) -> List[Any]:
    """A method of something that would have to be computed again could be that of any class in the stack."""
    try:
        return [_value(expression, frame)]
    except Exception:
        name = expression.attr if isinstance(expression, ast.Attribute) else "__call__"
        methods = [vars(kind).get(name) for kind in all_classes() if library_of(kind) in STACK_LIBRARIES]
        return [method.__get__(object()) for method in methods if inspect.isfunction(method)]


def _positional(call: ast.Call, frame: Frame) -> List[Any]:
    """Only their number matters."""
    spread = [_value(each.value, frame) if isinstance(each, ast.Starred) else [None] for each in call.args]
    return [None] * sum(map(len, spread))


def _keywords(call: ast.Call, frame: Frame) -> Dict[str, None]:
    spread = [[each.arg] if each.arg else _value(each.value, frame) for each in call.keywords]
    return {name: None for names in spread for name in names}


def _passed_on(frame: Frame) -> Set[str]:
    """The keywords in the frame's own **kwargs."""
    arguments = inspect.getargvalues(frame)
    return set(arguments.locals.get(arguments.keywords or "", ()))


def _value(expression: ast.expr, frame: Frame) -> Any:
    """Evaluated again, if that calls nothing but these."""
    names = dict(frame.f_globals, **frame.f_locals)

    def super_there(*arguments: Any) -> Any:
        return super(*(arguments or (names["__class__"], names[frame.f_code.co_varnames[0]])))

    calls = [node.func for node in ast.walk(expression) if isinstance(node, ast.Call)]
    if not all(isinstance(each, ast.Name) and each.id in ("super", "dict", "getattr") for each in calls):
        raise LookupError("it would run the script's code again")
    return eval(compile(ast.Expression(expression), "<callee>", "eval"), dict(names, super=super_there))
