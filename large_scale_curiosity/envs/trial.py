"""A probe's side in its worker: one environment, played at random."""

import dataclasses
import math
import pickle
import random
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from .. import digests
from ..config import MAX_SEED
from ..errors import UsageError
from ..interfaces import SAMPLES, SCREEN, Array, InfoEntry, Spaces
from .batches import Batched
from .envpools import PREFIX, Pooled
from .episodes import RecordedEnv
from .first_member import FirstMember
from .identity import task_of
from .make import EnvSpec
from .pictures import motion_of
from .random_play import moments_of
from .serial import seed_globals
from .shared import Heartbeat

_TRIAL_STEPS = 256
_MEMBERS_WATCHED = 16  # With more, the random steps would not get far into an episode.


class Trial:
    """Finds out what an environment shows."""

    def __init__(self, heartbeat: Heartbeat, spec: EnvSpec, seed: int) -> None:
        self._beat, self._spec, self._seed = heartbeat.beat, spec, seed
        self._beat(0)
        seed_globals(seed)
        self._untouched, self._is_batched = _global_generators(), False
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

    def describe(self) -> tuple[Spaces, dict[str, str], float]:
        """The environment's spaces, the facts that a run prints and records, and a step's time."""
        env, frames, began = self._env, [], time.perf_counter()
        found, has_positions = dict[str, InfoEntry](), False
        for _ in self._play(_TRIAL_STEPS):
            has_positions = has_positions or not math.isnan(env.position()[0])
            if env.spaces.is_image and not env.ended:
                frames.append(env.frame.copy())
            for name in self._spec.info:
                if name not in found and (value := env.info(name)) is not None:
                    found[name] = _entry(name, value)
        seconds = (time.perf_counter() - began) / _TRIAL_STEPS
        if _global_generators() != self._untouched:
            seconds = math.inf  # Its results depend on its workers, which no timing may choose.
        spaces = dataclasses.replace(env.spaces, has_positions=has_positions)
        motion = motion_of(np.stack(frames), spaces.stack) if spaces.is_image else 1.0
        info = {name: found[name] for name in self._spec.info if name in found}
        info = {name: entry for name, entry in info.items() if all(entry.shape)}
        reading = env.core.layout.description
        if spaces.stack > 1:
            reading += f"; the last {spaces.stack} frames are stacked"
        about, batch = env.core.about() | {"observation": reading}, 0
        if self._spec.config.factory is not None:
            about["task"] = task_of(env.core.simulator)
        if isinstance(env.core, FirstMember):
            self._is_batched, about["batch"] = self._try_batch(env.core)
            is_sized = self._is_batched and not self._spec.config.env.startswith(PREFIX)
            batch = env.core.given_size if is_sized else 0
        return dataclasses.replace(spaces, info=info, motion=motion, batch=batch), about, seconds

    def _try_batch(self, core: FirstMember) -> tuple[bool, str]:
        """Whether all of a batch's members can be used, and what to say of it."""
        batch, resuming = core.batch, "a resume begins new episodes"
        if isinstance(batch, Pooled):
            return True, f"EnvPool's; {resuming}"
        resets_itself = batch.mode == AutoresetMode.SAME_STEP and not self._spec.step_limit
        if resets_itself or batch.can_restart(self._env.spaces.actions):
            return True, f"of {batch.size}, with autoreset mode {batch.mode.value}; {resuming}"
        return False, (
            "it cannot reset one environment alone, so each of ours is the first of a whole copy. "
            f"With options['reset_mask'] it would step {batch.size} times as fast"
        )

    def statistics(self, steps: int) -> tuple[Array, Array]:
        """The mean and population deviation of each element of `steps` + 1 observations."""
        self._env.close()
        env = self._env = RecordedEnv(dataclasses.replace(self._spec, info=()), 0, self._seed)
        if isinstance(env.core, FirstMember) and self._is_batched:
            batch = env.core.batch
            batch.seed([(self._seed + k) % MAX_SEED for k in range(_MEMBERS_WATCHED)])
            watched = min(batch.size, _MEMBERS_WATCHED)
            return moments_of(self._play_all(batch, steps // watched, watched), env.spaces, watched)
        return moments_of(((env.frame, s) for s in self._play(steps) if not env.ended), env.spaces)

    def _play_all(self, batch: Batched, steps: int, count: int) -> Iterator[tuple[Array, Any]]:
        """The first `count` members' frames, and whether each begins an episode."""
        rng = np.random.default_rng(self._seed)
        batch.reset()
        yield batch.frames[:count], True
        for _ in range(steps):
            self._beat(0)
            batch.step(self._env.spaces.actions.sample(rng, batch.size))
            yield batch.frames[:count], batch.ended[:count]

    def close(self) -> None:
        self._env.close()


def _global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _entry(name: str, value: Any) -> InfoEntry:
    if name in (SCREEN, SAMPLES):
        return InfoEntry(value.shape, "uint8")
    if name.startswith(digests.PREFIX):
        return InfoEntry(digests.of_value(value).shape)
    try:
        return InfoEntry((np.asarray(value, np.float32).size,))
    except TypeError, ValueError:
        raise UsageError(f"info[{name!r}] must be numbers, but it is {value!r}.") from None
