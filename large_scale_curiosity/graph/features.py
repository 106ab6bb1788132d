"""The paper's five feature spaces φ, and the losses that train them."""

from dataclasses import dataclass

from ..config import Config
from . import distributions, networks
from .framework import Tensor, tf, tfp
from .initialisers import constant, unit_columns
from .inputs import Inputs, Observed
from .layers import relu, without_first, without_last
from .networks import WIDTH, View

POLICY_CONVNET = "pol/pol_features"
SCOPES = {
    "none": "feature_extractor",
    "idf": "inverse_dynamics",
    "vaesph": "vae",
    "vaenonsph": "vae",
}


@dataclass(frozen=True)
class Features:
    """φ of a batch.

    Attributes:
        sequence: φ(o_0) to φ(o_T), `[B, T + 1, …]`, with no gradient.
        current: φ(o_t), `[B, T, …]`.
        next: φ(o_{t+1}), `[B, T, …]`.
        loss: The auxiliary loss, `[B, T]`.
    """

    sequence: Tensor
    current: Tensor
    next: Tensor
    loss: Tensor


def embed(inputs: Observed, observations: View) -> Tensor:
    """The feature network's output. A VAE's has φ first and its raw deviations after."""
    config = inputs.config
    scope = SCOPES[config.feat_learning]
    net = inputs.layers(POLICY_CONVNET if config.feat_sharedWpol else f"{scope}/{scope}_features")
    return networks.encoder(net, observations, 2 * WIDTH if scope == "vae" else WIDTH)


def finish(config: Config, embedding: Tensor) -> Tensor:
    """φ, from the feature network's output."""
    if not config.layernorm:
        return embedding[..., :WIDTH] if embedding.shape[-1] > WIDTH else embedding
    mean, variance = tf.nn.moments(embedding, [-1], keepdims=True)
    return (embedding - mean) / (tf.sqrt(variance) + 1e-8)


def embed_sequence(inputs: Inputs) -> Tensor:
    return embed(inputs, inputs.view)


def features(inputs: Inputs) -> Features:
    """The features that `--feat_learning` names."""
    return inputs.once(_build)


def _build(inputs: Inputs) -> Features:
    config = inputs.config
    loss = tf.zeros(inputs.shape)
    if config.feat_learning == "pix2pix":
        return Features(
            inputs.sequence, without_last(inputs.sequence), without_first(inputs.sequence), loss
        )
    embedding = inputs.once(embed_sequence)
    phi = finish(config, embedding)
    if config.feat_learning == "idf":
        loss = _inverse_dynamics_loss(inputs, phi)
    elif config.feat_learning != "none":
        loss = _negative_evidence_bound(inputs, without_last(embedding))
    frozen = config.feat_learning == "none" and not config.feat_sharedWpol
    phi = inputs.per_rollout("features", phi) if frozen else tf.stop_gradient(phi)
    return Features(phi, without_last(phi), without_first(phi), loss)


def _inverse_dynamics_loss(inputs: Inputs, phi: Tensor) -> Tensor:
    """−log p(a_t | φ(o_t), φ(o_{t+1})). Its gradient flows through both features."""
    net, space = inputs.layers("inverse_dynamics/inverse_dynamics"), inputs.spaces.actions
    hidden = net.dense(
        without_last(phi), WIDTH, relu, beside=without_first(phi), start=unit_columns
    )
    guess = net.dense(hidden, distributions.parameter_count(space), start=unit_columns)
    # Only the part of a continuous action within its bounds had any effect.
    taken = inputs.actions if space.kind == "continuous" else inputs.raw_actions
    return distributions.distribution(space, guess).neglogp(taken)


def _pixel_distribution(inputs: Observed, latents: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and scale of the normalised observation."""
    net, channels = inputs.layers("vae/vae/vaedecoder"), inputs.spaces.observation[-1]
    if inputs.config.feat_learning == "vaesph":
        scale = tf.maximum(net.variable("scale", [], constant(1)), -4.0)
        return networks.decoder(net, latents, channels), tf.nn.softplus(scale)
    mean, scale = tf.split(networks.decoder(net, latents, 2 * channels), 2, -1)
    return mean, tf.nn.softplus(scale)


def _negative_evidence_bound(inputs: Inputs, embedding: Tensor) -> Tensor:
    """KL(N(φ, σ) ‖ N(0, 1)) − log p(o + uniform noise | z), for one draw of z = φ + σε."""
    normal = tfp.distributions.Normal
    mean, raw_deviation = tf.split(embedding, 2, -1)
    posterior = normal(mean, tf.nn.softplus(raw_deviation))
    latents = mean + posterior.scale * inputs.normal("latent", WIDTH)
    pixels = tf.cast(inputs.raw_observations, tf.float32)
    target = inputs.normalise(pixels + inputs.uniform("pixel", *inputs.spaces.observation))
    log_likelihood = normal(*_pixel_distribution(inputs, latents)).log_prob(target)
    divergence = tf.reduce_sum(posterior.kl_divergence(normal(0.0, 1.0)), -1)
    return divergence - tf.reduce_sum(log_likelihood, [2, 3, 4])


def decode(inputs: Observed, phi: Tensor) -> Tensor:
    """The normalised observations that pixel or VAE features stand for."""
    return phi if inputs.config.feat_learning == "pix2pix" else _pixel_distribution(inputs, phi)[0]
