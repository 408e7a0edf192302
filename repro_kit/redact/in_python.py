"""Finding the literals that Python code gives to a secret's name."""

import ast
import contextlib
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from repro_kit.redact.in_text import LOGIN_PROGRAM, Secret, secrets_in_text
from repro_kit.redact.names import (
    REMOVED,
    Usage,
    is_secret,
    is_sure,
    is_suspect,
    is_vocabulary,
    may_name_a_secret,
    name_within,
)
from repro_kit.redact.python_source import STRING_OR_COMMENT, CodePassage, blank_body, idle_code, passages

_Binding = tuple[str, ast.expr, Usage]
_LOOKS_UP = re.compile(r"get|getenv|pop|setdefault|getattr")
_TAKES_NAME_AND_VALUE = re.compile(
    rf"{_LOOKS_UP.pattern}|set|setattr|(put|set_?)?env|(put|add_)header|DEFINE_\w+"
)
_LOGS_IN = re.compile(r"(?i).*(login|auth|authenticate|env)")
_ENDS_IN_A_PASSWORD = re.compile(r"login|\w*(Basic|Digest|Proxy)Auth|add_password|set_password")
_WRAPS = re.compile(r"str|bytes|bytearray|Secret\w*|\w*b64(de|en)code|fromhex|unhexlify|quote\w*|dedent|join")
_DEFAULTS = ("default", "fallback", "const", "value")


def secrets_in_python(code: str) -> list[Secret]:
    """What it states in code, also in code that was commented out. Other strings and comments are text."""
    found = _stated_in(code)
    for start, idle in idle_code(code):
        for secret in _stated_in(idle):
            # Anything more could reach out of the comment or the string.
            is_in_quotes = idle[secret.start - 1 : secret.start] in ("'", '"')
            if is_in_quotes and "\n" not in idle[secret.start : secret.end]:
                found.append(secret.moved(start))
    return found


def _stated_in(code: str) -> list[Secret]:
    if not (may_name_a_secret(code) or re.search(LOGIN_PROGRAM, code)):
        return []
    found: list[Secret] = []
    places: dict[ast.AST, CodePassage] = {}
    for passage in passages(code):
        if passage.tree is None:
            text = code[passage.start : passage.end]
            found += [secret.moved(passage.start) for secret in secrets_in_text(text)]
        else:
            places |= dict.fromkeys(ast.walk(passage.tree), passage)
    finder = _Finder(code, places)
    return found + [
        secret for node in places for each in finder.bindings(node) for secret in finder.within(*each)
    ]


def _text(node: ast.AST | None) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    return value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _name(node: ast.AST | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=key):
            return _text(key)
        case ast.Call(ast.Name(function) | ast.Attribute(attr=function), [key, *_]):
            return _text(key) if _LOOKS_UP.fullmatch(function) else ""
    return ""


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[_Binding]:
    match target, value:
        case (ast.Tuple(targets) | ast.List(targets), ast.Tuple(values) | ast.List(values)):
            star = next(
                (at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), len(targets)
            )
            after_star = zip(targets[:star:-1], values[::-1], strict=False)
            for pair in (*zip(targets[:star], values, strict=False), *after_star):
                yield from _assigned(*pair)
        case (ast.Subscript(owner) | ast.Attribute(owner), _):
            usage: Usage = "login" if _name(owner) == "environ" else "setting"
            yield name_within(_name(owner), _name(target)), value, usage
        case _:
            yield _name(target), value, "setting"


def _entries(node: ast.Dict) -> list[tuple[str, ast.expr]]:
    numbers = [each for each in node.values if isinstance(each, ast.Constant) and type(each.value) is int]
    if is_vocabulary(len(node.values), len(numbers)):
        return []
    return [(_text(key), value) for key, value in zip(node.keys, node.values, strict=True)]


def _default_values(arguments: ast.arguments) -> Iterator[_Binding]:
    last = zip((*arguments.posonlyargs, *arguments.args)[::-1], arguments.defaults[::-1], strict=False)
    for parameter, default in (*last, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)):
        if default:
            yield parameter.arg, default, "setting"


def _in_dictionary(node: ast.Dict) -> Iterator[_Binding]:
    for key, value in _entries(node):
        yield key, value, "setting"
    entries = dict(_entries(node))
    if "value" in entries:
        yield _text(entries.get("name")), entries["value"], "setting"


def _in_sequence(items: Sequence[ast.expr]) -> Iterator[_Binding]:
    """The words of a command, or pairs of a name and a value."""
    logs_in = any(re.fullmatch(LOGIN_PROGRAM, _text(item)) for item in items[:2])
    for flag, value in pairwise(items):
        if _text(flag).startswith("--") and not _text(value).startswith("-"):
            yield _text(flag), value, "setting"
        elif _text(flag) == "-p" and logs_in:
            yield "password", value, "login"
    for item in items:
        if isinstance(item, ast.Tuple) and len(item.elts) == 2:
            yield _text(item.elts[0]), item.elts[1], "words"


