"""A search's commands as they must read in an unpacked report, where the files have other names."""

import shlex
from collections.abc import Mapping
from typing import Any

_Parts = dict[str, list[str]]  # a command's words, by the flag that they go with
_COMMANDS = ("command", "nearest_passing", "next_command")
_WORKLOAD, _SCRIPT_ARGS = "", "--"


def with_moved_commands(found: Mapping[str, Any], run_here: str, run_there: str) -> dict[str, Any]:
    """Whatever travelling changed in the run's own command is changed alike, wherever the search's has the same."""
    here, there = (_parts(shlex.split(command)[2:]) for command in (run_here, run_there))
    return {
        key: _moved(value, here, there) if key in _COMMANDS and isinstance(value, str) else value
        for key, value in found.items()
    }


def _moved(command: str, here: _Parts, there: _Parts) -> str:
    words = shlex.split(command)
    parts = _parts(words[2:])
    if parts.get(_WORKLOAD) != here[_WORKLOAD]:  # it is about another run
        return command
    for flag in here | there:
        if parts.get(flag) == here.get(flag):
            parts[flag] = there.get(flag, [])
    for_the_script = parts.pop(_SCRIPT_ARGS, [])
    return shlex.join([*words[:2], *(word for part in parts.values() for word in part), *for_the_script])


def _parts(words: list[str]) -> _Parts:
    parts: _Parts = {}
    flag = _WORKLOAD
    for word in words:
        if word.startswith("--") and flag != _SCRIPT_ARGS:
            flag = word.partition("=")[0]
        parts.setdefault(flag, []).append(word)
    return parts
