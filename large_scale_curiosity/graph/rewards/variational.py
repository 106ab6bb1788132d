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
from ..networks import WIDTH
from .base import Method, RewardOps, refuse_pixel_models
from .latents import HIDDEN, LATENTS, gaussian, latent_encoder

REWARDS = ("kl", "elbo", "elbo_var", "pred_var", "var_mean")


@dataclass(frozen=True)
class Options:
    reward_type: str = option("elbo", "what is rewarded", choices=REWARDS)
    sample_seeds: int = option(10, "k, the latent samples in a reward", low=1, high=256)
    nepochs_dvae: int = option(3, "further epochs on the model alone", low=0, high=1000)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """A conditional VAE of s′ = φ(o_{t+1}) given s = φ(o_t) and a_t, with a learnt prior.

    L = −log p(s′ | z, s, a) + KL(q(z | s, a, s′) ‖ p(z | s, a)) + R. With k samples of z and
    w = log p(s′ | z, s, a) + log p(z) − log q(z), the default reward is log k − logsumexp(w).
    """
    phi, actions = features(inputs), inputs.actions
    net = inputs.layers("dvae_reward", first={"dense": 5})
    both = tf.concat([phi.current, phi.next], -1)
    posterior, _ = latent_encoder(net.within("proposal_network"), both, actions, range(3))
    prior, skips = latent_encoder(net.within("prior_network"), phi.current, actions, range(3, 5))
    divergence = posterior.kl_divergence(prior)

    z = posterior.loc + posterior.scale * inputs.normal("latent", LATENTS)
    parts = {
        "rec": -tf.reduce_sum(_decode(inputs, z, phi.current, skips).log_prob(phi.next), -1),
        "kl": tf.reduce_sum(divergence, -1),
        "prior_reg": tf.reduce_sum(
            tf.square(prior.loc) / 2e8 + 1e-4 * (prior.scale - tf.log(prior.scale)), -1
        ),
    }
    loss = tf.add_n(list(parts.values()))

    noise = tf.transpose(inputs.normal("samples", options.sample_seeds, LATENTS), [2, 0, 1, 3])
    samples = posterior.loc + posterior.scale * noise  # [k, B, T, 128]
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
        losses={"aux": phi.loss, "dyn_loss": loss},
        diagnostics={f"vdm_{name}": value for name, value in ({"loss": loss} | parts).items()}
        | {f"vdm_rew_{name}": value for name, value in rewards.items()},
        features=phi.current,
        extra_loss=loss,
        extra_epochs=options.nepochs_dvae,
    )


def _decode(inputs: Inputs, z: Tensor, s: Tensor, skips: list[Tensor]) -> Any:
    """p(s′ | z, s, a). The action comes in through the prior's hidden layers, `skips`."""
    net = inputs.layers("dvae_reward/generative_network", first={"dense": 22})
    x = net.dense(z, HIDDEN, leaky, name="dense_19") + skips[2]
    x = net.within("sequential").residual(x) + skips[1]
    x = net.within("sequential_1").residual(x) + skips[0]
    x = net.within("sequential_2").residual(net.dense(x, WIDTH, leaky, name="dense_20")) + s
    mean, raw_deviation = tf.split(net.dense(x, 2 * WIDTH, leaky, name="dense_21"), 2, -1)
    return gaussian(mean, raw_deviation, 1e-2)


def settle(config: Config, given: Collection[str]) -> Config:
    options = config.options
    if options.sample_seeds == 1 and options.reward_type in ("elbo_var", "pred_var"):
        raise UsageError(f"--reward_type {options.reward_type} is 0 with one sample.")
    return refuse_pixel_models(config, given)


METHOD = Method(build, Options, settle=settle)
