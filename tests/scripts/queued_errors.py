"""Runs on a stack, from MXNet 1.2. Operators fail in the queue, near each hook that reads an array."""

import mxnet as mx

RELEASE = tuple(map(int, mx.__version__.split(".")[:2]))


class Raises:
    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        assert kind and "scale" in str(error), error
        return True


def failing():
    return mx.nd.random.normal(0, -1, (4, 3))


# It travels to what is computed from it, leaves other arrays alone, and is raised once.
source = failing()
result = source + 1
assert mx.nd.ones(2).asnumpy().sum() == 2
with Raises():
    result.asnumpy()  # meets it
source.asnumpy()

# The hooks read the loss, the gradients and the weights. The script reads none of them.
net = mx.gluon.nn.Dense(2)
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
with mx.autograd.record():
    output = net(failing())
    loss = output.square()
loss.backward()
trainer.step(1)
with Raises():
    output.wait_to_read()  # meets it
loss.asnumpy()

with Raises():
    mx.metric.MAE().update([mx.nd.ones((4, 3))], [failing()])  # meets it

symbol = mx.sym.make_loss(mx.sym.var("x") * 2)
executor = symbol.bind(mx.cpu(), {"x": failing()}, {"x": mx.nd.zeros((4, 3))})
executor.forward(is_train=True)
executor.backward()
with Raises():
    executor.outputs[0].asnumpy()  # meets it

unread = failing()
with Raises():
    mx.nd.waitall() if RELEASE >= (1, 5) else (mx.nd.waitall(), unread.asnumpy())  # meets it

never_read = failing()
assert mx.nd.ones(2).asnumpy().sum() == 2
