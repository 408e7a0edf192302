"""A small network trained with Nesterov momentum."""
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

rng = np.random.RandomState(0)
features = rng.randn(64, 10)
x = nd.array(features)
y = nd.array(np.sin(features[:, :2]) + features[:, 2:4] * features[:, 4:6])

net = nn.HybridSequential()
with net.name_scope():
    net.add(nn.Dense(16, activation="tanh", in_units=10))
    net.add(nn.Dense(2, in_units=16))
net.collect_params().initialize()
for name, param in net.collect_params().items():
    if name.endswith("weight"):
        fan_in = np.prod(param.shape[1:])
        param.set_data(nd.array(rng.randn(*param.shape) / np.sqrt(fan_in)))
trainer = gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.05, "momentum": 0.9})

for step in range(20):
    with autograd.record():
        loss = nd.mean(nd.square(net(x) - y))
    loss.backward()
    trainer.step(1)
    print("step %d loss=%.7f" % (step, loss.asscalar()))
