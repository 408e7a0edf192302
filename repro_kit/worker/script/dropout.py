"""The rates of dropout that a script asks for, and turning it off."""

import json
from typing import Any, Callable

import mxnet as mx

from .. import protocol
from ..dropouts import OPERATORS, Site, attributes_of, has_a_positional_rate, site_of, site_of_call
from .operators import wrap_operators
from .recorder import Recorder


def hook_dropout(recorder: Recorder, is_off: bool) -> None:
    def mention(site: Site) -> None:
        if site.rate:
            recorder.mention("dropout" if site.kind == "dropout" else "RNN dropout", site.rate)

    def hooked(module: str, name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
        def dropping(*args: Any, **kwargs: Any) -> Any:
            with recorder.guard(protocol.DROPOUT, is_a_change=is_off):
                mention(site_of_call(name, args, kwargs))
                if is_off and has_a_positional_rate(name, args):
                    args = (args[0], 0.0, *args[2:])
                elif is_off:
                    kwargs["p"] = 0.0
            return operator(*args, **kwargs)

        return dropping

    wrap_operators(OPERATORS, hooked)
    from_json = getattr(mx.sym, "load_json", None) or mx.sym.fromjson

    def hooked_loading(module: str, name: str, load: Callable[..., Any]) -> Any:
        def loading(*args: Any, **kwargs: Any) -> Any:
            symbol = load(*args, **kwargs)
            with recorder.guard(protocol.DROPOUT, is_a_change=is_off):
                graph = json.loads(symbol.tojson())
                nodes = [node for node in graph["nodes"] if node["op"] in ("Dropout", "RNN")]
                for node in nodes:
                    mention(site_of(node["op"], attributes_of(node)))
                    node.setdefault("attr" if "attr" in node else "attrs", {})["p"] = "0"
                if nodes and is_off:
                    symbol = from_json(json.dumps(graph))
            return symbol

        return loading if module in ("mxnet.symbol", "mxnet.symbol.symbol") else None

    wrap_operators(("load", "load_json", "fromjson"), hooked_loading)
