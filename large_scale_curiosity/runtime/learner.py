"""One update: score a rollout, then train on it."""

from collections.abc import Callable

import numpy as np

from ..graph import rewards
from ..interfaces import Array, Batch, State
from ..maths.schedules import schedule
from . import parts
from .agent import Agent
from .parts import Stretches
from .targets import Targets


class Learner:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._config = config = agent.config
        self._hooks = agent.model.reward.hooks
        self._targets = Targets(config, agent.comm)

    def order(self, count: int) -> Array:
        """The order in which the next epoch visits the segments."""
        return self._agent.rng.permutation(count) if self._config.shuffle else np.arange(count)

    def _epoch(self, batch: Batch) -> list[Stretches]:
        """Minibatches of whole segments. A remainder makes a last, smaller one."""
        config = self._config
        order, size = self.order(batch.envs * config.nsegs_per_env), config.segments_per_minibatch
        return [
            parts.segments(order[first : first + size], config.nsegs_per_env, config.nsteps_per_seg)
            for first in range(0, len(order), size)
        ]

    def _scheduled(self, timesteps: int) -> dict[str, float]:
        config = self._config
        horizon = config.schedule_steps or config.num_timesteps
        return {
            "lr": config.lr * schedule(config.lr_schedule, horizon)(timesteps),
            "ent_coeff": config.ent_coeff * schedule(config.ent_schedule, horizon)(timesteps),
            "int_coeff": config.int_coeff * schedule(config.int_schedule, horizon)(timesteps),
        }

    def update(
        self, batch: Batch, timesteps: int, on_step: Callable[[float], None] = lambda fraction: None
    ) -> dict[str, float]:
        """Trains on a rollout that began after `timesteps` steps, and returns its log columns."""
        agent, log = self._agent, self._scheduled(timesteps)
        with agent.stopwatch("reward"):
            if agent.session.on_gpu:
                agent.upload(batch)
            self._hooks.before_scoring(agent)
            intrinsic = agent.score(batch, agent.rng)
            self._hooks.after_scoring(agent, batch)
            log |= self._targets.add_to(batch, intrinsic, log["int_coeff"])
        with agent.stopwatch("learning"):
            log |= self._train(batch, log["lr"], log["ent_coeff"], on_step)
        aliases = rewards.method(self._config.method).aliases
        return log | {alias: log[name] for alias, name in aliases.items() if name in log}

    def _train(
        self, batch: Batch, lr: float, ent_coeff: float, on_step: Callable[[float], None]
    ) -> dict[str, float]:
        agent, model, nepochs = self._agent, self._agent.model, self._config.nepochs
        settings = {model.learning_rate: lr, model.entropy_weight: ent_coeff}
        logs = []
        for _ in range(nepochs):
            minibatches = self._epoch(batch)
            for minibatch in minibatches:
                logs.append(agent.step(model.descent, batch, minibatch, settings))
                on_step(len(logs) / len(minibatches) / nepochs)
            if model.reward.after_epoch is not None:
                agent.run(model.reward.after_epoch)
        for _ in range(model.reward.extra_epochs):
            assert model.extra_descent is not None
            for minibatch in self._epoch(batch):
                agent.step(model.extra_descent, batch, minibatch, settings)
        # The paper's columns are those of the first minibatch, before any step.
        log = {f"opt_{name}": value for name, value in logs[0].items()}
        for name in [name for name in logs[0] if name not in model.extremes]:
            log[f"opt_{name}_mean"] = float(np.mean([entry[name] for entry in logs]))
        if model.diagnostics:
            log |= agent.measure(batch, minibatch, model.diagnostics)
        return log

    def get_state(self) -> State:
        return {
            "rng": self._agent.rng.bit_generator.state,
            "scaler": self._targets.scaler.get_state(),
            "method": self._hooks.get_state(),
        }

    def set_state(self, state: State) -> None:
        self._agent.rng.bit_generator.state = state["rng"]
        self._targets.scaler.set_state(state["scaler"])
        self._hooks.set_state(state["method"])
