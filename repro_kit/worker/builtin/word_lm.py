"""An LSTM word model. Each window of text starts from a zero state, so a batch can be split freely."""

from collections import OrderedDict
from typing import Any, Dict

from mxnet import gluon, nd

from .. import compat
from ..channel import Job
from .gluon_learner import GluonLearner, Model, cross_entropy
from .learner import Batch, Learner, Tensors


class Network(compat.lstm_base_class()):  # type: ignore[misc]
    def __init__(self, spec: Job, sizes: Job) -> None:
        super().__init__(prefix="")
        self._units = units = sizes["units"]
        self.embed = gluon.nn.Embedding(sizes["vocabulary"], units, prefix="embed_")
        # Not the LSTM's own dropout, which on a CPU ignores the seed.
        self.drop = gluon.nn.Dropout(spec["dropout"]) if spec["dropout"] else None
        self.lstm = gluon.rnn.LSTM(units, spec["layers"], layout="NTC", input_size=units, prefix="lstm_")
        self.decoder = gluon.nn.Dense(sizes["vocabulary"], in_units=units, prefix="decoder_")

    def hybrid_forward(self, F: Any, words: Any, hidden: Any, cell: Any) -> Any:
        embedded = self._dropped(self.embed(words))  # (B, T, units)
        states, _ = self.lstm(embedded, [hidden, cell])
        return self.decoder(F.reshape(self._dropped(states), shape=(-1, self._units)))  # (B * T, vocabulary)

    def forward(self, *inputs: Any) -> Any:
        if isinstance(self, gluon.HybridBlock):
            return super().forward(*inputs)
        return self.hybrid_forward(nd, *inputs)

    def _dropped(self, values: Any) -> Any:
        return values if self.drop is None else self.drop(values)


class WordModel(Model):
    def __init__(self, spec: Job, sizes: Job) -> None:
        self._spec, self._units = spec, sizes["units"]
        self.net = Network(spec, sizes)
        self.parameters = dict(self.net.collect_params().items())
        self.probes = OrderedDict((name, getattr(self.net, name)) for name in ("embed", "lstm", "decoder"))

    def measure(self, part: Batch) -> Dict[str, Any]:
        words = part["words"]
        shape = (self._spec["layers"], words.shape[0], self._units)
        state = [nd.zeros(shape, ctx=words.context, dtype=self._spec["dtype"]) for _ in range(2)]
        return cross_entropy(self.net(words, *state), part["next_words"], part["shares"])


def build(spec: Job, sizes: Job, weights: Tensors) -> Learner:
    return GluonLearner(WordModel(spec, sizes), spec, weights)
