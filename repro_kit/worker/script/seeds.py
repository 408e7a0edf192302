"""Other draws from MXNet's own random stream, whichever seed the script sets."""

import mxnet as mx


def shift_seeds(offset: int) -> None:
    seed = mx.random.seed
    mx.random.seed = lambda value, *args, **kwargs: seed(value + offset, *args, **kwargs)
