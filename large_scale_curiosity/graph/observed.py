"""What a policy reads, in acting and in training alike."""

import abc
import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

from ..config import Config
from ..interfaces import Spaces
from . import distributions
from .framework import Tensor, tf
from .layers import BuildContext, Layers
from .observations import LIMIT, Standardised, has_running_statistics, observation_statistics


class Observed(abc.ABC):
    """T observations of B environments, and the settings and layers to build on them."""

    def __init__(self, config: Config, spaces: Spaces, context: BuildContext) -> None:
        self.config = config
        self.spaces = spaces
        self.context = context
        self._built: dict[tuple[Hashable, ...], Any] = {}

    @property
    @abc.abstractmethod
    def raw_observations(self) -> Tensor:
        """o_t as the environment gives it, `[B, T, *observation]`."""

    @property
    @abc.abstractmethod
    def starts(self) -> Tensor:
        """`[B, T]`, true where o_t begins an episode."""

    @property
    @abc.abstractmethod
    def previous_actions(self) -> Tensor:
        """a_{t−1}, `[B, T, *action]`. Where an episode begins it is the last one's."""

    @property
    @abc.abstractmethod
    def previous_rewards(self) -> Tensor:
        """The task's reward for a_{t−1}, `[B, T]`."""

    @abc.abstractmethod
    def info(self, name: str) -> Tensor:
        """The entry of `info` that came with o_t, `[B, T, n]`."""

    @abc.abstractmethod
    def state(self, size: int) -> Tensor:
        """The policy's recurrent state before the first observation, `[B, size]`."""

    @abc.abstractmethod
    def recorded(self, name: str, size: int, compute: Callable[[], Tensor]) -> Tensor:
        """`[B, T, size]` values that acting computes, a step at a time, and training replays."""

    def on_observations(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        """`network(observations)`, for a network that takes each observation alone."""
        return network(self.observations)

    @functools.cached_property
    def observations(self) -> Tensor:
        """o_t, standardised: `[B, T, *observation]`."""
        return self.normalise(self.raw_observations)

    @functools.cached_property
    def continues(self) -> Tensor:
        """`[B, T, 1]`: 0 where o_t begins an episode, and 1 elsewhere."""
        return 1 - tf.cast(self.starts, tf.float32)[..., None]

    def layers(self, scope: str) -> Layers:
        return Layers(scope, self.context)

    def once[T](self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(self, *arguments)`, built once however many parts of the graph ask for it."""
        if (key := (build, *arguments)) not in self._built:
            self._built[key] = build(self, *arguments)
        result: T = self._built[key]
        return result

    def has_built(self, build: Callable[..., Any]) -> bool:
        return (build,) in self._built

    def standardise(
        self, raw: Tensor, mean: Tensor, deviation: Tensor, limit: float = math.inf
    ) -> Tensor:
        """clip((raw − mean) / deviation, ±limit), for observations `[B, time, …]`."""
        return Standardised(raw, mean, deviation, limit).tensor()

    def normalise(self, raw: Tensor) -> Tensor:
        """Observations standardised as `--obs_norm` says. Symbols stay 0 and 1."""
        if self.spaces.symbols:
            return tf.cast(raw, tf.float32)
        limit = LIMIT if has_running_statistics(self.config, self.spaces) else math.inf
        return self.standardise(raw, *observation_statistics(self.spaces), limit)

    def encode(self, actions: Tensor) -> Tensor:
        """Actions as networks read them, `[B, T, A]`."""
        return distributions.encode(self.spaces.actions, actions, self.config.scale_actions)
