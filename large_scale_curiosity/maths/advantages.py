"""Generalised advantage estimation (Schulman et al., 2016)."""

import numpy as np

from ..interfaces import Array


def gae(rewards: Array, values: Array, ends: Array | None, gamma: float, lambda_: float) -> Array:
    """A_t = δ_t + γλ c_t A_{t+1}, with δ_t = r_t + γ c_t V_{t+1} − V_t and c_t = 1 − end_t.

    Args:
        rewards: `[B, T]`.
        values: `[B, T + 1]`; the last is that of the observation after the rollout.
        ends: `[B, T]`, true where step t ends an episode. None ignores episode ends.
        gamma: The discount γ.
        lambda_: λ.

    Returns:
        The advantages, `[B, T]`.
    """
    discounts = np.full(rewards.shape, gamma) if ends is None else np.where(ends, 0.0, gamma)
    advantages = rewards + discounts * values[:, 1:] - values[:, :-1]
    for t in reversed(range(rewards.shape[1] - 1)):
        advantages[:, t] += lambda_ * discounts[:, t] * advantages[:, t + 1]
    return advantages


def explained_variance(values: Array, returns: Array) -> float:
    """1 − var(return − value) / var(return); NaN if the returns do not vary."""
    spread = returns.var()
    return float(1 - (returns - values).var() / spread) if spread > 0 else float("nan")
