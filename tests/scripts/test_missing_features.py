"""What a release lacks is looked up in it, and the rest is a failure. These are the releases' real errors."""

import functools
import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import QUICK_BUILDS

from repro_kit import Listener
from repro_kit.programs.script.failures import ending_of_error, with_last_words
from repro_kit.record.ending import Ending
from repro_kit.runs.plan import stack_plan
from repro_kit.worker.protocol import Raised

HEADER = "import sys, mxnet as mx, numpy as np; x = mx.nd.ones((2, 3))\n"
GRAPH = "mx.sym.load_json(mx.sym.exp(mx.sym.Variable('x')).tojson().replace('\"exp\"', '\"erf\"'))"
OWN_BLOCK = "class Net(mx.gluon.Block):\n    def __init__(self): super().__init__({})\n    {}\nNet(){}"
HYBRIDIZED = "net = mx.gluon.nn.Dense(1); net.initialize(); net.hybridize(static_alloc=True); net(x)"
GRADIENT = "x.attach_grad()\nwith mx.autograd.record(): y = {}\ny.backward()"
ERRORS = {
    "1.0.0.post4": {
        "lacked": [
            "from mxnet import np",
            "import mxnet.numpy",
            "import importlib; importlib.import_module('mxnet.runtime')",
            "mx.gluon.nn.GELU()",
            "x.sum().as_np_ndarray()",
            "mx.gluon.Block.load_parameters",
            OWN_BLOCK.format("", "pass", ".save_parameters('f')"),
            "x @ x",
            "abs(mx.sym.Variable('x'))",
            "float(x.sum())",
            "mx.gluon.Trainer([], 'sgd',\n    update_on_kvstore=False,\n)",
            "mx.gluon.Trainer([], 'sgd', None, 'device', None, False)",
            "mx.gluon.nn.Dense(1).hybridize(static_alloc=True)",
            "mx.gluon.nn.Dense(1, dtype='float32')",  # which it passes on to its base class
            "mx.optimizer.create('sgd', lazy_update=True)",
            OWN_BLOCK.format("name='net'", "pass", ""),
            "mx.optimizer.create('lamb')",
            "mx.gluon.Trainer([], 'signum')",
            "mx.metric.create('mcc')",
            "mx.init.create('truncnorm')",
            "mx.gluon.model_zoo.vision.get_model('mobilenetv2_1.0')",
            "x.astype(bool)",
            "mx.nd.LeakyReLU(x, act_type='gelu')",
            "mx.sym.softmax(mx.sym.Variable('x'), temperature=2)",
            GRAPH,
            "x.copyto(mx.gpu())",
            "try: mx.nd.erf\nexcept AttributeError: raise RuntimeError('needs a newer MXNet')",
            "try: mx.nd.erf\nexcept AttributeError: sys.exit('needs a newer MXNet')",
        ],
        "declined": [
            "mx.nd.take(x, mx.nd.zeros(1), axis=1)",
            "mx.nd.argmax(x, axis=(0, 1))",
            "x[None]",
            "mx.sym.Variable('x').__iadd__(1)",
        ],
        "raised": [
            "raise NotImplementedError",
            "raise ValueError('not supported')",
            "raise mx.MXNetError('Cannot find argument')",
            "raise TypeError('f() takes 1 positional argument but 2 were given')",
            "raise ImportError('no good')",
            "raise AttributeError(\"module 'mxnet' has no attribute 'nd'\")",
            "def f(one): pass\nf(1, 2)",
            "def f(one): pass\nf(x.sum(), two=2)",
            "x.grad.asnumpy()",
            "[x].asnumpy()",
            "x + None",
            "x.shape()",
            "x.shape[0][0]",
            "mx.nd.dot(x, x)",
            "mx.nd.add_n(x, 1)",
            OWN_BLOCK.format("", "def forward(self, one, two): pass", "(x)"),
            OWN_BLOCK.format("", "def build(self): self.body = 1", ".body"),
            "net = mx.gluon.nn.Dense(1); del net._children; net.collect_params()",
            "try: mx.nd.erf\nexcept AttributeError: mx.nd.dot(x, x)",
            "try: mx.nd.erf\nexcept AttributeError: assert x.sum() == 0",
        ],
        "package": [
            "import not_there",
            "try: import not_there\nexcept ImportError: raise ImportError('get it')",
        ],
    },
    "1.9.1": {
        "lacked": [
            "mx.nd.LeakyReLU(x, act_type='mish')",
            "mx.nd.softmax(x, sharpness=2)",
            "mx.gluon.nn.Dense(1, device=None)",
            "mx.optimizer.create('adabelief')",
            GRAPH.replace("erf", "unheard_of"),
            "x.copyto(mx.gpu())",
            GRADIENT.format("mx.nd.contrib.getnnz(x.tostype('csr'))"),
        ],
        "declined": ["mx.nd.dot(x.astype('int32'), x.T.astype('int32')).asnumpy()"],
        "raised": ["mx.nd.dot(x, x)", "mx.nd.FullyConnected(x, x, x, num_hidden=5)"],
    },
    "0.9.5.post2": {
        "lacked": [
            "from mxnet import autograd",
            "mx.metric.create('perplexity')",
            "mx.optimizer.create('nadam')",
            "mx.nd.Activation(x, act_type='softsign')",
            "mx.sym.FullyConnected(mx.sym.Variable('x'), num_hidden=1, flatten=False)",
        ]
    },
    "1.1.0.post0": {"lacked": [HYBRIDIZED]},
    "2.0.0b1": {
        "lacked": ["mx.gluon.nn.HybridSequential().name_scope()", "mx.gluon.nn.Dense(1, prefix='a')"]
    },
}


