"""A release's name in a label."""

import re
from collections.abc import Iterable

_POST = re.compile(r"(?<=\d)\.post\d+$")
# PyPI has no other Linux build of these.
_SOLE_BUILDS = ("0.9.5.post2", "1.8.0.post0", "0.9.0.post0")


def short_name(name: str, beside: Iterable[str] | None = None) -> str:
    """Without `.post0` where that tells nothing apart: from the names `beside` it, or else from any release."""
    short = _POST.sub("", name)
    if beside is None:
        return short if name in _SOLE_BUILDS else name
    return name if any(other != name and _POST.sub("", other) == short for other in beside) else short
