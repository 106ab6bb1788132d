"""The loss of proximal policy optimisation (Schulman et al., 2017)."""

from .framework import Tensor, tf
from .inputs import Inputs
from .policy import Policy

CLIP_RANGE = 0.1


def ppo_terms(inputs: Inputs, policy: Policy, entropy_weight: Tensor) -> dict[str, Tensor]:
    """tot = max(−Aρ, −A clip(ρ, 1 ± 0.1)) + value loss − weight × entropy, ρ = π / π_old.

    Returns:
        `tot`, its parts and two diagnostics, `[B, T]` each, by their log columns.
    """
    advantages = inputs.placeholder("advantages")
    returns = tf.unstack(inputs.placeholder("returns", [len(policy.heads)]), axis=-1)
    log_ratio = inputs.placeholder("neglogp") - policy.distribution.neglogp(inputs.raw_actions)
    ratio = tf.exp(log_ratio)
    clipped = -advantages * tf.clip_by_value(ratio, 1 - CLIP_RANGE, 1 + CLIP_RANGE)
    surrogate = tf.maximum(-advantages * ratio, clipped)
    value_loss = tf.add_n([head.loss(r) for head, r in zip(policy.heads, returns, strict=True)])
    entropy = policy.distribution.entropy()
    return {
        "tot": surrogate + value_loss - entropy_weight * entropy,
        "pg": surrogate,
        "vf": value_loss,
        "ent": entropy,
        "approxkl": 0.5 * tf.square(log_ratio),
        "clipfrac": tf.cast(tf.abs(clipped - surrogate) > 1e-6, tf.float32),
    }
