"""Supplying the names that a snippet never imports."""

import functools
import importlib
import sys
import types
from typing import Any, Callable, Dict, Optional

from ...protocol import NAME, Adaptation
from ..recorder import Recorder

_FUNCTIONS: Dict[str, Callable[..., Any]] = {
    "xrange": lambda *bounds: range(*map(int, bounds)),  # in Python 2, `n / 2` was a whole number
    "reduce": functools.reduce,
}


def supplied(names: Dict[str, Optional[str]], recorder: Recorder) -> Dict[str, Any]:
    """A module is imported when it is first used. So a name in a branch that never runs changes nothing."""
    return {
        name: _Module(name, module, recorder) if module else _function(name, recorder)
        for name, module in names.items()
    }


class _Module(types.ModuleType):
    """It puts the real module in its own place."""

    def __init__(self, name: str, module: str, recorder: Recorder) -> None:
        super().__init__(module)
        self._name_in_the_script, self._recorder = name, recorder

    def __getattr__(self, attribute: str) -> Any:
        self._recorder.say_once(Adaptation(NAME, self._name_in_the_script))
        module = importlib.import_module(self.__name__)
        script = sys._getframe(1).f_globals
        if script.get(self._name_in_the_script) is self:
            script[self._name_in_the_script] = module
        return getattr(module, attribute)


def _function(name: str, recorder: Recorder) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        recorder.say_once(Adaptation(NAME, name))
        return _FUNCTIONS[name](*args)

    return function
