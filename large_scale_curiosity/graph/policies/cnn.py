"""The paper's policy: an encoder and two hidden layers, shared by actions and values."""

from ...config import NoOptions
from ..framework import Tensor, tf
from ..initialisers import unit_columns
from ..layers import relu
from ..observed import Observed
from .base import HEAD, Policy, PolicyOps, encoded, side_inputs


def hidden_layers(inputs: Observed, pieces: list[Tensor]) -> Tensor:
    net, x = inputs.layers(HEAD), pieces[0] if len(pieces) == 1 else tf.concat(pieces, -1)
    for _ in range(2):
        x = net.dense(x, net.width, relu, start=unit_columns)
    return x


def build(inputs: Observed, options: NoOptions) -> PolicyOps:
    early, late = side_inputs(inputs)
    x = hidden_layers(inputs, [encoded(inputs), *early, *late])
    return PolicyOps(actor=x, critic=x)


BUILT_IN = {"cnn": Policy(build)}
