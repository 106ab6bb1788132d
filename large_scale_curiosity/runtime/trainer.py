"""One rank's state between updates, and the steps that change it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tqdm import tqdm

from ..envs.pool import Pool
from ..errors import RunError
from ..interfaces import Episode, State
from ..maths import seeding
from .agent import Agent
from .learner import Learner
from .rollout import Rollout, random_policy


@dataclass(frozen=True)
class Update:
    """One rank's log columns, and its finished episodes, each with the step that ended it."""

    columns: dict[str, float]
    episodes: list[tuple[int, Episode]]


class Trainer:
    def __init__(self, agent: Agent, pool: Pool) -> None:
        config, self._comm = agent.config, agent.comm
        self.agent = agent
        self._pool = pool
        rng = seeding.stream(config.seed, self._comm.rank, "acting")
        self._rollout = Rollout(pool, config, config.rollout_steps, rng, agent.stopwatch)
        self._learner = Learner(agent)
        self.steps_per_update = config.rollout_steps * config.envs_per_process * self._comm.size
        self.updates = self.timesteps = 0
        self._rollout_share = 0.25  # Of an update's time, for the progress bar.

    def warm_up(self) -> None:
        """Shows the method its random steps, which count for nothing else."""
        hooks = self.agent.model.reward.hooks
        rollouts = math.ceil(hooks.warm_up_steps / self.agent.config.rollout_steps)
        quiet = True if self._comm.rank else None  # None: quiet unless on a terminal.
        for _ in tqdm(range(rollouts), unit="rollout", leave=False, disable=quiet):
            batch, _ = self._rollout.collect(random_policy(self._pool.spaces.actions))
            hooks.warm_up(self.agent, batch)
        if rollouts:
            self._pool.begin_episodes()
            self._rollout.begin_episodes(slice(None))

    def update(self, on_progress: Callable[[float], None]) -> Update:
        """Collects a rollout and trains on it. `on_progress` hears the fraction done."""
        share, stopwatch = self._rollout_share, self.agent.stopwatch
        stopwatch.reset()
        batch, episodes = self._rollout.collect(self.agent.act, lambda f: on_progress(share * f))
        columns = self._learner.update(
            batch, self.timesteps, lambda f: on_progress(share + (1 - share) * f)
        )
        self.updates += 1
        self.timesteps += self.steps_per_update
        seconds = stopwatch.seconds
        self._rollout_share = (seconds["emulation"] + seconds["acting"]) / sum(seconds.values())
        columns |= {f"{phase}_secs": spent for phase, spent in seconds.items()}
        counters = {"n_updates": self.updates, "timesteps": self.timesteps, "rank": self._comm.rank}
        return Update(counters | columns, episodes)

    def get_state(self) -> State:
        return {
            "updates": self.updates,
            "timesteps": self.timesteps,
            "rollout": self._rollout.get_state(),
            "learner": self._learner.get_state(),
        }

    def set_state(self, ranks: list[State], say: Callable[[str], None]) -> None:
        """Takes this rank's state from those of all the ranks that saved the checkpoint."""
        comm, config = self._comm, self.agent.config
        state = ranks[comm.rank % len(ranks)]
        self.updates, self.timesteps = state["updates"], state["timesteps"]
        self._learner.set_state(state["learner"])
        if len(ranks) != comm.size:
            say(f"The run had {len(ranks)} ranks and now has {comm.size}, so new episodes begin.")
            self.agent.rng = seeding.stream(config.seed, comm.rank, "learning", self.updates)
            self._rollout.rng = seeding.stream(config.seed, comm.rank, "acting", self.updates)
            return
        lost = sum(comm.all_gather(len(self._rollout.set_state(state["rollout"]))))
        if lost:
            say(
                f"{lost} of {config.envs_per_process * comm.size} environments cannot be brought "
                "back to their saved state, so they begin new episodes."
            )


def check_weights(agent: Agent) -> None:
    """They must be finite, and the same on every rank."""
    fingerprints = agent.comm.all_gather(agent.session.fingerprint())
    for rank, fingerprint in enumerate(fingerprints):
        if fingerprint != fingerprints[0]:
            raise RunError(
                f"Rank {rank}'s weights no longer equal rank 0's. All ranks need the same kind "
                "of processor or GPU, and the same library versions."
            )
