"""A lifelong bonus times an episodic one: r_t = max(lifelong_t, 0) × episodic_t."""

import abc
import itertools
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...batch import Batch
from ...config import Config
from ...errors import UsageError
from ...interfaces import Array
from ...maths.neighbours import one_thread
from ..encoders import encode
from ..inputs import Inputs
from ..inverse import inverse_error
from ..registry import Registry
from ..rewards.base import Chain, Hooks, Method, RewardOps, refuse_features

EPISODIC = Registry[Method](
    "episodic", "episodic_options", __package__, "large_scale_curiosity.episodic"
)
"""Each is a `Method` with no `reward`, whose `Hooks.score` is given the lifelong bonus."""
register_episodic = EPISODIC.register

DEFAULTS = {"final_obs": 1}
"""An episode's memory must not take in the next episode's first observation."""

_EMBEDDINGS = "episodic embedding", "next episodic embedding"


class EpisodicHooks(Hooks, abc.ABC):
    """Takes each environment through its episodes. An episode's first state earns nothing."""

    def states(self, batch: Batch) -> tuple[Array, Array]:
        """Before and after each step, `[B, T, …]`: by default those of `learn_embedding`."""
        before, after = (batch.extras[name] for name in _EMBEDDINGS)
        return before, after

    @abc.abstractmethod
    def begin(self, memory: Any, first: Array) -> Any:
        """An environment's memory at an episode's first state, from its last one or None."""

    @abc.abstractmethod
    def visit(self, memory: Any, states: Array) -> tuple[Array, Any]:
        """The bonus `[n]` for the episode's next n states, and the memory after them."""

    def initial_memory(self, envs: int) -> list[Any]:
        return [None] * envs

    def score(self, batch: Batch, reward: Array, memory: list[Any]) -> tuple[Array, list[Any]]:
        (before, after), bonus = self.states(batch), np.zeros((batch.envs, batch.steps))
        with one_thread():
            for env, starts in enumerate(batch.starts[:, :-1].tolist()):
                edges = [t for t, is_first in enumerate(starts) if is_first or not t]
                for t, end in itertools.pairwise([*edges, len(starts)]):
                    if starts[t] or memory[env] is None:
                        memory[env] = self.begin(memory[env], before[env, t])
                    bonus[env, t:end], memory[env] = self.visit(memory[env], after[env, t:end])
        return np.maximum(reward, 0) * bonus, memory


def learn_embedding(inputs: Inputs, size: int, hooks: EpisodicHooks) -> RewardOps:
    """Gives `hooks` an embedding of each observation, which only inverse dynamics trains."""
    pair = inputs.pairs(encode(inputs, "episodic encoder", inputs.distinct, size))
    for name, embedding in zip(_EMBEDDINGS, pair, strict=True):
        inputs.per_rollout(name, embedding)
    error = inverse_error(inputs, "episodic inverse model", *pair, min(inputs.config.width, 256))
    return RewardOps(losses={"episodic_aux": error}, hooks=hooks)


def times_episodic(inputs: Inputs, lifelong: RewardOps) -> RewardOps:
    """A method's reward, times the bonus that `--episodic` names."""
    config = inputs.config
    episodic: RewardOps = EPISODIC.of(config).build(inputs, config.episodic_options)
    if not episodic.has_bonus:
        return lifelong
    if not lifelong.has_bonus:
        raise UsageError(
            f"--method {config.method} has no bonus for --episodic {config.episodic} to multiply."
        )
    losses = {**lifelong.losses, **episodic.losses}
    return replace(lifelong, losses=losses, hooks=Chain(lifelong.hooks, episodic.hooks))


def alone(name: str) -> Callable[[Config, Collection[str]], Config]:
    """A `settle` for the method that is this episodic bonus, times 1."""

    def settle(config: Config, given: Collection[str]) -> Config:
        if config.episodic != name:
            raise UsageError(
                f"--method {config.method} is --episodic {name} alone. It has no lifelong bonus "
                f"for --episodic {config.episodic} to multiply."
            )
        return refuse_features(config, given)

    return settle


BUILT_IN = {"none": Method(lambda inputs, options: RewardOps(), stepwise=True)}
