"""The forward model, whose error is the paper's reward."""

from dataclasses import dataclass

from . import networks
from .features import decode, embed, features, finish
from .framework import Tensor, tf
from .inputs import Inputs, Observed
from .layers import leaky, without_last
from .observations import observation_statistics


def predict(inputs: Observed, start: Tensor, actions: Tensor) -> Tensor:
    """F(start, a): the next features, from `[B, T, …]` features and `[B, T, A]` actions."""
    if inputs.config.feat_learning == "pix2pix":
        return networks.unet(inputs.layers("pixel_dynamics_loss/pixel_dynamics"), start, actions)
    return networks.forward_model(inputs.layers("dynamics_loss/dynamics"), start, actions)


def model_input(inputs: Inputs) -> Tensor:
    """φ(o_t) or, with `--dyn_from_pixels`, the output of a convnet that the model trains."""
    if inputs.config.dyn_from_pixels:
        net = inputs.layers("dynamics_features")
        return without_last(networks.encoder(net, inputs.view, activation=leaky))
    return features(inputs).current


def prediction(inputs: Inputs) -> Tensor:
    """F(φ(o_t), a_t), `[B, T, …]`. Ask for it with `inputs.once`."""
    return predict(inputs, model_input(inputs), inputs.actions)


def prediction_error(inputs: Inputs) -> Tensor:
    """mean((F(φ(o_t), a_t) − φ(o_{t+1}))²), `[B, T]`. Ask for it with `inputs.once`."""
    return networks.mean_squared_error(inputs.once(prediction), features(inputs).next)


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


def imagination(inputs: Observed) -> Imagination:
    config, space = inputs.config, inputs.spaces.actions
    phi = inputs.observations
    if config.feat_learning != "pix2pix":
        phi = finish(config, embed(inputs, phi))
    phi = tf.identity(phi)
    actions = tf.placeholder(space.dtype, [None, None, *space.shape])
    mean, deviation = observation_statistics(inputs.spaces)
    following = predict(inputs, phi, inputs.encode(actions))
    return Imagination(phi, actions, following, decode(inputs, phi) * deviation + mean)
