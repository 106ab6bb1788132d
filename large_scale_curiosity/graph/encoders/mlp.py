"""The network that PPO usually has on small tasks (Schulman et al., 2017)."""

from ...config import NoOptions
from ..framework import Tensor
from ..layers import Layers, flatten, on_rows, tanh
from .base import Encoder


def build(net: Layers, observations: Tensor, options: NoOptions) -> Tensor:
    """Two tanh layers. An image is read as one long vector."""
    x = observations if observations.shape.rank == 3 else on_rows(flatten, observations, 3)
    return net.dense(net.dense(x, net.width, tanh), net.width, tanh)


BUILT_IN = {"mlp": Encoder(build)}
