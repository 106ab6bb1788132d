"""One or two LSTMs on the encoder, with or without layer normalisation."""

import functools
from dataclasses import dataclass

from ...options import option
from ..framework import Tensor, tf
from ..observed import Observed
from .base import Policy, PolicyOps, encoded, side_inputs
from .recurrent import lstm


@dataclass(frozen=True)
class Options:
    lstm1_size: int = option(512, "width of the first LSTM; 256 for errorlstm", low=1, high=8192)
    lstm2_size: int = option(0, "width of the second LSTM; 0 leaves it out", low=0, high=8192)

    @property
    def state_sizes(self) -> list[int]:
        """Of each LSTM's [c, h]."""
        return [2 * size for size in (self.lstm1_size, self.lstm2_size) if size]


def lstms(
    inputs: Observed, x: Tensor, states: list[Tensor], normalised: bool
) -> tuple[Tensor, list[Tensor]]:
    """The last LSTM's outputs, `[B, T, H]`, and each one's last state.

    Side inputs enter as in Mirowski et al. (2017): the reward at the first LSTM, and the
    action and the vector at the last.
    """
    early, late = side_inputs(inputs)
    x, next_states = tf.concat([x, *early], -1), []
    for layer, state in enumerate(states, 1):
        x = tf.concat([x, *late], -1) if layer == len(states) else x
        net = inputs.layers(f"policy lstm {layer}")
        x, state = lstm(net, x, state, inputs.continues, normalised)
        next_states.append(state)
    return x, next_states


def build(inputs: Observed, options: Options, normalised: bool) -> PolicyOps:
    states = tf.split(inputs.state(sum(options.state_sizes)), options.state_sizes, -1)
    x, states = lstms(inputs, encoded(inputs), states, normalised)
    return PolicyOps(actor=x, critic=x, next_state=lambda actions: tf.concat(states, -1))


BUILT_IN = {
    "lstm": Policy(functools.partial(build, normalised=False), Options, recurrent=True),
    "lnlstm": Policy(functools.partial(build, normalised=True), Options, recurrent=True),
}
