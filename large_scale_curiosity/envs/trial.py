"""A probe's side in its worker: one environment, played at random."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import stacks
from ..errors import UsageError
from ..interfaces import SAMPLES, SCREEN, Array, InfoEntry, Spaces
from .episodes import RecordedEnv
from .make import EnvSpec
from .pictures import motion_of
from .serial import seed_globals
from .shared import Heartbeat

_TRIAL_STEPS = 256


class Trial:
    """Finds out what an environment shows."""

    def __init__(self, heartbeat: Heartbeat, spec: EnvSpec, seed: int) -> None:
        self._beat, self._spec, self._seed = heartbeat.beat, spec, seed
        self._beat(0)
        seed_globals(seed)
        self._env = RecordedEnv(spec, 0, seed)

    def _play(self, steps: int) -> Iterator[bool]:
        """Pauses at every frame, an episode's last too. Yields whether it begins an episode."""
        env = self._env
        yield True
        for action in env.spaces.actions.sample(np.random.default_rng(self._seed), steps):
            self._beat(0)
            env.step(action)
            yield False
            if env.ended:
                env.episode()  # A bad summary is then refused before the run starts.
                env.begin_episode()
                yield True

    def describe(self) -> tuple[Spaces, dict[str, str]]:
        """The environment's spaces, and the facts that a run prints and records."""
        env, frames = self._env, []
        found: dict[str, InfoEntry] = {}
        for _ in self._play(_TRIAL_STEPS):
            if not env.ended:
                frames.append(env.frame.copy())
            for name in self._spec.info:
                if name not in found and (value := env.info(name)) is not None:
                    found[name] = _entry(name, value)
        spaces = env.spaces
        motion = motion_of(np.stack(frames), spaces.stack) if spaces.is_image else 1.0
        info = {name: found[name] for name in self._spec.info if name in found}
        info = {name: entry for name, entry in info.items() if all(entry.shape)}
        reading = env.core.layout.description
        if spaces.stack > 1:
            reading += f"; the last {spaces.stack} frames are stacked"
        about = env.core.about() | {"observation": reading}
        return dataclasses.replace(spaces, info=info, motion=motion), about

    def statistics(self, steps: int) -> tuple[Array, Array]:
        """The mean and population deviation of each element of `steps` + 1 observations."""
        self._env.close()
        env = self._env = RecordedEnv(dataclasses.replace(self._spec, info=()), 0, self._seed)
        spaces = env.spaces
        # Sums of differences from the first frame keep their precision when the mean is large.
        origin = env.frame.astype(np.float64)
        sums = np.zeros((spaces.stack, 2, *spaces.frame))
        numbers = np.zeros((1, spaces.stack), np.int64)
        powers: dict[int, Array] = {}
        for number, start in enumerate(self._play(steps)):
            if not env.ended:
                powers[number] = pair = np.empty((2, *spaces.frame))
                np.square(np.subtract(env.frame, origin, out=pair[0]), out=pair[1])
                numbers = stacks.push(numbers, np.array([number]), np.array([start]))
                stack = numbers[0].tolist()
                powers = {kept: powers[kept] for kept in stack}
                for slot, kept in zip(sums, stack, strict=True):
                    slot += powers[kept]
        mean, mean_square = stacks.join(sums / (steps + 1), 0)
        deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return mean + np.tile(origin, spaces.stack), deviation

    def close(self) -> None:
        self._env.close()


def _entry(name: str, value: Any) -> InfoEntry:
    if name in (SCREEN, SAMPLES):
        return InfoEntry(value.shape, "uint8")
    try:
        return InfoEntry((np.asarray(value, np.float32).size,))
    except (TypeError, ValueError):
        raise UsageError(f"info[{name!r}] must be numbers, but it is {value!r}.") from None
