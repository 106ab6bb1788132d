"""Plays one environment's episodes end to end, and finds its way back into one."""

import math
import numbers
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..interfaces import Actions, Array, Episode, State
from .make import Recipe

LONGEST_REPLAY = 200_000
"""Steps of one episode beyond which it is no longer recorded for resuming."""


class Player:
    """An environment that resets itself, counts its score, and can be saved.

    A saved emulator state is not the whole console: it leaves out the screen, the sprite
    masks and whether a frame is half drawn, which sends Qbert astray. So we save how the
    episode began and the actions since, and restore by playing them again. That works for
    any environment that its seed fixes, and a checksum of the frames and rewards tells
    whether it did.
    """

    def __init__(self, recipe: Recipe, number: int, seed: int) -> None:
        self.number = number
        self._env, self.core = recipe.make(seed)
        self._actions: Actions = recipe.spaces_of(self._env, {}).actions
        self.begin_episode()

    def begin_episode(self) -> None:
        self._carry = self.core.get_carry()
        self.frame, self.info = self._env.reset()
        self._score, self._length = 0.0, 0
        self._played = bytearray()
        self._checksum = 0
        self._add_to_checksum()

    def _add_to_checksum(self) -> None:
        extras = (self.info[name] for name in ("vector", "sound") if name in self.info)
        for array in (self.frame, *extras):
            if not array.dtype.hasobject:  # The bytes of objects are their addresses.
                self._checksum = zlib.crc32(array.tobytes(), self._checksum)

    def step(self, action: Array) -> tuple[float, Episode | None]:
        """Takes a step, and returns its reward and the episode that it ended, if any.

        `frame` is then the next episode's first; an episode's last frame is never seen.
        """
        self.frame, reward, terminated, truncated, self.info = self._env.step(action)
        reward = float(reward)
        if not math.isfinite(reward):
            raise ValueError(f"its reward is {reward}")
        self._score += reward
        self._length += 1
        self._add_to_checksum()
        if self._length <= LONGEST_REPLAY:
            self._played += action.tobytes()
        if not (terminated or truncated):
            return reward, None
        last_info = self.info
        summary = {str(k): _summary_value(k, v) for k, v in last_info.get("summary", {}).items()}
        episode = Episode(self.number, self._score, self._length, time.time(), summary)
        self.begin_episode()
        # The sound belongs to the step that made it.
        self.info |= {key: last_info[key] for key in ("sound", "samples") if key in last_info}
        return reward, episode

    def get_state(self) -> State:
        return {"carry": self._carry, "played": bytes(self._played), "proof": self._proof()}

    def _proof(self) -> list[Any]:
        return [self._checksum, self._score, self._length]

    def set_state(self, state: State, on_step: Callable[[], None] = lambda: None) -> bool:
        """Replays the saved episode. If it went another way, begins a new one and says False."""
        self.core.set_carry(state["carry"])
        self.begin_episode()
        played = np.frombuffer(state["played"], self._actions.dtype)
        for action in played.reshape(-1, *self._actions.shape):
            on_step()
            if self.step(action)[1] is not None:
                return False
        if self._proof() == state["proof"]:
            return True
        self.begin_episode()
        return False

    def close(self) -> None:
        self._env.close()


def _summary_value(name: str, value: Any) -> float | set[Any]:
    """A copy in Python's own types, which the log and a checkpoint both keep as they are."""
    if isinstance(value, set | frozenset):
        return set(map(_plain, value))
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"info['summary'][{name!r}] is {value!r}, neither a number nor a set")
    return float(value)


def _plain(member: Any) -> Any:
    if isinstance(member, tuple):
        return tuple(map(_plain, member))
    member = member.item() if isinstance(member, np.generic) else member
    return member if isinstance(member, int | float | str) else str(member)
