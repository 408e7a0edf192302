"""cumsum over the axis -1 raises an error when its result is read."""

import mxnet as mx


class Net(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x):
        return F.np.tanh(F.np.cumsum(F.np.sin(x), axis=-1))


mx.npx.set_np()
net = Net()
net.hybridize()
print(net(mx.np.ones((2, 3))))