def _named_by_a_string(
    function: str, args: Sequence[ast.expr], keywords: Mapping[str, ast.expr]
) -> Iterator[tuple[str, ast.expr]]:
    """As in `add_argument("--password", default=...)` and `getenv("PASSWORD", ...)`."""
    if defaults := [keywords[word] for word in _DEFAULTS if word in keywords]:
        for name in map(_text, (*args, *map(keywords.get, ("dest", "name", "key", "envvar")))):
            yield from ((name, default) for default in defaults if " " not in name)
    if _TAKES_NAME_AND_VALUE.fullmatch(function):
        for key, value in list(pairwise(args))[: 1 if function.startswith("DEFINE") else 2]:
            # A parsed INI file is asked for a section and an option.
            if not (value is args[1] and re.fullmatch(r"(?i)secrets|credentials", _text(key))):
                yield _text(key), value


def _passed_through(call: ast.Call) -> list[ast.expr]:
    """The parts of a call that its result may be made of."""
    function, args = call.func, call.args
    defaults = [each.value for each in call.keywords if each.arg in _DEFAULTS]
    if _WRAPS.fullmatch(_name(function)):
        return defaults + args[:1]
    if _name(function) == "getattr":
        return defaults + args[2:]
    if _LOOKS_UP.fullmatch(_name(function)) and len(args) == 2:
        return defaults if _asks_for_an_option(call) else defaults + args[1:]
    if isinstance(function, ast.Attribute) and not isinstance(function.value, ast.Name):
        return [*defaults, function.value, *(args if function.attr == "format" else ())]
    return defaults


