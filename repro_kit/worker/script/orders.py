"""The orders that MXNet and GluonNLP put a script's data in. In a deterministic run they leave it as it is."""

import inspect
import random
import sys
from typing import Any, Iterator

import mxnet as mx
import numpy as np

from ..sketch import signed_sums
from .callers import owner
from .operators import wrap_operators
from .recorder import Recorder

_SHUFFLING_ITERATORS = ("MNISTIter", "ImageRecordIter", "ImageRecordUInt8Iter", "ImageDetRecordIter")
_AUGMENTATIONS = ("rand_crop", "rand_mirror", "random_resized_crop")
_BATCHES_KEPT, _LOADED_BATCHES_KEPT = 3, 100


def hook_orders(recorder: Recorder, keeps_order: bool) -> None:
    """Data iterators shuffle with Python's or NumPy's stream, at moments that differ between releases."""

    def hooked(shuffle: Any) -> Any:
        def shuffling(items: Any, *args: Any, **kwargs: Any) -> None:
            is_the_librarys = owner(sys._getframe(1)) in ("mxnet", "gluonnlp")
            if not (is_the_librarys and keeps_order):
                shuffle(items, *args, **kwargs)
            if is_the_librarys:
                # Indices tell the order. Other items would print their addresses.
                start = [int(item) for item in items[:32] if isinstance(item, (int, np.integer))]
                recorder.keep_order([len(items), *start])

        return shuffling

    random.shuffle, np.random.shuffle = hooked(random.shuffle), hooked(np.random.shuffle)

    def hooked_iterator(module: str, name: str, create: Any) -> Any:
        def creating(*args: Any, **kwargs: Any) -> Any:
            shuffles = kwargs.get("shuffle", name == "MNISTIter") or any(map(kwargs.get, _AUGMENTATIONS))
            if keeps_order:
                kwargs.update({option: False for option in _AUGMENTATIONS if option in kwargs}, shuffle=False)
            iterator = create(*args, **kwargs)
            iterator._repro_shuffles = shuffles
            return iterator

        return creating

    wrap_operators(_SHUFFLING_ITERATORS, hooked_iterator)
    get_data = mx.io.MXDataIter.getdata

    def keeping_order(iterator: Any) -> Any:
        data = get_data(iterator)
        if getattr(iterator, "_repro_shuffles", False) and recorder.count(iterator) <= _BATCHES_KEPT:
            recorder.keep_order([round(float(row.mean()), 3) for row in data.asnumpy()[:32]])
        return data

    mx.io.MXDataIter.getdata = keeping_order
    if hasattr(mx, "gluon"):
        _hook_loaders(mx.gluon.data.DataLoader, recorder, keeps_order)


def _hook_loaders(loader: Any, recorder: Recorder, keeps_order: bool) -> None:
    """Which worker takes a batch is a race, and decides the random transforms that it gets."""
    create, iterate = loader.__init__, loader.__iter__

    def creating(*args: Any, **kwargs: Any) -> None:
        given = inspect.signature(create).bind(*args, **kwargs)
        args[0]._repro_has_workers = given.arguments.get("num_workers", 0) > 0
        if keeps_order and args[0]._repro_has_workers:
            given.arguments["num_workers"] = 0
        create(*given.args, **given.kwargs)

    def fingerprinted(batches: Any) -> Iterator[Any]:
        for batch in batches:
            first = batch[0] if isinstance(batch, (list, tuple)) and batch else batch
            if isinstance(first, mx.nd.NDArray) and recorder.count("batches") <= _LOADED_BATCHES_KEPT:
                recorder.keep_order(
                    ["{:.4g}".format(each) for each in signed_sums(first.asnumpy().ravel())[:4]]
                )
            yield batch

    def iterating(self: Any) -> Any:
        return fingerprinted(iterate(self)) if getattr(self, "_repro_has_workers", False) else iterate(self)

    loader.__init__, loader.__iter__ = creating, iterating
