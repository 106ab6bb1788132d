"""A small network for vectors and symbols."""

from ...config import NoOptions
from ..framework import Tensor
from ..layers import Layers, flatten, leaky, on_rows, tanh
from .base import Encoder


def build(net: Layers, observations: Tensor, options: NoOptions) -> Tensor:
    """Two layers: tanh for a policy, as PPO usually has (Schulman et al., 2017), else leaky.

    Features that saturate would be easiest to predict far from the familiar, so that the bonus
    would keep the agent at home. An image is read as one long vector.
    """
    x = observations if observations.shape.rank == 3 else on_rows(flatten, observations, 3)
    activation = tanh if net.scope.startswith("policy") else leaky
    return net.dense(net.dense(x, net.width, activation), net.width, activation)


BUILT_IN = {"mlp": Encoder(build)}
