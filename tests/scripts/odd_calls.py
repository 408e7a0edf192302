"""Runs on a stack. It calls what the kit hooks in the less usual ways, with the less usual arrays."""

import importlib.util
import inspect
import os
import pickle
import random
import threading
import warnings

import numpy as np

assert importlib.util.find_spec("mxnet")
mx = importlib.import_module("mxnet")
RELEASE = tuple(map(int, mx.__version__.split(".")[:2]))
metrics = getattr(mx, "metric", None) or mx.gluon.metric
np.seterr(all="raise")
warnings.simplefilter("error", RuntimeWarning)


def raises(kind, function, *args):
    try:
        function(*args)
    except kind:
        return True
    return False


def differentiate(array):
    array.attach_grad()
    with mx.autograd.record():
        head = array * 1
    mx.autograd.backward(heads=[head])


# Names, signatures and pickles.
for function in (mx.nd.random.uniform, mx.nd.save, mx.autograd.backward, os.remove):
    assert pickle.loads(pickle.dumps(function)) is function, function
assert mx.nd.NDArray.backward.__name__ == "backward"
assert inspect.getfullargspec(mx.init.Initializer.__call__).args == ["self", "desc", "arr"]
assert "num_workers" in inspect.signature(mx.gluon.data.DataLoader).parameters
assert np.random.seed.__self__ is np.random.rand.__self__


class Keeper:
    shuffle, seed = np.random.shuffle, random.seed


Keeper().shuffle([1, 2])
Keeper().seed(1)

# Keywords.
random.shuffle(x=[1, 2])
random.seed(version=2, a=3)
np.random.seed(seed=[1, 2])
mx.random.seed(seed_state=4)
assert raises(ValueError, mx.random.seed, "four")
assert raises((TypeError, ValueError), open, "a\0b", "w")
weight = mx.nd.zeros((2, 2))
mx.init.One()(desc=mx.init.InitDesc("fc_weight"), arr=weight)
mx.nd.save(fname="weight", data={"w": weight})
metrics.MAE().update(preds=[weight], labels=[weight])
assert abs(mx.nd.random_exponential(lam=10, shape=2000).asnumpy().mean() - 0.1) < 0.02
assert abs(mx.nd.random.exponential(10, shape=2000, out=None).asnumpy().mean() - 10) < 2
assert mx.nd.sample_normal(mu=mx.nd.array([50]), sigma=mx.nd.array([1]), shape=1)[0].asscalar() > 40
if RELEASE < (2, 0):
    module = mx.mod.Module(mx.sym.LinearRegressionOutput(mx.sym.var("data"), name="softmax"))
    module.bind([("data", (2, 2))], [("softmax_label", (2, 2))])
    module.init_params()
    module.forward(is_train=False, data_batch=mx.io.DataBatch([weight], [weight]))
    module.forward_backward(mx.io.DataBatch([weight], [weight]))

# Arrays.
for dtype in ("uint8", "int32", "float16", "float64", *(["int64"] if RELEASE >= (1, 2) else [])):
    mx.nd.save("odd", mx.nd.ones(5000, dtype=dtype))
    assert mx.nd.random.uniform(shape=(1,) * 6).ndim == 6
differentiate(mx.nd.array([np.inf, -np.inf, np.nan] * 2000))
for storage in ("csr", "row_sparse") if RELEASE < (2, 0) else ():
    mx.nd.save("odd", weight.tostype(storage))
if RELEASE >= (1, 6):
    with mx.util.np_shape(True):
        for shape in ((), (0, 3), (3000,)):
            differentiate(mx.np.random.uniform(size=shape))
            assert (mx.np.ones(shape) > 0).asnumpy().all()
        mx.np.random.shuffle(mx.np.arange(4))

# Threads: the script's, a data loader's, and the one that MXNet runs a custom operator on.
drawn = []
threads = [
    threading.Thread(target=lambda: drawn.append(mx.nd.random.normal(shape=3).asnumpy())) for _ in range(3)
]
for thread in threads:
    thread.start()
    thread.join()
assert len(drawn) == 3
if RELEASE >= (1, 4):
    loader = mx.gluon.data.DataLoader(np.ones((4, 2)), 2, num_workers=1, thread_pool=True)
    batches = iter(loader)
    assert inspect.isgenerator(batches) or len(batches) == 2
    assert len(list(batches)) == 2


class Noise(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], mx.nd.random.uniform(1, 2, in_data[0].shape))


@mx.operator.register("noise")
class NoiseProperties(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Noise()


if (1, 2) <= RELEASE < (2, 0):
    assert mx.nd.Custom(weight, op_type="noise").asnumpy().min() >= 1
