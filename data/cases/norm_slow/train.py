"""A linear model is trained by hand, and its gradient is clipped to a norm of one."""

import mxnet as mx

inputs = mx.nd.sin(mx.nd.arange(4 * 300)).reshape((4, 300))
targets = mx.nd.cos(mx.nd.arange(4 * 1000)).reshape((4, 1000))
weights = mx.nd.zeros((300, 1000))
for _ in range(100):
    errors = mx.nd.dot(inputs, weights) - targets
    gradient = mx.nd.dot(inputs, errors, transpose_a=True)
    norm = float(mx.nd.norm(gradient).asscalar())
    mx.nd.sgd_update(weights, gradient, lr=0.001 / max(1, norm), out=weights)
