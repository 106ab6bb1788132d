"""The values of `ob_mean` and `ob_std`: from random play, and then from the run's own."""

import math

import numpy as np

from ..batch import Batch
from ..graph.observations import LIMIT
from ..interfaces import Array, Spaces
from ..maths.moments import Moments
from .agent import Agent

_LEAST_FOR_PIXELS = 255 / LIMIT  # Any pixel then stays within the limit, with nothing clipped.


def start(agent: Agent, moments: Moments) -> None:
    """Takes the moments of random play's observations."""
    if agent.model.ob_moments is not None:
        agent.model.ob_moments.set(agent, moments)
    _assign(agent, moments)


def take_in(agent: Agent, batch: Batch) -> None:
    """Adds a rollout to running statistics. It comes last, so training reads what acting did.

    A deviation never shrinks, or keeping still would magnify the smallest moves into a bonus.
    """
    if agent.model.ob_moments is not None:
        seen = Moments.of(np.concatenate(batch.next_observations()))
        _assign(agent, agent.model.ob_moments.add(agent, seen, never_narrower=True))


def _assign(agent: Agent, moments: Moments) -> None:
    rule = _papers if agent.config.obs_norm == "paper" else _bounded
    deviation = rule(agent.model.spaces, moments.mean, np.sqrt(moments.variance))
    agent.assign({"ob_mean": moments.mean, "ob_std": deviation})


def _papers(spaces: Spaces, mean: Array, deviation: Array) -> Array:
    """An image has one deviation, the mean of its pixels'. What never varied is divided by 1."""
    deviation = deviation.mean() if spaces.is_image else deviation
    return np.where(deviation > 1e-6, deviation, 1)


def _bounded(spaces: Spaces, mean: Array, deviation: Array) -> Array:
    """Whatever a reading's units, it has varied if that is more than float32's rounding."""
    if spaces.is_image:
        return np.maximum(deviation.mean(), _LEAST_FOR_PIXELS)
    is_pixel = np.arange(len(mean)) % spaces.frame[0] < (math.prod(spaces.image or [0]))
    has_varied = deviation > np.maximum(1e-8 * np.abs(mean), 1e-30)
    floored = np.maximum(deviation, _LEAST_FOR_PIXELS)
    return np.select([is_pixel, has_varied], [floored, deviation], 1)
