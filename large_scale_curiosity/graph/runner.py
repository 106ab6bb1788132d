"""What a method's hooks may do with the running graph."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ..batch import Batch
from ..interfaces import Array, Comm
from .descent import Descent
from .framework import Tensor


class Runner(Protocol):
    """Attributes:
    comm: The ranks.
    rng: The method's own randomness, which depends on the seed, the rank and the update.
    """

    comm: Comm
    rng: np.random.Generator

    def run(self, fetches: Any, feed: Mapping[Tensor, Any] | None = None) -> Any:
        """`Session.run`."""

    def assign(self, values: Mapping[str, Any]) -> None:
        """Sets variables, by their names in checkpoints."""

    def evaluate(self, batch: Batch, tensors: Mapping[str, Tensor]) -> dict[str, Array]:
        """`[B, T, …]` tensors over a whole batch, in parts."""

    def descend(self, descent: Descent, feed: Mapping[Tensor, Any]) -> None:
        """One step of a method's own optimiser, on the gradient averaged over ranks."""
