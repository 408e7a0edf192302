"""A small model with an attention mask. Its arguments say how it is run, and what goes wrong at update 231."""

import sys

import mxnet as mx
import numpy as np

way, trouble = sys.argv[1:]
LATE = 230


class Net(mx.gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.scores = mx.gluon.nn.Dense(4, in_units=4)
        self.dropout = mx.gluon.nn.Dropout(0.2)

    def hybrid_forward(self, F, x, mask, keep):
        attention = F.softmax(self.dropout(self.scores(x)) + mask)
        if trouble == "prod":
            return F.prod((attention + 1) * keep, axis=1)  # prod
        return F.sqrt(F.sum(F.square(attention * keep), axis=1))  # sqrt


def batch(step):
    x, keep = np.random.RandomState(step).randn(4, 4), np.ones((4, 4))
    mask = np.triu(np.full((4, 4), -np.inf), 1)
    if step == LATE and trouble in ("sqrt", "prod"):
        keep[2] = 0
    if step == LATE and trouble == "data":
        x[1, 1] = np.nan
    if step == LATE and trouble == "row":
        mask[2] = -np.inf
    return [mx.nd.array(each) for each in (x, mask, keep)]  # data


net = Net()
if way == "module":
    names = ("x", "mask", "keep")
    module = mx.mod.Module(mx.sym.MakeLoss(net(*map(mx.sym.var, names))), names, None)
    module.bind([(name, (4, 4)) for name in names])
    module.init_params()
    module.init_optimizer()
    for step in range(LATE + 30):
        module.forward_backward(mx.io.DataBatch(batch(step)))
        module.update()
else:
    net.initialize()
    net.hybridize(way == "hybridized")
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    for step in range(LATE + 30):
        with mx.autograd.record():
            loss = net(*batch(step))
        loss.backward()
        trainer.step(4)
