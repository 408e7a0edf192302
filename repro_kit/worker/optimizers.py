"""The weights that one call of an optimizer trains, under Gluon, Module or a bare updater."""

from typing import Any, List, NamedTuple, Sequence, Tuple


class Trained(NamedTuple):
    owner: Any  # what the weight lives as long as
    name: str
    weights: List[Any]  # a copy on each device
    gradients: List[Any]
    indices: Sequence[Any]  # by which the updater knows it


def of_trainer(trainer: Any, *args: Any, **kwargs: Any) -> List[Trained]:
    def copies(held: Any) -> List[Any]:
        return list(held.values() if isinstance(held, dict) else held)  # by context, before 1.0

    return [
        Trained(each, each.name, copies(each._data), copies(each._grad), [index])
        for index, each in enumerate(trainer._params)
        if each.grad_req != "null" and each._data and each._grad
    ]


def of_module(module: Any, *args: Any, **kwargs: Any) -> List[Trained]:
    """Owned by the optimizer, which the modules of one BucketingModule share."""
    if not module.optimizer_initialized:
        return []
    group = module._exec_group
    names = [name for name in group.arg_names if name in group.param_names]
    trained = []
    for index, (name, weights, gradients) in enumerate(zip(names, group.param_arrays, group.grad_arrays)):
        by_device = range(index * len(weights), (index + 1) * len(weights))
        indices = [index, name] if module._update_on_kvstore else by_device
        if gradients[0] is not None:
            trained.append(Trained(module._optimizer, name, weights, gradients, indices))
    return trained


def of_updater(updater: Any, *args: Any, **kwargs: Any) -> List[Trained]:
    names = updater.optimizer.idx2name
    return [
        Trained(updater, "{} {}".format(names.get(index, "weight"), index), [weight], [gradient], [index])
        for index, gradient, weight in updater_arguments(*args, **kwargs)
    ]


def updater_arguments(index: Any, grad: Any, weight: Any) -> List[Tuple[Any, Any, Any]]:
    """From 1.4 one call can have several weights."""
    return list(zip(index, grad, weight)) if isinstance(index, (list, tuple)) else [(index, grad, weight)]
