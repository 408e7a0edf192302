"""Finding the secrets among a script's arguments."""

import ast
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from repro_kit.redact.names import REMOVED, is_secret, is_sure
from repro_kit.redact.python_source import passages

FlagNames = Mapping[str, str]  # what each one-letter flag stands for
_LOGIN_FLAGS = ("-u", "--user", "--auth", "--login")
_LOGIN = re.compile(r"[A-Za-z][\w.@-]*:(?P<password>[^/].*)")
_SMALL_NUMBER = re.compile(r"-?(?:\d{1,3}|\d*\.\d+|[\d.]+e-?\d+)")


def flag_names(sources: Iterable[str]) -> dict[str, str]:
    """As the code declares them to argparse, optparse or click."""
    trees = (passage.tree for code in sources for passage in passages(code) if passage.tree)
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    names: dict[str, str] = {}
    for call in calls:
        if re.search(r"(add_argument|option)$", ast.unparse(call.func)):
            names |= _declared_by(call)
    return names


def _declared_by(call: ast.Call) -> dict[str, str]:
    flags = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
    options = {
        each.arg: str(each.value.value) for each in call.keywords if isinstance(each.value, ast.Constant)
    }
    names = [flag for flag in flags if flag.startswith("--")]
    names += [options[option] for option in ("dest", "metavar") if option in options]
    if not names:
        names = [word for word in re.findall(r"\w+", options.get("help", "")) if is_sure(word)]
    if not names:
        return {}
    name = next(filter(is_sure, names), names[0])
    return {flag: name for flag in flags if re.fullmatch(r"-\w", flag)}


def secret_arguments(args: Sequence[str], names: FlagNames | None = None) -> dict[int, str]:
    """By position, the secret that is the word, as in `--password x`, or that ends it, as in `password=x`."""
    found = {}
    for at, word in enumerate(args):
        readings = []
        if at and re.fullmatch(r"-[\w.-]+", args[at - 1]) and not word.startswith("--"):
            readings.append((args[at - 1], word))
        if joined := re.fullmatch(r"(?s)([\w.+-]+)=(.*)", word):
            readings.append((joined[1], joined[2]))
        if glued := re.fullmatch(r"(?s)(-\w)([^=].*)", word):
            readings.append((glued[1], glued[2]))
        for flag, value in readings:
            if flag in _LOGIN_FLAGS and (login := _LOGIN.fullmatch(value)):
                flag, value = "password", login["password"]
            if _is_secret_value(flag, value, names or {}):
                found[at] = value
                break
    return found


def _is_secret_value(flag: str, value: str, names: FlagNames) -> bool:
    """Unless the code says what `-p` is, it is a password, as for mysql and sshpass."""
    if flag == "-p" and flag not in names:
        is_harmless = _SMALL_NUMBER.fullmatch(value) or os.path.exists(value) or re.fullmatch(r"-\w", value)
        return not is_harmless and is_secret("password", value)
    return is_secret(names.get(flag, flag), value)


def without_secret_arguments(args: Sequence[str], names: FlagNames | None = None) -> list[str]:
    secrets = secret_arguments(args, names)
    return [
        word.removesuffix(secrets[at]) + REMOVED if at in secrets else word for at, word in enumerate(args)
    ]
