"""Chooses actions, and keeps what a policy carries from one step to the next."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from .. import stacks
from ..config import Config
from ..graph.images import as_words
from ..interfaces import Actions, Array
from . import devices
from .session import Call, Session

TASK_REWARDS: dict[str, Callable[[Array], Array]] = {
    "clip": lambda rewards: np.clip(rewards, -1, 1),
    "sign": np.sign,
    "raw": lambda rewards: rewards,
}
"""What each `--ext_reward` does."""


@dataclass
class ActingState:
    """Of B environments, in the shapes that the graph takes.

    Attributes:
        starts: `[B, 1]`, true where the next observation begins an episode.
        previous_actions: `[B, 1, *action]`.
        previous_rewards: `[B, 1]`, after `--ext_reward`.
        state: A recurrent policy's, `[B, S]`.
    """

    starts: Array
    previous_actions: Array
    previous_rewards: Array
    state: Array

    @classmethod
    def initial(cls, envs: int, actions: Actions, state_size: int) -> Self:
        return cls(
            np.ones((envs, 1), bool),
            np.zeros((envs, 1, *actions.shape), actions.dtype),
            np.zeros((envs, 1), np.float32),
            np.zeros((envs, state_size), np.float32),
        )

    def __getitem__(self, rows: slice | Array) -> Self:
        """With a slice, a view: changing it changes these rows here."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def after_acting(self, outputs: Mapping[str, Array]) -> None:
        self.previous_actions[:] = outputs["actions"]
        if "state" in outputs:
            self.state[:] = outputs["state"]

    def after_step(self, config: Config, rewards: Array, ends: Array) -> None:
        self.previous_rewards[:, 0] = TASK_REWARDS[config.ext_reward](rewards)
        self.starts[:, 0] = ends


Act = Callable[[Array, Mapping[str, Array], ActingState, Array], dict[str, Array]]
"""Anything that is called as an `Actor` is, and gives at least `actions`."""


def random_policy(actions: Actions, rng: np.random.Generator) -> Act:
    return lambda frames, info, state, noise: {"actions": actions.sample(rng, len(frames))[:, None]}


def greedy(act: Act) -> Act:
    """The same policy, always taking its likeliest action."""
    return lambda frames, info, state, noise: act(frames, info, state, np.zeros_like(noise))


class Actor:
    """The policy as a function of arrays."""

    def __init__(self, session: Session, part_size: int, smallest_part: int) -> None:
        assert session.model.actor is not None, "This model has no policy."
        self._session, self._graph = session, session.model.actor
        self._spaces = session.model.spaces
        self._part_size = part_size
        self._smallest_part = 8 if self._spaces.is_image else smallest_part
        has_images = self._spaces.is_image or self._spaces.image
        self._fewest = devices.fewest_images() if has_images and not session.on_gpu else 1
        self._calls: dict[bool, Call] = {}
        state = self._graph.carried.get("state")
        self.state_size: int = 0 if state is None else state.shape[-1]

    def __call__(
        self, frames: Array, info: Mapping[str, Array], state: ActingState, noise: Array
    ) -> dict[str, Array]:
        """`Acting.outputs` for one step. It changes none of its arguments.

        Args:
            frames: Each observation's, `[B, stack, *frame]`, or already joined, `[B, 1, …]`.
            info: The entries that came with them, `[B, n]`.
            state: What came before.
            noise: `[B, 1, A]`.
        """
        graph, envs = self._graph, len(frames)
        as_table = self._spaces.is_image and frames.shape[2:] == self._spaces.frame
        if not as_table and frames.shape[1] > 1:
            frames = stacks.join(frames, 1)[:, None]
        if as_table not in self._calls:
            first = graph.images if as_table else graph.raw_observations
            feeds = [first, graph.noise, *graph.carried.values(), *graph.infos.values()]
            self._calls[as_table] = self._session.call(list(graph.outputs.values()), feeds)
        call = self._calls[as_table]
        arrays = [frames, noise, *[getattr(state, name) for name in graph.carried]]
        arrays += [info[name][:, None] for name in graph.infos]

        def run(arrays: list[Array]) -> list[Any]:
            if len(arrays[0]) < self._fewest:
                return [found[:1] for found in run([x.repeat(self._fewest, 0) for x in arrays])]
            if as_table:
                return call(as_words(arrays[0].reshape(-1, *self._spaces.frame)), *arrays[1:])
            return call(*arrays)

        count = min(self._session.threads, envs // self._smallest_part)
        if count <= 1 and envs <= self._part_size:
            return dict(zip(graph.outputs, run(arrays), strict=True))
        size = min(math.ceil(envs / max(count, 1)), self._part_size)
        jobs = [[array[first : first + size] for array in arrays] for first in range(0, envs, size)]
        by_output = zip(*self._session.map(run, jobs), strict=True)
        return dict(zip(graph.outputs, map(np.concatenate, by_output), strict=True))
