"""Plays a policy in a pool of environments, and records what happens."""

import itertools
from collections.abc import Callable, Mapping

import numpy as np

from ..config import Config
from ..envs.pool import Pool
from ..graph.policy import state_sizes
from ..interfaces import Actions, Array, Batch, Episode, State
from ..reports.timing import Stopwatch

Act = Callable[[Mapping[str, Array], np.random.Generator], dict[str, Array]]
"""From named `[B, 1, …]` arrays to `actions`, and whatever else should be recorded."""

GAME_REWARDS: dict[str, Callable[[Array], Array]] = {
    "clip": lambda rewards: np.clip(rewards, -1, 1),
    "sign": np.sign,
    "raw": lambda rewards: rewards,
}
_RENAMED = {"actions": "previous_actions", "rewards": "previous_rewards"}


def random_policy(actions: Actions) -> Act:
    return lambda observed, rng: {"actions": actions.sample(rng, len(observed["ages"]))[:, None]}


class Rollout:
    """Collects `steps` steps at a time. Each `Batch` is overwritten by the next.

    Every record is kept with the observation that came with it, so slot 0 has the last
    rollout's final one. Each frame is stored once; the graph builds the stacks.
    """

    def __init__(
        self,
        pool: Pool,
        config: Config,
        steps: int,
        rng: np.random.Generator,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._pool = pool
        self._config = config
        self._steps = steps
        self.rng = rng
        self._stopwatch = stopwatch or Stopwatch()
        self._stack = pool.spaces.stack
        edges = np.linspace(0, pool.size, min(config.nlumps, pool.size) + 1).astype(int)
        self._lumps = [slice(*pair) for pair in itertools.pairwise(edges.tolist())]
        self._records = {"ages": np.zeros((pool.size, steps + 1), np.int64)}
        for name, latest in pool.arrays.items():
            shape = (pool.size, steps + self._window(name), *latest.shape[1:])
            self._records[_RENAMED.get(name, name)] = np.zeros(shape, latest.dtype)
        self._state = np.zeros((pool.size, sum(state_sizes(config))), np.float32)
        self.begin_episodes(slice(None))

    def _window(self, name: str) -> int:
        """How many slots of a record one observation spans."""
        return self._stack if name == "frames" else 1

    def begin_episodes(self, rows: slice | list[int]) -> None:
        """Takes up the new episodes that the pool has begun in these rows."""
        self._record(rows, self._steps)

    def _record(self, rows: slice | list[int], t: int) -> None:
        records, latest = self._records, self._pool.arrays
        for name, values in latest.items():
            records[_RENAMED.get(name, name)][rows, t + self._window(name) - 1] = values[rows]
        shaped = GAME_REWARDS[self._config.ext_reward](latest["rewards"][rows])
        records["previous_rewards"][rows, t] = shaped
        older = np.minimum(records["ages"][rows, t - 1] + 1, self._stack - 1)
        records["ages"][rows, t] = np.where(latest["starts"][rows], 0, older)

    def collect(
        self, act: Act, on_step: Callable[[float], None] = lambda fraction: None
    ) -> tuple[Batch, list[tuple[int, Episode]]]:
        """The next rollout, and the episodes that ended in it, each with its last step."""
        steps, records = self._steps, self._records
        for record in records.values():
            record[:, : record.shape[1] - steps] = record[:, steps:]
        outputs: dict[str, Array] = {}
        segment_states, episodes = [], []
        for t in range(steps + 1):
            if t < steps and t % self._config.nsteps_per_seg == 0:
                segment_states.append(self._state.copy())
            # While one lump's environments run, the policy serves the next lump.
            for rows in self._lumps:
                if t:
                    with self._stopwatch("emulation"):
                        episodes += [(t - 1, episode) for episode in self._pool.finish_step(rows)]
                        self._record(rows, t)
                with self._stopwatch("acting"):
                    self._act(act, rows, t, outputs)
                if t < steps:
                    with self._stopwatch("emulation"):
                        self._pool.start_step(rows, outputs["actions"][rows, t])
            on_step(t / steps)
        arrays = {name: a if name == "values" else a[:, :-1] for name, a in outputs.items()}
        arrays |= records | {"rewards": records["previous_rewards"][:, 1:]}
        states = np.stack(segment_states, 1) if self._state.size else None
        return Batch(steps, arrays, states), episodes

    def _act(self, act: Act, rows: slice, t: int, outputs: dict[str, Array]) -> None:
        observed = {k: v[rows, t : t + self._window(k)] for k, v in self._records.items()}
        result = act(observed | {"state": self._state[rows]}, self.rng)
        state = result.pop("state", None)
        # After the last step only the value is wanted. The next rollout acts on that
        # observation, so the state must not move on.
        if state is not None and t < self._steps:
            self._state[rows] = state
        for name, value in result.items():
            if name not in outputs:
                shape = (self._pool.size, self._steps + 1, *value.shape[2:])
                outputs[name] = np.zeros(shape, value.dtype)
            outputs[name][rows, t] = value[:, 0]

    def get_state(self) -> State:
        return {
            "latest": {name: record[:, self._steps :] for name, record in self._records.items()},
            "recurrent": self._state,
            "rng": self.rng.bit_generator.state,
            "envs": self._pool.get_state(),
        }

    def set_state(self, state: State) -> list[int]:
        """Returns the rows whose episodes could not be continued."""
        # A checkpoint may also hold a `vector` that its agent does not read.
        for name, record in self._records.items():
            record[:, self._steps :] = state["latest"][name]
        self._state[:] = state["recurrent"]
        self.rng.bit_generator.state = state["rng"]
        lost = self._pool.set_state(state["envs"])
        self.begin_episodes(lost)
        return lost
