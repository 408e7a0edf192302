"""A stored baseline's curves, trained again in float64 from the same weights and batches."""

from collections import Counter, defaultdict

import numpy as np
import torch
from independent import torch_models, torch_optimizers

from repro_kit.core.events import Listener
from repro_kit.programs.builtin.prepared import prepare

# The model, the steps of warm-up, and the prefix of the evaluation's metrics.
_WORKLOADS = {
    "bert-pretrain": ("Bert", 10, "eval_"),
    "bert-rte": ("Bert", 10, "dev_"),
    "ptb-lm": ("WordModel", 1, "eval_"),
}


def recompute(baseline, model=None, optimizer=None):
    """Metric -> values. `model` and `optimizer` name a stand-in for the baseline's own."""
    spec = baseline.spec
    assert not spec.dropout and not spec.weight_decay, "neither is modelled here"
    torch.set_num_threads(1)
    weights, training, evaluation = _inputs(baseline)
    usual_model, warmup, prefix = _WORKLOADS[spec.workload]
    net = getattr(torch_models, model or usual_model)(weights, spec.layers)
    rule = getattr(torch_optimizers, optimizer or spec.optimizer)
    curves, states = defaultdict(list), defaultdict(dict)

    for step, batch in enumerate(training, 1):
        losses = _losses(net, [batch])
        grads = torch.autograd.grad(losses["loss"], list(weights.values()))
        with torch.no_grad():
            grad_norm = _norm(grads)
            clipping, rate = min(1, spec.clip / grad_norm), spec.lr * min(1, step / warmup)
            updates = [
                rule(weight, grad * clipping, states[name], rate, step)
                for (name, weight), grad in zip(weights.items(), grads, strict=True)
            ]
            for weight, update in zip(weights.values(), updates, strict=True):
                weight -= update
            for name, value in (losses | {"grad_norm": grad_norm, "update_norm": _norm(updates)}).items():
                curves[name].append(float(value))

    with torch.no_grad():
        return curves | {prefix + name: [float(loss)] for name, loss in _losses(net, evaluation).items()}


def _inputs(baseline):
    prepared = prepare(baseline.spec, Listener())
    assert prepared.hashes["arrays"] == baseline.inputs["arrays"], "the baseline is of other inputs"
    weights, batches = {}, {"train": defaultdict(dict), "eval": defaultdict(dict)}
    with np.load(prepared.arrays) as arrays:
        for key, array in arrays.items():
            tensor = torch.from_numpy(array)
            tensor = tensor.double() if tensor.is_floating_point() else tensor.long()
            match key.split("/"):
                case "weights", name:
                    weights[name] = tensor.requires_grad_()
                case split, index, field:
                    batches[split][index][field] = tensor
    return weights, batches["train"].values(), batches["eval"].values()


def _losses(net, batches):
    totals, counts = Counter(), Counter()
    for batch in batches:
        for name, (total, count) in net.losses(batch).items():
            totals[name] += total
            counts[name] += count
    means = {name: totals[name] / counts[name] for name in totals}
    return means | {"loss": sum(means.values())}


def _norm(tensors):
    return float(sum(tensor.square().sum() for tensor in tensors).sqrt())
