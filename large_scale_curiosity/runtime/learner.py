"""Scores a rollout and trains on it. It needs neither a policy nor an environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..batch import Batch
from ..config import Config
from ..interfaces import Array
from ..maths import seeding
from ..parts import Draws, Part
from . import normalisation
from .agent import Agent


class Learner:
    def __init__(self, agent: Agent, dealing: Config | None = None) -> None:
        """`dealing` has other settings for the minibatches than the agent's."""
        self._agent = agent
        self._config = dealing or agent.config

    def _stream(self, purpose: str, *counters: int) -> np.random.Generator:
        return seeding.stream(self._config.seed, self._agent.comm.rank, purpose, *counters)

    def score(self, batch: Batch, memory: Any, update: int) -> tuple[Array, Any]:
        """`Agent.score`, between the hooks that only training calls."""
        agent = self._agent
        agent.feeder.upload(batch)
        self.prepare(update)
        bonus, memory = agent.score(batch, memory, self._stream("scoring", update))
        agent.hooks.after_scoring(agent, batch)
        return bonus, memory

    def prepare(self, update: int) -> None:
        self._agent.rng = self._stream("method", update)
        self._agent.hooks.before_scoring(self._agent)

    def take_in(self, batch: Batch, update: int) -> None:
        """The rest of `score`, for a batch to train on whose bonus is not wanted."""
        agent = self._agent
        agent.feeder.upload(batch)
        kept = agent.model.inputs.kept_for_rollout
        batch.extras |= agent.evaluate(batch, kept, self._stream("scoring", update))
        agent.hooks.after_scoring(agent, batch)

    def train(
        self,
        batch: Batch,
        update: int,
        lr: float,
        ent_coeff: float = 0.0,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> dict[str, float]:
        """Epochs of Adam on the sum of PPO's loss and the method's. Returns log columns."""
        agent, model, nepochs = self._agent, self._agent.model, self._config.nepochs
        batch.check()
        settings = {model.learning_rate: lr, model.entropy_weight: ent_coeff}
        logs = []
        for epoch in range(nepochs + model.reward.extra_epochs):
            minibatches = self._minibatches(batch, self._stream("training", update, epoch))
            if epoch < nepochs and model.descent:
                for minibatch in minibatches:
                    logs.append(agent.step(model.descent, minibatch, settings))
                    on_progress(len(logs) / len(minibatches) / nepochs)
                if model.reward.after_epoch is not None:
                    agent.run(model.reward.after_epoch)
            elif epoch >= nepochs and model.extra_descent:
                for minibatch in minibatches:
                    agent.step(model.extra_descent, minibatch, settings)
        log = self._columns(logs) if logs else {}
        if model.diagnostics:
            log |= agent.measure(minibatches[-1], model.diagnostics)
        agent.hooks.after_update(agent, batch)
        normalisation.take_in(agent, batch)
        return log

    def _columns(self, logs: list[dict[str, float]]) -> dict[str, float]:
        """The paper's are those of the first minibatch, before any step. Means go beside them."""
        means = np.mean([list(log.values()) for log in logs], 0).tolist()
        return {f"opt_{name}": value for name, value in logs[0].items()} | {
            f"opt_{name}_mean": mean
            for name, mean in zip(logs[0], means, strict=True)
            if name not in self._agent.model.extremes
        }

    def order(self, count: int, rng: np.random.Generator) -> Array:
        """The order in which an epoch visits its segments or steps."""
        return rng.permutation(count) if self._config.shuffle else np.arange(count)

    def _minibatches(self, batch: Batch, rng: np.random.Generator) -> list[Part]:
        config, seeds = self._config, Draws.of(batch, rng).seeds
        length = 1 if config.minibatches_of == "steps" else config.nsteps_per_seg
        order = self.order(batch.envs * batch.steps // length, rng)
        if config.minibatches_of == "paper":  # A remainder makes further, smaller ones.
            size = max(1, len(order) // config.nminibatches)
            groups = np.split(order, range(size, len(order), size))
        else:
            groups = np.array_split(order, min(config.nminibatches, len(order)))
        keys = rng.integers(2**62, size=(len(groups), 2))
        return [
            Part.segments(batch, Draws(seeds, key), numbers, length)
            for numbers, key in zip(groups, keys, strict=True)
        ]
