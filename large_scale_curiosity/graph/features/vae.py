"""The latent mean of a variational autoencoder (Kingma and Welling, 2014)."""

import functools

from ...config import NoOptions
from ..framework import Tensor, tf, tfp
from ..initialisers import constant, unit_columns
from ..inputs import Inputs
from ..layers import Layers, leaky, linear, on_rows
from ..observed import Observed
from .base import FeatureSpace, feature_network, refuse_network_flags, refuse_vectors
from .pixels import MARGIN


def build(inputs: Observed, observations: Tensor, options: NoOptions) -> Tensor:
    """The posterior's mean φ, and then its raw deviations."""
    return feature_network(inputs, "vae encoder", observations, 2 * inputs.config.feature_size)


def _decoder(net: Layers, latents: Tensor, channels: int) -> Tensor:
    """From `[B, T, D]` to `[B, T, 84, 84, channels]`."""

    def network(z: Tensor) -> Tensor:
        x = tf.reshape(net.dense(z, 8 * 8 * 64, leaky, start=unit_columns), [-1, 8, 8, 64])
        x = net.deconv(x, 128, 4, 2)
        x = net.deconv(x, 64, 8, 2)
        x = tf.cast(net.deconv(x, channels, 8, 3, linear, crop=MARGIN), tf.float32)
        return x + net.variable("position_bias", [1, *x.shape[1:]], constant(0))

    return on_rows(network, latents)


def _pixels(inputs: Observed, latents: Tensor, spherical: bool) -> tuple[Tensor, Tensor]:
    """The mean and scale of the standardised observation. Spherical has one scale for all."""
    net, channels = inputs.layers("vae decoder"), inputs.spaces.observation[-1]
    if spherical:
        scale = tf.maximum(net.variable("scale", [], constant(1)), -4.0)
        return _decoder(net, latents, channels), tf.nn.softplus(scale)
    mean, scale = tf.split(_decoder(net, latents, 2 * channels), 2, -1)
    return mean, tf.nn.softplus(scale)


def loss(inputs: Inputs, outputs: Tensor, next_outputs: Tensor, spherical: bool) -> Tensor:
    """KL(N(φ, σ) ‖ N(0, 1)) − log p(o + uniform noise | z), for one draw of z = φ + σε."""
    normal = tfp.distributions.Normal
    mean, raw_deviation = tf.split(outputs, 2, -1)
    posterior = normal(mean, tf.nn.softplus(raw_deviation))
    latents = mean + posterior.scale * inputs.normal("latent", mean.shape[-1])
    pixels = tf.cast(inputs.raw_observations, tf.float32)
    target = inputs.normalise(pixels + inputs.uniform("pixel", *inputs.spaces.observation))
    log_likelihood = normal(*_pixels(inputs, latents, spherical)).log_prob(target)
    divergence = tf.reduce_sum(posterior.kl_divergence(normal(0.0, 1.0)), -1)
    return divergence - tf.reduce_sum(log_likelihood, [2, 3, 4])


def _space(spherical: bool) -> FeatureSpace:
    return FeatureSpace(
        build,
        settle=refuse_network_flags,
        check_spaces=refuse_vectors,
        loss=functools.partial(loss, spherical=spherical),
        decode=lambda inputs, phi: _pixels(inputs, phi, spherical)[0],
    )


BUILT_IN = {"vaesph": _space(spherical=True), "vaenonsph": _space(spherical=False)}
