"""The loss of proximal policy optimisation (Schulman et al., 2017)."""

from .framework import Tensor, tf
from .inputs import Inputs
from .policies import PolicyOutputs


def ppo_terms(inputs: Inputs, policy: PolicyOutputs, entropy_weight: Tensor) -> dict[str, Tensor]:
    """tot = max(−Aρ, −A clip(ρ, 1 ± ε)) + c (V − R)² − weight × entropy, with ρ = π / π_old.

    ε is `--clip_range` and c is `--vf_coeff`.

    Returns:
        `tot`, its parts and two diagnostics, `[B, T]` each, by their log columns.
    """
    config, advantages = inputs.config, inputs.field("advantages")
    returns = tf.unstack(inputs.field("returns", [len(policy.heads)]), axis=-1)
    log_ratio = inputs.field("neglogp") - policy.distribution.neglogp(inputs.raw_actions)
    ratio = tf.exp(log_ratio)
    clipped = -advantages * tf.clip_by_value(ratio, 1 - config.clip_range, 1 + config.clip_range)
    surrogate = tf.maximum(-advantages * ratio, clipped)
    halves = [head.loss(r) for head, r in zip(policy.heads, returns, strict=True)]
    value_loss = 2 * config.vf_coeff * tf.add_n(halves)
    entropy = policy.distribution.entropy()
    return {
        "tot": surrogate + value_loss - entropy_weight * entropy,
        "pg": surrogate,
        "vf": value_loss,
        "ent": entropy,
        "approxkl": 0.5 * tf.square(log_ratio),
        "clipfrac": tf.cast(tf.abs(clipped - surrogate) > 1e-6, tf.float32),
    }