class _Finder:
    def __init__(self, code: str, places: Mapping[ast.AST, CodePassage]) -> None:
        self._code, self._places = code, places
        self._seen: set[tuple[ast.expr, bool, Usage]] = set()
        self._parameters: dict[str, list[str]] = {}
        stored: Counter[str] = Counter()
        assigned = {}
        for node in places:
            match node:
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    stored[name] += 1
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    assigned[name] = value
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    self._parameters[name] = _positional(node.args)
                case ast.ClassDef(name, body=body):
                    for method in body:
                        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                            self._parameters[name] = _positional(method.args)
        self._constants = {name: value for name, value in assigned.items() if stored[name] == 1}

    def bindings(self, node: ast.AST) -> Iterator[_Binding]:
        """Each name that this node gives a value to, or compares with one."""
        match node:
            case ast.Assign(targets, value):
                yield from (binding for target in targets for binding in _assigned(target, value))
            case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
                yield from _assigned(node.target, node.value)
            case ast.For(target, values) | ast.comprehension(target, values):
                yield _name(target), values, "words"
            case ast.Compare(left, [operator], [right]):
                yield _name(left), right, "words"
                if not isinstance(operator, ast.In | ast.NotIn):
                    yield _name(right), left, "words"
            case ast.arguments():
                yield from _default_values(node)
            case ast.FunctionDef(name, body=[*_, ast.Return(ast.expr() as value)]) if is_sure(name):
                if not _positional(node.args):
                    yield name, value, "setting"
            case ast.Dict():
                yield from _in_dictionary(node)
            case ast.List(items) | ast.Tuple(items):
                yield from _in_sequence(items)
            case ast.BoolOp(ast.Or(), [ast.Call(function) as lookup, *defaults]):
                is_variable = bool(re.search(r"getenv$|environ\.get$", ast.unparse(function)))
                yield from ((_name(lookup), each, "login" if is_variable else "setting") for each in defaults)
            case ast.Call():
                yield from self._passed(node)

    def _passed(self, call: ast.Call) -> Iterator[_Binding]:
        function = _name(call.func)
        owner = _name(call.func.value) if isinstance(call.func, ast.Attribute) else ""
        usage: Usage = "login" if owner == "environ" or _LOGS_IN.fullmatch(function) else "setting"
        keywords = {each.arg: each.value for each in call.keywords if each.arg}
        by_position = zip(self._parameters.get(function, ()), call.args, strict=False)
        for name, value in (
            *keywords.items(),
            *by_position,
            *_named_by_a_string(function, call.args, keywords),
        ):
            yield name, value, usage
        has_password = len(call.args) > 1 or (call.args and not keywords)
        if has_password and _ENDS_IN_A_PASSWORD.fullmatch(function) and function not in self._parameters:
            yield "password", call.args[-1], usage

    def within(self, name: str, value: ast.expr, usage: Usage) -> Iterator[Secret]:
        """The literals that the value is made of. In `getpass("Password:")` there are none."""
        if name.lower() == "auth" and isinstance(value, ast.Tuple) and len(value.elts) == 2:
            name, value = "password", value.elts[1]
        waiting = [(name, value)]
        while waiting:
            name, node = waiting.pop()
            if not is_suspect(name) or (node, is_sure(name), usage) in self._seen:
                continue
            self._seen.add((node, is_sure(name), usage))
            terms = _terms(node)
            yield from self._literal_secrets(name, node, terms, usage)
            for term in terms:
                waiting += self._sources(name, term, usage)

    def _literal_secrets(
        self, name: str, node: ast.expr, terms: list[ast.expr], usage: Usage
    ) -> Iterator[Secret]:
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 1 and is_sure(name):
            start, end = self._places[node].span_of(node)
            yield Secret(start, end, (self._code[start:end],), f'"{REMOVED}"')
        literals = [term for term in terms if _text(term) or isinstance(term, ast.JoinedStr)]
        texts = [self._value(literal) for literal in literals]
        joined, is_whole = "".join(texts), all(map(_text, terms))
        if is_whole and is_secret(name, joined, usage):
            yield from self._blanked(literals, (joined,), node)
        elif not is_whole and re.search(r"\w", joined) and is_secret(name, joined, "words"):
            yield from self._blanked(literals, (joined, *texts), node)

    def _sources(self, name: str, node: ast.expr, usage: Usage) -> Sequence[tuple[str, ast.expr]]:
        parts: list[ast.expr] = []
        match node:
            case ast.Name(variable) if variable in self._constants and (is_sure(name) or usage == "login"):
                parts = [self._constants[variable]]
            case ast.IfExp(_, body, orelse):
                parts = [body, orelse]
            case ast.BoolOp(_, values):
                parts = values
            case ast.NamedExpr(_, value) | ast.Lambda(_, value) | ast.Subscript(ast.Constant() as value):
                parts = [value]
            case ast.BinOp(_, ast.Mod(), values_to_fill_in):
                parts = [values_to_fill_in]
            case ast.BinOp(repeated, ast.Mult()) if not isinstance(repeated, ast.Name):
                parts = [repeated]
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) if is_sure(name):
                parts = items
            case ast.Dict() if is_sure(name):
                return [(name_within(name, key), value) for key, value in _entries(node)]
            case ast.Call(function, _, keywords) if _name(function) == "dict" and is_sure(name):
                return [(name_within(name, each.arg or ""), each.value) for each in keywords]
            case ast.Call():
                parts = _passed_through(node)
        return [(name, part) for part in parts]

    def _value(self, literal: ast.expr) -> str:
        if isinstance(literal, ast.JoinedStr):
            return "".join(map(_text, literal.values))
        source = self._code[slice(*self._places[literal].span_of(literal))]
        # From the source, since the tree has only ASCII.
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return _text(literal if source.isascii() else ast.Constant(ast.literal_eval(f"({source})")))
        return _text(literal)

    def _blanked(
        self, literals: Sequence[ast.expr], values: tuple[str, ...], whole: ast.expr
    ) -> Iterator[Secret]:
        is_format = isinstance(whole, ast.BinOp) and isinstance(whole.op, ast.Mod)
        for literal in literals:
            for piece in STRING_OR_COMMENT.finditer(self._code, *self._places[literal].span_of(literal)):
                if body := piece["body"]:
                    fields = re.findall(r"%(?:\(\w+\))?[\d.]*[a-z%]", body) if is_format else []
                    yield Secret(*piece.span("body"), values, "".join([blank_body(body), *fields]))
                    values = ()


def _asks_for_an_option(call: ast.Call) -> bool:
    """As `config.get("db", "password")` does of an INI file, where a dictionary would take a default."""
    section, option = map(_text, call.args)
    is_get = (
        isinstance(call.func, ast.Attribute)
        and call.func.attr == "get"
        and _name(call.func.value) != "environ"
    )
    return is_get and not section.isupper() and option.isidentifier()


def _positional(arguments: ast.arguments) -> list[str]:
    return [each.arg for each in (*arguments.posonlyargs, *arguments.args) if each.arg not in ("self", "cls")]


def _terms(node: ast.expr) -> list[ast.expr]:
    """What `+` joins, in order. Of `template % values`, the template and then the whole."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        return [node.left, node]
    terms, waiting = [], [node]
    while waiting:
        match waiting.pop():
            case ast.BinOp(left, ast.Add(), right):
                waiting += [right, left]
            case term:
                terms.append(term)
    return terms
