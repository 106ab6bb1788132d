"""Plays a policy in a batch of environments, and records what happens."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import stacks
from ..batch import Batch
from ..config import Config
from ..graph.distributions import draw_noise
from ..interfaces import Array, Episode, Seen, State, VectorEnv
from ..reports.timing import Stopwatch
from .actor import Act, ActingState


@dataclass
class _Cutoff:
    """A time limit at step t: the environments that met it, and their state just after."""

    t: int
    envs: Array
    state: ActingState


class Rollout:
    """Collects `steps` steps at a time. Each `Batch` shares its frames with the next.

    The table of frames has the first observations' stacks, then a block of B rows for each
    step, then episodes' last frames as they come. Memory is touched only as they do.
    """

    def __init__(
        self,
        envs: VectorEnv,
        config: Config,
        steps: int,
        state_size: int = 0,
        lumps: int = 1,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._envs, self._config, self._steps = envs, config, steps
        self._stopwatch = stopwatch or Stopwatch()
        spaces, size = envs.spaces, envs.size
        self._state = ActingState.initial(size, spaces.actions, state_size)
        edges = np.linspace(0, size, min(lumps, size) + 1).astype(int).tolist()
        self._lumps = [
            (slice(*pair), self._state[slice(*pair)]) for pair in itertools.pairwise(edges)
        ]
        self._rows = np.arange((spaces.stack + steps) * size).reshape(-1, size)
        capacity = self._rows.size + steps * size
        self._frames = np.empty((capacity, *spaces.frame), spaces.dtype)
        self._info = {k: np.empty((capacity, *v.shape), v.dtype) for k, v in spaces.info.items()}
        self._latest = self._rows[: spaces.stack].T  # The rows of each present observation.
        self._used = self._rows.size
        self._cutoffs: list[_Cutoff] = []
        self.begin_episodes(np.arange(size))

    def begin_episodes(self, envs: Array) -> None:
        """Takes up the new episodes that these environments show."""
        self._rewind()
        for rows in self._latest[envs].T:
            self._store(rows, self._envs.seen, envs)
        self._state.starts[envs] = True

    def _store(self, rows: Array | slice, seen: Seen, envs: Array | slice) -> None:
        self._frames[rows] = seen.frames[envs]
        for name, table in self._info.items():
            table[rows] = seen.info[name][envs]

    def _rewind(self) -> None:
        """Moves the present observations to the table's first rows."""
        first = self._rows[: self._envs.spaces.stack].T
        for table in (self._frames, *self._info.values()):
            table[first] = table[self._latest]
        self._used, self._latest, self._cutoffs = self._rows.size, first, []

    def _new_batch(self) -> Batch:
        """An empty one, whose first observations are the last one's last."""
        size, steps, spaces = self._envs.size, self._steps, self._envs.spaces
        self._rewind()
        # As if no episode ended. `_record` mends the stacks where one does.
        rows = np.lib.stride_tricks.sliding_window_view(self._rows.T, spaces.stack, 1)
        return Batch(
            frames=self._frames,
            stacks=rows.copy(),
            next_stacks=rows[:, 1:].copy(),
            starts=self._state.starts.repeat(steps + 1, 1),
            terminated=np.zeros((size, steps), bool),
            truncated=np.zeros((size, steps), bool),
            actions=np.zeros((size, steps, *spaces.actions.shape), spaces.actions.dtype),
            rewards=np.zeros((size, steps), np.float32),
            task_rewards=np.zeros((size, steps), np.float32),
            positions=np.zeros((size, steps, 2)) if spaces.has_positions else None,
        )

    def collect(
        self,
        act: Act,
        rng: np.random.Generator,
        on_progress: Callable[[float], object] = lambda fraction: None,
    ) -> tuple[Batch, list[tuple[int, Episode]]]:
        """The next rollout, and the episodes that ended in it, each with its last step."""
        envs, steps, stopwatch = self._envs, self._steps, self._stopwatch
        batch, before = self._new_batch(), self._state[np.arange(envs.size)]
        noise = draw_noise(envs.spaces.actions, rng, steps + 1, envs.size, 1)
        outputs: dict[str, Array] = {}
        states, episodes = [], []
        for t in range(steps + 1):
            if t < steps and t % self._config.nsteps_per_seg == 0:
                states.append(self._state.state.copy())
            # While one lump's environments run, the policy serves the next lump.
            for rows, state in self._lumps:
                if t:
                    with stopwatch("emulation"):
                        episodes += [(t - 1, episode) for episode in envs.finish_step(rows)]
                        self._record(batch, t - 1, rows, state)
                with stopwatch("acting"):
                    found = self._act(act, batch.stacks[rows, t], state, noise[t, rows])
                # After the last step only the value is wanted, so the state must not move on.
                if t < steps:
                    with stopwatch("emulation"):
                        envs.start_step(rows, found["actions"][:, 0])
                    state.after_acting(found)
                found.pop("state", None)
                for name, value in found.items():
                    if name not in outputs:
                        shape = (envs.size, steps + 1, *value.shape[2:])
                        outputs[name] = np.zeros(shape, value.dtype)
                    outputs[name][rows, t : t + 1] = value
            on_progress(t / steps)
        envs.prepare_state()
        self._latest = batch.stacks[:, -1].copy()
        self._finish(batch, outputs, before)
        batch.states = np.stack(states, 1)
        if batch.values is not None:
            batch.final_values = self._final_values(act, batch, batch.values.shape[-1])
        return batch, episodes

    def _act(self, act: Act, rows: Array, state: ActingState, noise: Array) -> dict[str, Array]:
        info = {name: table[rows[:, -1]] for name, table in self._info.items()}
        return act(self._frames.take(rows, 0), info, state, noise)

    def _record(self, batch: Batch, t: int, rows: slice, state: ActingState) -> None:
        """Takes in what step t led to in these environments."""
        envs, depth = self._envs, self._envs.spaces.stack
        newest = self._rows[depth + t, rows]
        self._store(newest, envs.seen, rows)
        ends = batch.starts[rows, t + 1] = envs.terminated[rows] | envs.truncated[rows]
        state.after_step(self._config, envs.rewards[rows], ends)
        batch.rewards[rows, t] = state.previous_rewards[:, 0]
        if batch.task_rewards is not None:
            batch.task_rewards[rows, t] = envs.rewards[rows]
        if batch.positions is not None:
            batch.positions[rows, t] = envs.positions[rows]
        if depth > 1:
            before = batch.stacks[rows, t]
            batch.stacks[rows, t + 1] = stacks.push(before, newest, ends)
            batch.next_stacks[rows, t] = stacks.push(before, newest, np.zeros_like(ends))
        (ended,) = ends.nonzero()
        if len(ended):
            self._record_ends(batch, t, ended + rows.start)

    def _record_ends(self, batch: Batch, t: int, ended: Array) -> None:
        envs, rows = self._envs, np.arange(self._used, self._used + len(ended))
        self._used += len(ended)
        self._store(rows, envs.final, ended)
        batch.next_stacks[ended, t, -1] = rows
        batch.terminated[ended, t] = envs.terminated[ended]
        cut = batch.truncated[ended, t] = envs.truncated[ended]
        if self._config.final_obs and cut.any():
            self._cutoffs.append(_Cutoff(t, ended[cut], self._state[ended[cut]]))

    def _finish(self, batch: Batch, outputs: dict[str, Array], before: ActingState) -> None:
        """Puts the policy's outputs in their places."""
        batch.frames = self._frames[: self._used]
        batch.info_tables = {name: table[: self._used] for name, table in self._info.items()}
        batch.values = outputs.pop("values", None)
        batch.extras = {name: array[:, :-1] for name, array in outputs.items()}
        batch.actions, batch.neglogp = (
            batch.extras.pop("actions"),
            batch.extras.pop("neglogp", None),
        )
        for name, array in (
            ("previous_actions", batch.actions),
            ("previous_rewards", batch.rewards),
        ):
            batch.extras[name] = np.concatenate([getattr(before, name), array[:, :-1]], 1)

    def _final_values(self, act: Act, batch: Batch, heads: int) -> Array:
        """V(o′_t) at each time limit, as if its episode went on."""
        values, cutoffs = np.zeros((batch.envs, batch.steps, heads), np.float32), self._cutoffs
        if cutoffs:
            envs = np.concatenate([cutoff.envs for cutoff in cutoffs])
            times = np.concatenate([[cutoff.t] * len(cutoff.envs) for cutoff in cutoffs])
            pieces = zip(*(vars(cutoff.state).values() for cutoff in cutoffs), strict=True)
            state = ActingState(*map(np.concatenate, pieces))
            state.starts[:] = False
            noise = np.zeros((len(envs), 1, self._envs.spaces.actions.width), np.float32)
            with self._stopwatch("acting"):
                found = self._act(act, batch.next_stacks[envs, times], state, noise)
            values[envs, times] = found["values"][:, 0]
        return values

    def get_state(self) -> State:
        """Copies, which later steps do not change."""
        return {
            "frames": self._frames[self._latest],
            "info": {name: table[self._latest[:, -1]] for name, table in self._info.items()},
            "acting": {name: array.copy() for name, array in vars(self._state).items()},
            "envs": self._envs.get_state(),
        }

    def set_state(self, state: State) -> list[int]:
        """Returns the environments whose episodes could not be continued."""
        self._rewind()
        self._frames[self._latest] = state["frames"]
        for name, table in self._info.items():
            table[self._latest[:, -1]] = state["info"][name]
        for name, array in vars(self._state).items():
            array[:] = state["acting"][name]
        lost = self._envs.set_state(state["envs"])
        self.begin_episodes(np.array(lost, int))
        return lost
