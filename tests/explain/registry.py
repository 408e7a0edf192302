"""What a release says of its own operators and optimizers. This runs in the stack, so it is Python 3.6."""

import ctypes
import inspect
import json

import mxnet as mx

LIB = mx.base._LIB


def handle_of(name):
    handle = ctypes.c_void_p()
    LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle))
    return handle


def operators():
    """For each registered name, its arguments with their declared types, and the name of its count of inputs."""
    total, every, found = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)(), {}
    LIB.MXListAllOpNames(ctypes.byref(total), ctypes.byref(every))
    for alias in [every[at].decode() for at in range(total.value)]:
        name, text, variadic, returns = (ctypes.c_char_p() for _ in range(4))
        names, types, helps = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
        count = ctypes.c_uint()
        answers = (name, text, count, names, types, helps, variadic, returns)
        LIB.MXSymbolGetAtomicSymbolInfo(handle_of(alias), *map(ctypes.byref, answers))
        declared = {names[at].decode(): types[at].decode() for at in range(count.value)}
        found[name.value.decode()] = [declared, (variadic.value or b"").decode()]
    return json.dumps(found)


def optimizers():
    """For each class, the arguments of its constructors."""
    return json.dumps(
        {
            each.__name__: sorted(
                {name for base in each.__mro__[:-1] for name in inspect.signature(base.__init__).parameters}
                - {"self", "kwargs"}
            )
            for each in mx.optimizer.Optimizer.opt_registry.values()
        }
    )


def fitting(proposals, wanted):
    """For each operator, the first few proposals that it accepts: their number, inputs' shapes and outputs."""
    found = {}
    for op, own in proposals.items():
        if hasattr(mx, "set_np_shape"):
            mx.set_np_shape(op.startswith("_np"))
        found[op] = []
        for number, (attributes, shapes) in enumerate(own):
            try:
                found[op].append([number, *fitted(op, attributes, shapes)])
            except mx.base.MXNetError:
                continue
            if len(found[op]) == wanted:
                break
    return json.dumps(found)


def fitted(op, attributes, proposed):
    """A proposed shape is used only for an input whose own does not follow from those before it."""
    made = ctypes.c_void_p()
    keys, texts = (
        (ctypes.c_char_p * len(attributes))(*(each.encode() for each in words))
        for words in (attributes.keys(), attributes.values())
    )
    mx.base.check_call(
        LIB.MXSymbolCreateAtomicSymbol(handle_of(op), len(attributes), keys, texts, ctypes.byref(made))
    )
    symbol, known = mx.sym.Symbol(made), {}
    symbol._compose(name="op")
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    for at, name in enumerate(names):
        try:
            arguments, _, states = symbol.infer_shape_partial(**known) if known else (None, None, None)
        except mx.base.MXNetError:  # many operators want every shape at once
            arguments = None
        inferred = (arguments + states)[at] if arguments else None
        is_known = inferred and min(inferred) > 0
        known[name] = tuple(map(int, inferred if is_known else proposed[min(at, len(proposed) - 1)]))
    symbol.infer_shape_partial(**known)
    return [known[name] for name in names], len(symbol.list_outputs())
