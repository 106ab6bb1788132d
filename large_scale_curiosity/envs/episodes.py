"""Runs one environment episode by episode, and finds its way back into one."""

import math
import struct
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import digests
from ..interfaces import SAMPLES, SCREEN, VECTOR, Episode, State
from .make import EnvSpec
from .positions import Position, position_of
from .summaries import summary_of

LONGEST_REPLAY = 200_000
"""Steps of one episode beyond which it is no longer recorded for resuming."""


class RecordedEnv:
    """An environment that counts its score, and records its episode so that it can be saved.

    A saved emulator state is not the whole console: it leaves out the screen, the sprite
    masks and whether a frame is half drawn, which sends Qbert astray. So we save how the
    episode began and the actions since, and restore by playing them again. That works for
    any environment that its seed fixes, and a checksum of the frames and rewards tells
    whether it did.

    Attributes:
        frame: The latest frame.
        terminated: The latest step ended the episode for good.
        ended: It did that, or reached a time limit. The caller then begins another episode.
    """

    def __init__(self, spec: EnvSpec, number: int, seed: int) -> None:
        self.number = number
        self._seed = seed
        self._env, self.core = spec.make(seed)
        self.spaces = spec.spaces_of(self.core)
        is_discrete = self.spaces.actions.kind == "discrete"
        self._bytes_of = struct.Struct("q").pack if is_discrete else np.ndarray.tobytes
        self._key_of = spec.key_of
        # Format 1's checksums cover these two entries, whether or not the method reads them.
        checked = (VECTOR, "sound") if spec.config.read_as == "format1" else spec.info
        numbers = [name for name in checked if not name.startswith(digests.PREFIX)]
        self._checked = [spec.key_of(name) for name in numbers if name not in (SCREEN, SAMPLES)]
        self.begin_episode()

    def begin_episode(self) -> None:
        self._carry = self.core.get_carry()
        self.frame, self._info = self._env.reset()
        self.terminated = self.ended = False
        self._score, self._length = 0.0, 0
        self._played = bytearray()
        self._reported: int | None = None
        self._checksum = zlib.crc32(self.frame.tobytes())
        self._add_info_to_checksum()

    def begin_other_episode(self) -> None:
        """Leaves the present course, for one that follows from it and from our seed."""
        self.core.np_random = np.random.default_rng([self._seed, self.core.episode_seed()])
        self.begin_episode()

    def step(self, action: Any) -> float:
        """Takes a step, and returns its reward. A discrete action is quickest as an `int`."""
        self._length += 1
        if self._length <= LONGEST_REPLAY:
            self._played += self._bytes_of(action)
        self.frame, reward, self.terminated, truncated, self._info = self._env.step(action)
        self.ended = self.terminated or truncated
        reward = float(reward)
        if not math.isfinite(reward):
            raise ValueError(f"its reward is {reward}")
        self._score += reward
        self._checksum = zlib.crc32(self.frame.tobytes(), self._checksum)
        if self._checked:
            self._add_info_to_checksum()
        return reward

    def _add_info_to_checksum(self) -> None:
        for key in self._checked:
            array = np.ravel(self._info.get(key, ()))
            if not array.dtype.hasobject:  # The bytes of objects are their addresses.
                self._checksum = zlib.crc32(array.tobytes(), self._checksum)

    def info(self, name: str) -> Any:
        """An entry of the latest `info`, or None."""
        if name == SCREEN:
            return self.core.picture()
        key = self._key_of(name)
        return self._info[key] if key in self._info else self.core.hidden(key)

    def position(self) -> Position:
        info = self._info
        return position_of(info["position"]) if "position" in info else self.core.position()

    def episode(self) -> Episode:
        """The episode that has just ended."""
        return Episode(self.number, self._score, self._length, time.time(), summary_of(self._info))

    def _proof(self) -> list[Any]:
        return [self._checksum, self._score, self._length]

    def report(self) -> tuple[State | None, bytes, list[Any]]:
        """What `updated_state` needs: how a new episode began, the new actions, and the proof."""
        carry = self._carry if self._reported is None else None
        played = bytes(self._played[self._reported :])
        self._reported = len(self._played)
        return carry, played, self._proof()

    def set_state(self, state: State, on_step: Callable[[], None] = lambda: None) -> bool:
        """Replays the saved episode. If that cannot be done, begins a new one and says False."""
        self.core.set_carry(state["carry"])
        if state["proof"][2] <= LONGEST_REPLAY and self._replay(state, on_step):
            return True
        self.begin_other_episode()
        return False

    def _replay(self, state: State, on_step: Callable[[], None]) -> bool:
        self.begin_episode()
        played, actions = state["played"], self.spaces.actions
        if not isinstance(played, bytes):  # Format 1 has one piece.
            played = b"".join(played)
        for action in np.frombuffer(played, actions.dtype).reshape(-1, *actions.shape):
            on_step()
            self.step(action)
            if self.ended:
                return False
        return self._proof() == list(state["proof"])

    def close(self) -> None:
        self._env.close()


def updated_state(state: State, carry: State | None, played: bytes, proof: list[Any]) -> State:
    """An environment's last state brought up to date by its `report`, without changing it.

    The actions are kept in pieces, so that a long episode's are not copied on every call.
    """
    if carry is not None:
        state = {"carry": carry, "played": []}
    pieces = state["played"]
    if proof[2] > LONGEST_REPLAY:
        pieces = []
    elif pieces and len(pieces[-1]) < 16_384:
        pieces = [*pieces[:-1], pieces[-1] + played]
    else:
        pieces = [*pieces, played]
    return {"carry": state["carry"], "played": pieces, "proof": proof}
