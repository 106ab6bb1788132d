"""Henaff et al. (2022), "Exploration via Elliptical Episodic Bonuses"."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ...config import Config
from ...interfaces import Array
from ...options import option
from ..inputs import Inputs
from ..rewards.base import Method, RewardOps
from .base import DEFAULTS, EpisodicHooks, learn_embedding

_BLOCK = 64


@dataclass(frozen=True)
class Options:
    ridge: float = option(0.1, "λ: the covariance starts each episode as λI", low=1e-6)
    ellipse_size: int | None = option(
        None, "length of its embedding; --feature_size, but at most 128", low=1, high=1024
    )
    ellipse_limit: float = option(0.0, "the most that a step earns; 0 is no limit", low=0)


class Ellipse(EpisodicHooks):
    """b = φᵀ C⁻¹ φ, for C = λI + Σ φφᵀ over the episode's earlier states. The memory is C⁻¹."""

    def __init__(self, options: Options) -> None:
        self._ridge, self._limit = options.ridge, options.ellipse_limit or np.inf

    def begin(self, memory: Array | None, first: Array) -> Array:
        return self.visit(np.eye(len(first)) / self._ridge, first[None])[1]

    def visit(self, memory: Array, states: Array) -> tuple[Array, Array]:
        """Sherman and Morrison's update, for n states Φ at once.

        With L Lᵀ = I + Φ C⁻¹ Φᵀ, the i-th bonus is L_ii² − 1, and C⁻¹ loses UᵀU for U = L⁻¹ Φ C⁻¹.
        """
        if len(states) == 1:
            u = memory @ states[0]
            bonus = float(u @ states[0])
            return np.array([min(bonus, self._limit)]), memory - u[:, None] * (u / (1 + bonus))
        from scipy.linalg import blas

        bonuses = []
        for start in range(0, len(states), _BLOCK):
            phi = states[start : start + _BLOCK].astype(float)
            projected = phi @ memory
            lower = np.linalg.cholesky(np.eye(len(phi)) + projected @ phi.T)
            u = blas.dtrsm(1, lower, projected, lower=True)
            memory = memory - u.T @ u
            bonuses.append(lower.diagonal() ** 2 - 1)
        return np.minimum(np.concatenate(bonuses), self._limit), memory


def build(inputs: Inputs, options: Options) -> RewardOps:
    assert options.ellipse_size
    return learn_embedding(inputs, options.ellipse_size, Ellipse(options))


def settle(config: Config, given: Collection[str]) -> Config:
    size = config.episodic_options.ellipse_size or min(config.feature_size, 128)
    return replace(config, episodic_options=replace(config.episodic_options, ellipse_size=size))


BUILT_IN = {"ellipse": Method(build, Options, DEFAULTS, settle, stepwise=True)}
