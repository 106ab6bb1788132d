"""One worker's share of a pool: environments that step one after another."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UsageError
from ..interfaces import Episode, Seen, Spaces, State
from .buffers import Buffers, layout_of, write_info
from .episodes import RecordedEnv
from .make import EnvSpec
from .positions import Position
from .shared import Heartbeat, map_arrays


class SerialEnvs:
    """Makes an environment for each row in `seeds`. Row 0 is environment number `first`."""

    def __init__(
        self,
        heartbeat: Heartbeat,
        spec: EnvSpec,
        memory: int,
        spaces: Spaces,
        size: int,
        first: int,
        seeds: dict[int, int],
    ) -> None:
        self._beat = heartbeat.beat
        self._out = Buffers(spaces, map_arrays(memory, layout_of(spaces, size)))
        self._envs: dict[int, RecordedEnv] = {}
        for row, seed in seeds.items():
            self._beat(first + row)
            seed_globals(seed)
            env = self._envs[row] = RecordedEnv(spec, first + row, seed)
            _show(env, self._out.seen, row)
        refuse_sharing(spec, [env.core.simulator for env in self._envs.values()])

    def step(self, own: slice) -> list[Episode]:
        out, beat, episodes, rewards = self._out, self._beat, [], []
        frames, actions = out.seen.frames, out.actions[own]
        positions: list[Position] | None = [] if out.spaces.has_positions else None
        out.terminated[own] = out.truncated[own] = False
        actions = actions.tolist() if actions.ndim == 1 else actions
        for row, action in zip(range(out.size)[own], actions, strict=True):
            env = self._envs[row]
            beat(env.number)
            rewards.append(env.step(action))
            if positions is not None:
                positions.append(env.position())
            if env.ended:
                (out.terminated if env.terminated else out.truncated)[row] = True
                _show(env, out.final, row)
                episodes.append(env.episode())
                env.begin_episode()
            frames[row] = env.frame
            if out.seen.info:
                write_info(out.seen, row, env.info)
        out.rewards[own] = rewards
        if positions:
            out.positions[own] = positions
        return episodes

    def _each(self) -> Iterator[tuple[int, RecordedEnv]]:
        for row, env in self._envs.items():
            self._beat(env.number)
            yield row, env

    def begin_episodes(self) -> None:
        for row, env in self._each():
            env.begin_other_episode()
            _show(env, self._out.seen, row)

    def report(self) -> dict[int, Any]:
        return {row: env.report() for row, env in self._envs.items()}

    def set_states(self, states: dict[int, State]) -> list[int]:
        """Returns the rows that had to begin a new episode instead."""
        lost = []
        for row, env in self._each():
            if not env.set_state(states[row], lambda: self._beat(env.number)):  # noqa: B023
                lost.append(row)
            _show(env, self._out.seen, row)
        return lost

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _show(env: RecordedEnv, seen: Seen, row: int) -> None:
    seen.frames[row] = env.frame
    if seen.info:
        write_info(seen, row, env.info)


def refuse_sharing(spec: EnvSpec, simulators: list[Any]) -> None:
    if len(set(map(id, simulators))) < len(simulators):
        raise UsageError(
            f"{spec.config.env} gives the same object each time, so that several environments "
            "would share one simulator. Have the function make a new one on each call."
        )


def seed_globals(seed: int) -> None:
    """Makes environments that use the global generators at least repeat with equal workers."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
