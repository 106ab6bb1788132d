"""The forward model F, whose error is the paper's reward."""

from dataclasses import dataclass

from .encoders import encode
from .features import FEATURE_SPACES, embed, features
from .framework import Tensor, tf
from .inputs import Inputs
from .layers import Layers, leaky
from .observations import observation_statistics
from .observed import Observed


def forward_model(net: Layers, x: Tensor, actions: Tensor, outputs: int) -> Tensor:
    """A leaky layer, four residual blocks and a linear layer, all given the action."""
    x = net.dense(x, net.width, leaky, beside=actions)
    for _ in range(4):
        x = net.residual(x, actions)
    return net.dense(x, outputs, beside=actions)


def mean_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Over all but the first two axes, with no gradient into the target; `[B, T]`."""
    squares = tf.squared_difference(prediction, tf.stop_gradient(target))
    return tf.reduce_mean(squares, list(range(2, squares.shape.rank)))


def predict(inputs: Observed, start: Tensor, actions: Tensor) -> Tensor:
    """F(start, a): the next features, from `[B, T, …]` features and `[B, T, A]` actions."""
    if own_model := FEATURE_SPACES.of(inputs.config).forward_model:
        return own_model(inputs, start, actions)
    return forward_model(inputs.layers("forward model"), start, actions, inputs.config.feature_size)


def prediction(inputs: Inputs) -> Tensor:
    """F(φ(o_t), a_t), `[B, T, …]`. Ask for it with `inputs.once`.

    With `--dyn_from_pixels`, F reads o_t through an encoder that it trains, in place of φ.
    """
    if not inputs.config.dyn_from_pixels:
        return predict(inputs, features(inputs).current, inputs.actions)
    size = inputs.config.feature_size
    own = inputs.on_observations(lambda o: encode(inputs, "forward model encoder", o, size, leaky))
    return predict(inputs, own, inputs.actions)


def prediction_error(inputs: Inputs) -> Tensor:
    """mean((F(φ(o_t), a_t) − φ(o′_t))²), `[B, T]`. Ask for it with `inputs.once`."""
    return mean_squared_error(inputs.once(prediction), features(inputs).next)


@dataclass(frozen=True)
class Imagination:
    """One step of a model that decodes to pixels, for videos. Feed `features` to go on.

    Attributes:
        features: φ of the acting inputs' observations, `[B, 1, …]`.
        actions: A placeholder, `[B, 1, *action]`.
        next_features: F(features, actions).
        picture: `features` decoded to pixel values, `[B, 1, 84, 84, C]`.
    """

    features: Tensor
    actions: Tensor
    next_features: Tensor
    picture: Tensor


def imagination(inputs: Observed) -> Imagination | None:
    decode, space = FEATURE_SPACES.of(inputs.config).decode, inputs.spaces.actions
    if decode is None or inputs.config.dyn_from_pixels:
        return None
    phi = tf.identity(embed(inputs, inputs.observations))
    actions = tf.placeholder(space.dtype, [None, None, *space.shape])
    mean, deviation = observation_statistics(inputs.spaces)
    following = predict(inputs, phi, inputs.encode(actions))
    return Imagination(phi, actions, following, decode(inputs, phi) * deviation + mean)
