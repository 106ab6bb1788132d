"""The program of a worker process, which loads neither TensorFlow nor MPI."""

import dataclasses
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
from collections import deque
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ..errors import UsageError
from ..interfaces import Array, Episode, Spaces, State
from .episodes import Player
from .make import Recipe
from .pictures import motion_of
from .shared import Layout, map_arrays

_TRIAL_STEPS = 256

PULSE: Layout = {"pulse": ((2,), np.int64)}
"""A count that rises while a worker gets on, and the number of the environment at work."""


@dataclass(frozen=True)
class Survey:
    """What one trial environment showed."""

    spaces: Spaces
    about: dict[str, str]
    picture: tuple[int, ...] | None
    samples: int


class Service:
    """The commands that a worker takes, one method each."""

    def __init__(self, pulse: Array, memory: int) -> None:
        self._pulse = pulse
        self._memory = memory
        self._players: dict[int, Player] = {}
        self._shared: dict[str, Array] = {}

    def _working_on(self, number: int) -> None:
        self._pulse[0] += 1
        self._pulse[1] = number

    def survey(self, recipe: Recipe, seed: int) -> Survey:
        """Makes one environment and plays a little, to learn its spaces."""
        _let_simulators_be_stopped(recipe)
        _seed_globals(seed)
        player = self._players[0] = Player(recipe, 0, seed)
        info = player.info
        spaces = recipe.spaces_of(player.core, info)
        frames = [player.frame]
        for action in spaces.actions.sample(np.random.default_rng(seed), _TRIAL_STEPS):
            self._working_on(0)
            player.step(action)
            frames.append(player.frame)
            info = info | player.info
        motion = motion_of(np.stack(frames), spaces.stack) if spaces.is_image else 1.0
        picture = player.core.picture() if recipe.pictures else None
        return Survey(
            dataclasses.replace(recipe.spaces_of(player.core, info), motion=motion),
            player.core.about(),
            None if picture is None else picture.shape,
            len(info.get("samples", ())),
        )

    def play_randomly(
        self, recipe: Recipe, spaces: Spaces, steps: int, seed: int
    ) -> tuple[Array, Array]:
        """The mean and population deviation of each element of `steps` + 1 observations."""
        self._players.pop(0).close()
        player = self._players[0] = Player(recipe, 0, seed)
        actions = spaces.actions.sample(np.random.default_rng(seed), steps)
        # Sums of differences from the first frame keep their precision when the mean is large.
        origin = player.frame.astype(np.float64)
        sums = np.zeros((spaces.stack, 2, *spaces.frame))
        stack = deque([np.zeros((2, *spaces.frame))] * spaces.stack, maxlen=spaces.stack)
        for action in actions:
            self._working_on(0)
            ended = player.step(action)[1] is not None
            powers = np.empty((2, *spaces.frame))
            np.square(np.subtract(player.frame, origin, out=powers[0]), out=powers[1])
            stack.extend([powers] * (spaces.stack if ended else 1))
            for slot, frame_powers in zip(sums, stack, strict=True):
                slot += frame_powers
        mean, mean_square = np.concatenate(sums / (steps + 1), -1)
        deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return mean + np.tile(origin, spaces.stack), deviation

    def create(self, recipe: Recipe, layout: Layout, first: int, seeds: dict[int, int]) -> None:
        """Makes an environment for each row in `seeds`. Row 0 is environment number `first`."""
        _let_simulators_be_stopped(recipe)
        self._shared = map_arrays(self._memory, layout)
        for row, seed in seeds.items():
            self._working_on(first + row)
            _seed_globals(seed)
            self._players[row] = Player(recipe, first + row, seed)
            self._publish(row, 0.0, start=True)

    def step(self, rows: list[int]) -> list[Episode]:
        episodes = []
        for row in rows:
            player = self._players[row]
            self._working_on(player.number)
            reward, episode = player.step(self._shared["actions"][row])
            self._publish(row, reward, start=episode is not None)
            if episode is not None:
                episodes.append(episode)
        return episodes

    def begin_episodes(self) -> None:
        for row, player in self._players.items():
            self._working_on(player.number)
            player.begin_episode()
            self._publish(row, 0.0, start=True)

    def get_states(self) -> dict[int, State]:
        return {row: player.get_state() for row, player in self._players.items()}

    def set_states(self, states: dict[int, State]) -> list[int]:
        """Returns the rows that had to begin a new episode instead."""
        lost = []
        for row, state in states.items():
            player = self._players[row]
            if not player.set_state(state, lambda: self._working_on(player.number)):  # noqa: B023
                lost.append(row)
                self._publish(row, 0.0, start=True)
        return lost

    def _publish(self, row: int, reward: float, start: bool) -> None:
        player, shared = self._players[row], self._shared
        shared["frames"][row] = player.frame
        shared["rewards"][row] = reward
        shared["starts"][row] = start
        for name in ("vector", "sound", "samples"):
            if name in shared:
                shared[name][row] = player.info.get(name, 0)
                if not np.isfinite(shared[name][row]).all():
                    raise ValueError(f"its {name} has NaN or infinite values")
        if "pictures" in shared:
            shared["pictures"][row] = player.core.picture()

    def close(self) -> None:
        for player in self._players.values():
            player.close()


def _seed_globals(seed: int) -> None:
    """Makes environments that use the global generators at least repeat with equal workers."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _die_with(parent: int) -> None:
    """Ends this worker and any simulator that it started, even while an environment hangs."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(1)  # Time for the main thread to close the environments in good order.
    os.killpg(0, signal.SIGKILL)


def _on_stopping_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
        signal.siginterrupt(number, False)


def _let_simulators_be_stopped(recipe: Recipe) -> None:
    """A user's environment may wait for its `terminate()`, so its children must not ignore it."""
    if recipe.config.env_kind == "gym":
        _on_stopping_signals(lambda number, frame: None)  # Unlike SIG_IGN, it ends at an exec.
        os.register_at_fork(after_in_child=lambda: _on_stopping_signals(signal.SIG_DFL))


def serve(connection: Connection, parent: int, pulse_memory: int, memory: int) -> None:
    """Answers each `(command, arguments)` with `(error, result)` until the parent hangs up."""
    # A scheduler signals every process of a job. The parent decides when we stop, and the
    # maze's engine, which inherits this, lasts until the run has saved.
    _on_stopping_signals(signal.SIG_IGN)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    service = Service(map_arrays(pulse_memory, PULSE)["pulse"], memory)
    try:
        sys.path[:] = connection.recv()  # So that the user's own modules can be imported.
        while True:
            message = connection.recv_bytes()
            connection.send(_answer(service, message))
    except (EOFError, ConnectionError):
        service.close()


def _answer(service: Service, message: bytes) -> tuple[UsageError | str | None, Any]:
    try:
        command, arguments = pickle.loads(message)
        return None, getattr(service, command)(*arguments)
    except UsageError as error:
        return error, None
    except Exception:
        return traceback.format_exc(), None


def main() -> None:
    socket, parent, pulse_memory, memory = map(int, sys.argv[1:])
    serve(Connection(socket), parent, pulse_memory, memory)