@functools.cache
def endings_on(release):
    sources = [source for listed in ERRORS[release].values() for source in listed]
    stack = stack_plan({"mxnet": release}).stack(Listener())
    with tempfile.TemporaryDirectory() as folder:
        scripts = [Path(folder, f"{number}.py") for number in range(len(sources))]
        for script, source in zip(scripts, sources, strict=True):
            script.write_text(HEADER + source)
        command = [stack.python, Path(__file__).with_name("errors_in_stack.py"), *scripts]
        printed = subprocess.check_output(command, env=stack.environment(), cwd=folder)
    errors = json.loads(printed.splitlines()[-1])
    endings = [ending_of_error(Raised(*error)) if error else Ending() for error in errors]
    return dict(zip(sources, endings, strict=True))


@pytest.mark.parametrize(
    ("release", "source", "right"),
    [
        pytest.param(release, source, right, marks=() if release in QUICK_BUILDS else pytest.mark.full)
        for release, kinds in ERRORS.items()
        for right, sources in kinds.items()
        for source in sources
    ],
)
def test_an_error_is_put_down_to_what_the_release_has(release, source, right):
    ending = endings_on(release)[source]
    assert (ending.way_out or ("declined" if ending.declined else ending.how)) == right, ending


def test_a_scripts_own_words_excuse_no_release(compared):
    source = "if BAD: raise NotImplementedError('this type is not supported')"
    assert compared(source, against="mxnet=1.5.0 env.SIDE=good").verdict == "crashes"


def test_only_an_older_release_may_decline_an_input(compared):
    source = "print(mx.nd.take(mx.nd.ones((2, 3)), mx.nd.zeros(1), axis=int(BAD)).sum())"
    assert compared(source).verdict == "crashes"
    assert compared(source, against="mxnet=1.5.0 env.SIDE=good").verdict == "cannot-tell"


def test_an_older_release_may_decline_by_an_abort(compared):
    source = """
        data, weights, state = mx.nd.ones((1, 1, 1)), mx.nd.ones(16), mx.nd.ones((1, 1, 1))
        print(mx.nd.RNN(data, weights, state, state, state_size=1, num_layers=1, mode="lstm"))
    """
    result = compared(source, against="mxnet=1.5.0")
    assert result.verdict == "cannot-tell" and "RNN is only available for gpu" in result.finding


@pytest.mark.parametrize(
    "output",
    [
        "  what():  [12:00:01] mkldnn_base.cc:290: Unsupported MKLDNN dimensions: 3",
        "[12:00:01] a.cc:1: not supported, so...\n  what():  [12:00:02] b.cc:2: Check failed: a == b",
        "[12:00:01] a.cc:1: not supported, so...\ndouble free or corruption",
    ],
)
def test_other_aborts_decline_nothing(output):
    assert not with_last_words(Ending("died", 6), output).declined


@pytest.mark.parametrize(("other_test", "verdict"), [("pass", "cannot-tell"), ("assert not BAD", "crashes")])
def test_a_test_runner_lacks_a_feature_only_if_nothing_else_failed(compared, other_test, verdict):
    source = f"""
        import unittest
        class Test(unittest.TestCase):
            def test_new(self): BAD and mx.nd.erf(mx.nd.ones(1))
            def test_other(self): {other_test}
        unittest.main()
    """
    assert compared(source).verdict == verdict
