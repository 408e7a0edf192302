"""One convolution sees images of 600 different sizes."""

import mxnet as mx

conv = mx.gluon.nn.Conv2D(16, 3, in_channels=16)
conv.initialize(mx.init.Constant(0.01))
for i in range(601):
    conv(mx.nd.ones((1, 16, 20 + i % 25, 20 + i // 25))).wait_to_read()
