"""What the training loop needs of a model and its optimizer, under Gluon or Module."""

from abc import ABC, abstractmethod
from typing import Any, Dict

from ..optimizers import Trained
from ..sketch import Array

Batch = Dict[str, Array]
Tensors = Dict[str, Array]  # in the order of the forward pass
Metrics = Dict[str, float]


class Learner(ABC):
    """Each batch carries weights that sum to 1, so the parts of a split batch simply add up."""

    @abstractmethod
    def forward_backward(self, batch: Batch, loss_scale: float) -> Metrics: ...

    @abstractmethod
    def update(self, rate: float, loss_scale: float) -> None: ...

    @abstractmethod
    def evaluate(self, batch: Batch) -> Metrics: ...

    @abstractmethod
    def gradients(self) -> Tensors: ...

    @abstractmethod
    def weights(self) -> Tensors: ...

    @abstractmethod
    def trained(self) -> Dict[str, Trained]:
        """What the next update trains."""

    def watched_weights(self) -> Tensors:
        return self.weights()

    @abstractmethod
    def watch_blocks(self) -> None:
        """From now on, keep what each block puts out."""

    @abstractmethod
    def outputs(self) -> Tensors:
        """What was kept in the last forward pass, batch first."""

    @abstractmethod
    def read_back(self) -> Dict[str, Any]:
        """The settings in force, from MXNet's own objects."""
