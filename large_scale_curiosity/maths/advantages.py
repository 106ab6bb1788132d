"""Generalised advantage estimation (Schulman et al., 2016)."""

import numpy as np

from ..interfaces import Array


def gae(
    rewards: Array, values: Array, next_values: Array, ends: Array, gamma: float, lambda_: float
) -> Array:
    """A_t = δ_t + γλ (1 − end_t) A_{t+1}, with δ_t = r_t + γ V′_t − V_t.

    Args:
        rewards: `[B, T]`.
        values: V_t, `[B, T]`.
        next_values: V′_t, the value of what step t led to, `[B, T]`: 0 after a termination.
        ends: `[B, T]`, true where the return stops after step t.
        gamma: The discount γ.
        lambda_: λ.

    Returns:
        The advantages, `[B, T]`.
    """
    advantages = (rewards + gamma * next_values.astype(float) - values).T.copy()
    decays = np.where(ends.T, 0.0, gamma * lambda_)
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += decays[t] * advantages[t + 1]
    return advantages.T


def explained_variance(values: Array, returns: Array) -> float:
    """1 − var(return − value) / var(return); NaN if the returns do not vary."""
    spread = returns.var()
    return float(1 - (returns - values).var() / spread) if spread > 0 else float("nan")
