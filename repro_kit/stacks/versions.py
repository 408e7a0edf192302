"""The release of a stack that has run, from what it said of itself."""

from collections.abc import Mapping
from typing import Any

from repro_kit.stacks.catalog import Number, version_number


def release_number(stack: Mapping[str, Any]) -> Number:
    return version_number(str(stack.get("mxnet_version") or 0))


def are_of_two_majors(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether one is MXNet 2 and the other is earlier."""
    return (release_number(one) >= (2,)) != (release_number(other) >= (2,))
