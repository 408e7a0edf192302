import mxnet as mx

y = mx.nd.relu(mx.nd.array([float("nan"), 1.0, -2.0]))
print("the sum is", y.asnumpy().sum())
