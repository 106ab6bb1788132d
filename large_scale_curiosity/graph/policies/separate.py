"""An actor and a critic that share no weights, as is usual for PPO on small tasks."""

from ...config import NoOptions
from ..encoders import trunk
from ..features import POLICY_ENCODER
from ..framework import Tensor, tf
from ..layers import tanh
from ..observed import Observed
from .base import HEAD, Policy, PolicyOps, side_inputs


def build(inputs: Observed, options: NoOptions) -> PolicyOps:
    """Each is an encoder, and one more layer after convolutions or side inputs."""
    net, (early, late) = inputs.layers(HEAD), side_inputs(inputs)

    def tower(scope: str) -> Tensor:
        x = inputs.on_observations(lambda observations: trunk(inputs, scope, observations))
        if early or inputs.spaces.is_image or inputs.spaces.image:
            x = net.dense(tf.concat([x, *early, *late], -1), net.width, tanh)
        return x

    return PolicyOps(actor=tower(POLICY_ENCODER), critic=tower("policy critic encoder"))


BUILT_IN = {"separate": Policy(build)}
