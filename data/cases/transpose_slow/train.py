"""A cube of a million numbers is turned, again and again."""

import mxnet as mx

cube = mx.nd.ones((100, 100, 100))
for _ in range(40):
    turned = mx.nd.transpose(cube, (2, 0, 1))
    mx.nd.waitall()
