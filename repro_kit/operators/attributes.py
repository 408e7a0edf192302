"""An attribute's text, read as MXNet's own parameters read it (dmlc's parameter.h and optional.h, and tuple.h)."""

import contextlib
import re

import numpy as np

Attribute = None | bool | int | float | str | tuple["Attribute", ...]

_WORDS = {"true": True, "false": False, "none": None}  # in any case
_WHOLE = re.compile(r"([+-]?\d+)L?")  # Python 2 wrote a long with an L, and saved symbols keep it
_BRACKETED = re.compile(r"[(\[](.*)[)\]]", re.DOTALL)
_ITEM = re.compile(r"(?:[^,(\[]|[(\[][^)\]]*[)\]])+")


def parsed(text: str) -> Attribute:
    """Anything else, such as the name of a mode, stays text. A boolean may also come as 0 or 1."""
    bare = text.strip()
    if bare.lower() in _WORDS:
        return _WORDS[bare.lower()]
    if whole := _WHOLE.fullmatch(bare):
        return int(whole[1])
    if bracketed := _BRACKETED.fullmatch(bare):
        items = tuple(parsed(item) for item in _ITEM.findall(bracketed[1]) if item.strip())
        return text if any(isinstance(item, str) for item in items) else items
    with contextlib.suppress(ValueError):
        return float(bare)
    return text


def is_default(text: str, declared: str) -> bool:
    """The registry spells a default in its own way: quoted, as a list, and in float32."""
    given, default = parsed(text), parsed(declared.strip("'"))
    if isinstance(given, float) and isinstance(default, float):
        with np.errstate(over="ignore"):
            return bool(np.float32(given) == np.float32(default))
    return given == default
