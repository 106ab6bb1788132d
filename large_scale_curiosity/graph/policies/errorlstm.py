"""A policy whose LSTM also reads what the forward model predicted, and how wrong that was."""

from collections.abc import Collection

from ...config import Config
from ...errors import UsageError
from .. import dynamics
from ..features import FEATURE_SPACES, embed, features
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import standardise
from ..losses import Loss
from ..observed import Observed
from .base import Policy, PolicyOps, encoded
from .cnn import hidden_layers
from .lstm import Options, lstms


def _phi(inputs: Observed) -> Tensor:
    return embed(inputs, inputs.observations)


def build(inputs: Observed, options: Options) -> PolicyOps:
    """The surprise is [p, p − φ(o_t)], where the state carries p = F(φ(o_{t−1}), a_{t−1})."""
    size, own = inputs.config.feature_size, encoded(inputs)
    sizes = [*options.state_sizes, size]
    *states, predicted = tf.split(inputs.state(sum(sizes)), sizes, -1)

    def compute_surprise() -> Tensor:
        p = predicted[:, None]
        return tf.concat([p, p - inputs.once(_phi)], -1) * inputs.continues

    surprise = inputs.recorded("surprise", 2 * size, compute_surprise)
    x, states = lstms(inputs, tf.concat([own, surprise], -1), states, normalised=False)
    x = hidden_layers(inputs, [own, standardise(x, 1e-5)])

    def next_state(actions: Tensor) -> Tensor:
        return tf.concat([*states, dynamics.predict(inputs, inputs.once(_phi), actions)[:, -1]], -1)

    return PolicyOps(actor=x, critic=x, next_state=next_state)


def losses(inputs: Inputs) -> dict[str, Loss]:
    return {
        "aux": Loss(features(inputs).loss, "aux_coeff"),
        "policy_dyn_loss": Loss(inputs.once(dynamics.prediction_error)),
    }


def settle(config: Config, given: Collection[str]) -> Config:
    if FEATURE_SPACES.of(config).forward_model or config.dyn_from_pixels:
        raise UsageError(
            "--policy errorlstm needs a forward model from features to features, so neither "
            "pix2pix nor --dyn_from_pixels."
        )
    return config


BUILT_IN = {
    "errorlstm": Policy(
        build,
        Options,
        defaults={"lstm1_size": 256},
        settle=settle,
        bytes_per_step=lambda config: 8 * config.feature_size,
        recurrent=True,
        reads_features=True,
        losses=losses,
    )
}
