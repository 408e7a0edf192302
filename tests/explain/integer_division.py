"""Dividing whole numbers by zero kills the process with SIGFPE."""

import mxnet as mx


class Net(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x, y):
        return F.abs(F.broadcast_div(F.abs(x), y))


net = Net()
net.hybridize()
print(net(mx.nd.ones((2, 3), dtype="int32"), mx.nd.zeros((2, 3), dtype="int32")))
