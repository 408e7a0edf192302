import mxnet as mx
import numpy as np

x, y = mx.nd.array(np.random.randn(16, 4)), mx.nd.array(np.random.randn(16, 1))
net = mx.gluon.nn.Sequential()
net.add(mx.gluon.nn.Dropout(0.25), mx.gluon.nn.Dense(1, in_units=4))
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.05, "momentum": 0.9})
for step in range(1, 7):
    with mx.autograd.record():
        loss = mx.nd.mean(mx.nd.square(net(x) - y))
    loss.backward()
    trainer.step(1)
    print("step", step, "loss", loss.asscalar())
raise SystemExit(3)
