"""Bai et al. (2021), "Variational Dynamic for Self-Supervised Exploration" (VDM)."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ...config import Config
from ...errors import UsageError
from ...options import option
from ..features import features
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import leaky
from ..losses import Loss
from .base import Method, RewardOps, refuse_pixel_models
from .latents import gaussian, latent_encoder

REWARDS = ("kl", "elbo", "elbo_var", "pred_var", "var_mean")


@dataclass(frozen=True)
class Options:
    reward_type: str = option("elbo", "what is rewarded", choices=REWARDS)
    sample_seeds: int = option(10, "k, the latent samples in a reward", low=1, high=256)
    nepochs_dvae: int = option(3, "further epochs on the model alone", low=0, high=1000)
    dvae_coeff: float | None = option(None, "the weight in them; --dyn_coeff unless given", low=0)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """A conditional VAE of s′ = φ(o′_t) given s = φ(o_t) and a_t, with a learnt prior.

    L = −log p(s′ | z, s, a) + KL(q(z | s, a, s′) ‖ p(z | s, a)) + R. With k samples of z and
    w = log p(s′ | z, s, a) + log p(z) − log q(z), the default reward is log k − logsumexp(w).
    """
    phi, actions, latents = features(inputs), inputs.actions, inputs.config.feature_size // 4
    both = tf.concat([phi.current, phi.next], -1)
    posterior, _ = latent_encoder(inputs.layers("vdm posterior"), both, actions, 3, latents)
    prior, skips = latent_encoder(inputs.layers("vdm prior"), phi.current, actions, 2, latents)
    divergence = posterior.kl_divergence(prior)

    z = posterior.loc + posterior.scale * inputs.normal("latent", latents)
    parts = {
        "rec": -tf.reduce_sum(_decode(inputs, z, phi.current, skips).log_prob(phi.next), -1),
        "kl": tf.reduce_sum(divergence, -1),
        "prior_reg": tf.reduce_sum(
            tf.square(prior.loc) / 2e8 + 1e-4 * (prior.scale - tf.log(prior.scale)), -1
        ),
    }
    loss = tf.add_n(list(parts.values()))

    noise = tf.transpose(inputs.normal("samples", options.sample_seeds, latents), [2, 0, 1, 3])
    samples = posterior.loc + posterior.scale * noise  # [k, B, T, latents]
    outcome = _decode(inputs, samples, phi.current, skips)
    w = tf.reduce_sum(outcome.log_prob(phi.next), -1)
    w += tf.reduce_sum(prior.log_prob(samples) - posterior.log_prob(samples), -1)
    rewards = {
        "kl": tf.reduce_mean(divergence, -1),
        "elbo": math.log(options.sample_seeds) - tf.reduce_logsumexp(w, 0),
        "elbo_var": tf.math.reduce_variance(w, 0),
        "pred_var": tf.reduce_mean(tf.math.reduce_variance(outcome.loc, 0), -1),
        "var_mean": tf.reduce_mean(tf.square(outcome.scale), [0, -1]),
    }
    return RewardOps(
        rewards[options.reward_type],
        losses={"aux": Loss(phi.loss, "aux_coeff"), "dyn_loss": Loss(loss, "dyn_coeff")},
        diagnostics={f"vdm_{name}": value for name, value in ({"loss": loss} | parts).items()}
        | {f"vdm_rew_{name}": value for name, value in rewards.items()},
        features=phi.current,
        extra_loss=Loss(loss, "dvae_coeff"),
        extra_epochs=options.nepochs_dvae,
    )


def _decode(inputs: Inputs, z: Tensor, s: Tensor, skips: list[Tensor]) -> Any:
    """p(s′ | z, s, a). The action comes in through the prior's hidden layers, `skips`."""
    net, size = inputs.layers("vdm decoder"), s.shape[-1]
    x = net.dense(z, net.width // 2, leaky) + skips[2]
    x = net.residual(x) + skips[1]
    x = net.residual(x) + skips[0]
    x = net.residual(net.dense(x, size, leaky)) + s
    mean, raw_deviation = tf.split(net.dense(x, 2 * size, leaky), 2, -1)
    return gaussian(mean, raw_deviation, 1e-2)


def settle(config: Config, given: Collection[str]) -> Config:
    options = config.options
    if options.sample_seeds == 1 and options.reward_type in ("elbo_var", "pred_var"):
        raise UsageError(f"--reward_type {options.reward_type} is 0 with one sample.")
    if options.dvae_coeff is None:
        config = config.with_options(dvae_coeff=config.dyn_coeff)
    return refuse_pixel_models(config, given)


# `--restore` leaves `dvae_coeff` behind, as it does `--dyn_coeff`, which that follows.
BUILT_IN = {
    "vdm": Method(build, Options, settle=settle, stepwise=True, by_environment=["dvae_coeff"])
}
