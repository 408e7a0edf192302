"""A healthy script. With balanced labels and small weights, the last bias has a gradient of almost 0."""

import mxnet as mx
import numpy as np
from mxnet.gluon import nn

mx.random.seed(0)
draws = np.random.RandomState(0)
net = nn.Sequential()
net.add(nn.Dense(5, activation="tanh"), nn.Dense(3, activation="tanh"), nn.Dense(2))
net.initialize(mx.init.Normal(0.02))
cross_entropy = mx.gluon.loss.SoftmaxCrossEntropyLoss()
real, fake = mx.nd.array(draws.randn(4, 2)), mx.nd.array(draws.randn(4, 2) * 0.02)
with mx.autograd.record():
    loss = cross_entropy(net(real), mx.nd.ones(4)) + cross_entropy(net(fake), mx.nd.zeros(4))
loss.backward()
print(net[2].bias.grad())
