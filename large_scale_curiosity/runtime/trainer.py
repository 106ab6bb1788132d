"""The algorithm: one update, and one rank's state between updates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..graph.rewards import METHODS
from ..interfaces import Array, Episode, State, VectorEnv
from ..maths import seeding
from ..maths.schedules import schedule
from ..reports.terminal import QUIET, Bar
from ..store.state_files import Frozen
from .actor import random_policy
from .advantages import Advantages
from .agent import Agent
from .learner import Learner
from .rollout import Rollout


@dataclass(frozen=True)
class Update:
    """One rank's log columns, its episodes with the steps that ended them, and where it went."""

    columns: dict[str, float]
    episodes: list[tuple[int, Episode]]
    positions: Array | None


class Trainer:
    """Attributes:
    on_progress: Hears the fraction of an update that is done. It may raise, to drop it.
    """

    def __init__(self, agent: Agent, envs: VectorEnv) -> None:
        self.agent, self._envs = agent, envs
        self._config = config = agent.config
        # A GPU acts for one half of the environments while the other half steps.
        lumps = max(config.nlumps, 2) if agent.session.on_gpu else config.nlumps
        self._rollout = Rollout(
            envs, config, config.rollout_steps, agent.actor.state_size, lumps, agent.stopwatch
        )
        self._learner = Learner(agent)
        self._advantages = Advantages(config, agent.comm)
        self._memory = agent.hooks.initial_memory(envs.size)
        self.steps_per_update = config.rollout_steps * config.envs_per_process * agent.comm.size
        self.updates = self.timesteps = 0
        self.on_progress: Callable[[float], None] = lambda fraction: None
        self._rollout_share = 0.25  # Of an update's time.

    def update(self) -> Update:
        """Collect, score, estimate advantages, train."""
        agent, number, timed = self.agent, self.updates, self.agent.stopwatch
        lr, ent_coeff, int_coeff = (log := self._scheduled()).values()
        timed.reset()

        noise = self._stream("acting", number)
        batch, episodes = self._rollout.collect(agent.actor, noise, self._while_collecting)
        with timed("reward"):
            bonus, self._memory = self._learner.score(batch, self._memory, number)
            log |= self._advantages.add_to(batch, bonus, int_coeff)
        with timed("learning"):
            log |= self._learner.train(batch, number, lr, ent_coeff, self._while_training)

        self.updates += 1
        self.timesteps += self.steps_per_update
        return Update(self._columns(log), episodes, batch.known_positions())

    def _stream(self, purpose: str, *counters: int) -> np.random.Generator:
        return seeding.stream(self._config.seed, self.agent.comm.rank, purpose, *counters)

    def _scheduled(self) -> dict[str, float]:
        config, now = self._config, self.timesteps
        horizon = config.schedule_steps or config.num_timesteps
        return {
            "lr": config.lr * schedule(config.lr_schedule, horizon)(now),
            "ent_coeff": config.ent_coeff * schedule(config.ent_schedule, horizon)(now),
            "int_coeff": config.int_coeff * schedule(config.int_schedule, horizon)(now),
        }

    def _while_collecting(self, fraction: float) -> None:
        self.on_progress(self._rollout_share * fraction)

    def _while_training(self, fraction: float) -> None:
        self.on_progress(self._rollout_share + (1 - self._rollout_share) * fraction)

    def _columns(self, log: dict[str, float]) -> dict[str, float]:
        seconds, aliases = self.agent.stopwatch.seconds, METHODS.of(self._config).aliases
        self._rollout_share = (seconds["emulation"] + seconds["acting"]) / sum(seconds.values())
        return {
            "n_updates": self.updates,
            "timesteps": self.timesteps,
            "rank": self.agent.comm.rank,
            **log,
            **{alias: log[name] for alias, name in aliases.items() if name in log},
            **{f"{phase}_secs": spent for phase, spent in seconds.items()},
        }

    def warm_up(self) -> None:
        """Shows the method its random steps, which count for nothing else."""
        agent, rng = self.agent, self._stream("warming up")
        rollouts = math.ceil(agent.hooks.warm_up_steps / self._config.rollout_steps)
        quiet = (
            True if agent.comm.rank or QUIET.get() else None
        )  # None: quiet unless on a terminal.
        for _ in Bar(range(rollouts), unit="rollout", leave=False, disable=quiet):
            batch, _ = self._rollout.collect(random_policy(self._envs.spaces.actions, rng), rng)
            agent.hooks.warm_up(agent, batch)
        self._envs.begin_episodes()
        self._rollout.begin_episodes(np.arange(self._envs.size))

    def get_state(self) -> State:
        """A snapshot, which later updates do not change."""
        return {
            "updates": self.updates,
            "timesteps": self.timesteps,
            "rollout": self._rollout.get_state(),
            "scaler": self._advantages.scaler.get_state(),
            "method": Frozen({"state": self.agent.hooks.get_state(), "memory": self._memory}),
        }

    def set_state(self, ranks: list[State], new_episodes: bool, say: Callable[[str], None]) -> None:
        """Takes this rank's state from those of all the ranks that saved the checkpoint."""
        comm = self.agent.comm
        state = ranks[comm.rank % len(ranks)]
        self.updates, self.timesteps = state["updates"], state["timesteps"]
        self._advantages.scaler.set_state(state["scaler"])
        self.agent.hooks.set_state(state["method"]["state"])
        self._memory = state["method"].get("memory", self._memory)
        if len(ranks) != comm.size:
            say(f"The run had {len(ranks)} ranks and now has {comm.size}, so new episodes begin.")
        elif new_episodes:
            say(f"Resuming after update {self.updates:,}, with new episodes.")
        else:
            say(f"Resuming after update {self.updates:,}: replaying the episodes under way.")
            lost = sum(comm.all_gather(len(self._rollout.set_state(state["rollout"]))))
            if lost:
                say(
                    f"{lost} of {self._envs.size * comm.size} environments cannot be brought "
                    "back to their saved state, so they begin new episodes."
                )
