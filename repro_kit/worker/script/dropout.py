"""The dropout that a script uses, and turning it off."""

import json
import numbers
from typing import Any, Callable

import mxnet as mx

from .operators import wrap_operators
from .recorder import Recorder

_SOURCES = {"dropout": "dropout", "rnn": "RNN dropout"}
_USUAL_RATES = {"dropout": 0.5, "rnn": 0.0}


def hook_dropout(recorder: Recorder, is_off: bool) -> None:
    def mention(operator: str, rate: Any) -> None:
        if float(rate) > 0:
            recorder.mention(
                _SOURCES[operator.lower()], round(float(rate), 6)
            )  # a loaded graph has float32's

    def hooked(module: str, name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
        def dropping(*args: Any, **kwargs: Any) -> Any:
            is_dropout = name.lower() == "dropout"
            if is_dropout and len(args) > 1 and isinstance(args[1], numbers.Real):
                mention(name, args[1])
                return operator(args[0], 0.0 if is_off else args[1], *args[2:], **kwargs)
            rate = kwargs.get("p", _USUAL_RATES[name.lower()])
            if isinstance(rate, (numbers.Real, str)):
                mention(name, rate)
                kwargs.update({"p": 0.0} if is_off else {})
            return operator(*args, **kwargs)

        return dropping

    wrap_operators(("Dropout", "RNN", "dropout", "rnn"), hooked)
    from_json = getattr(mx.sym, "load_json", None) or mx.sym.fromjson

    def hooked_loading(module: str, name: str, load: Callable[..., Any]) -> Any:
        def loading(*args: Any, **kwargs: Any) -> Any:
            symbol = load(*args, **kwargs)
            graph = json.loads(symbol.tojson())
            nodes = [node for node in graph["nodes"] if node["op"] in ("Dropout", "RNN")]
            for node in nodes:
                attributes = node.setdefault("attr" if "attr" in node else "attrs", {})
                mention(node["op"], attributes.get("p", _USUAL_RATES[node["op"].lower()]))
                attributes["p"] = "0"
            return from_json(json.dumps(graph)) if nodes and is_off else symbol

        return loading if module in ("mxnet.symbol", "mxnet.symbol.symbol") else None

    wrap_operators(("load", "load_json", "fromjson"), hooked_loading)
