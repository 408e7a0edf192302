"""The facts about a block's cached op that decide which of its flags can act."""

import json
from typing import Any, Dict

_USUAL_INLINE_LIMIT = 2
# They have no FInferShape: the shape of their output depends on the values of their input.
_DYNAMIC_SHAPE = {"_contrib_boolean_mask", "_npi_bincount", "_npi_unique", "_npx_nonzero", "_while_loop"}


def cached_op_facts(block: Any) -> Dict[str, Any]:
    flags = dict(getattr(block, "_flags", ()))  # none before 1.1
    nodes = json.loads(block._cached_graph[1].tojson())["nodes"]
    operators = [node["op"] for node in nodes if node["op"] != "null"]
    is_static = bool(flags.get("static_alloc"))
    is_small = len(operators) <= int(flags.get("inline_limit", _USUAL_INLINE_LIMIT))
    return {
        "operators": len(operators),
        "static_alloc": is_static,
        "static_shape": bool(flags.get("static_shape")),
        "inlined": bool(hasattr(block, "_flags") and is_small and not is_static),
        "dynamic_shape": bool(_DYNAMIC_SHAPE.intersection(operators)),
    }
