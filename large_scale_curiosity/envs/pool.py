"""Many environments, stepped by a few worker processes over shared memory."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..interfaces import Array, Episode, State
from .make import Recipe
from .process import Worker
from .shared import Layout, map_arrays, new_memory
from .worker import Survey


class Pool:
    """A batch of environments. Each has its own seed, so the worker count changes no result.

    Attributes:
        arrays: The latest step, `[B, …]` each: `actions`, and the `rewards`, `frames` and
            episode `starts` that followed; also `vector`, `sound`, `samples` and `pictures`
            where the recipe and the environment have them.
    """

    def __init__(
        self,
        recipe: Recipe,
        survey: Survey,
        seeds: Sequence[int],
        workers: int,
        timeout: float,
        first_number: int = 0,
    ) -> None:
        """Starts making the environments; `wait_until_ready` waits for them."""
        self.spaces = survey.spaces
        self.size = len(seeds)
        layout = _layout(recipe, survey, self.size)
        memory = new_memory()
        self.arrays: dict[str, Array] = map_arrays(memory, layout)
        self.workers = [Worker(timeout, memory) for _ in range(min(workers, self.size))]
        os.close(memory)
        for worker, rows in self._shares(slice(None)):
            worker.send("create", recipe, layout, first_number, {row: seeds[row] for row in rows})

    def _shares(self, rows: slice) -> list[tuple[Worker, list[int]]]:
        """Deals rows out in turn, so that any run of them keeps all the workers busy."""
        wanted, count = range(self.size)[rows], len(self.workers)
        return [
            (self.workers[row % count], list(wanted[place::count]))
            for place, row in enumerate(wanted[:count])
        ]

    def wait_until_ready(self) -> None:
        for worker in self.workers:
            worker.receive()

    def start_step(self, rows: slice, actions: Array) -> None:
        self.arrays["actions"][rows] = actions
        for worker, share in self._shares(rows):
            worker.send("step", share)

    def finish_step(self, rows: slice) -> list[Episode]:
        """Waits for the oldest step under way, and returns the episodes that it ended."""
        episodes = [episode for worker, _ in self._shares(rows) for episode in worker.receive()]
        return sorted(episodes, key=lambda episode: episode.env)

    def _ask_all(self, command: str) -> list[Any]:
        for worker in self.workers:
            worker.send(command)
        return [worker.receive() for worker in self.workers]

    def begin_episodes(self) -> None:
        self._ask_all("begin_episodes")

    def get_state(self) -> list[State]:
        states = {row: s for share in self._ask_all("get_states") for row, s in share.items()}
        return [states[row] for row in range(self.size)]

    def set_state(self, states: list[State]) -> list[int]:
        """Returns the rows whose episodes could not be replayed, and have begun anew."""
        for worker, rows in self._shares(slice(None)):
            worker.send("set_states", {row: states[row] for row in rows})
        return sorted(row for worker in self.workers for row in worker.receive())

    def close(self) -> None:
        for worker in self.workers:
            worker.hang_up()
        for worker in self.workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _layout(recipe: Recipe, survey: Survey, envs: int) -> Layout:
    spaces = survey.spaces
    entries: Layout = {
        "actions": (spaces.actions.shape, spaces.actions.dtype),
        "rewards": ((), np.float32),
        "frames": (spaces.frame, spaces.dtype),
        "starts": ((), np.bool_),
    }
    if spaces.vector:
        entries["vector"] = ((spaces.vector,), np.float32)
    if spaces.sound:
        entries["sound"] = ((spaces.sound,), np.float32)
    if recipe.pictures and survey.picture:
        entries["pictures"] = (survey.picture, np.uint8)
    if recipe.pictures and survey.samples:
        entries["samples"] = ((survey.samples,), np.uint8)
    return {name: ((envs, *shape), dtype) for name, (shape, dtype) in entries.items()}
