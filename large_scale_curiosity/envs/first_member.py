"""One environment out of a batch."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ..interfaces import Array
from .batches import Batched
from .envpools import Pooled
from .frame_env import FrameEnv, Step
from .positions import NOWHERE, Position


class FirstMember(FrameEnv):
    """The others take the same actions, and nobody looks at them.

    It serves the probe and `make_env`, and training if the batch cannot reset a member alone.

    Attributes:
        given_size: The size that the batch came with.
    """

    def __init__(self, batch: Batched, seed: int) -> None:
        super().__init__(seed)
        self.batch, self.given_size = batch, batch.size
        self.layout, self.action_space = batch.layout, batch.action_space
        batch.seed([seed])

    @property
    def simulator(self) -> Any:
        return self.batch.env.unwrapped

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        batch = self.batch
        if seed is not None or not isinstance(batch, Pooled):  # Seeding that takes long.
            batch.seed([self.episode_seed()])
        batch.reset()
        return batch.frames[0], batch.info(0)

    def step(self, action: Any) -> Step:
        batch = self.batch
        batch.advance(np.repeat([action], batch.size, 0))
        ended, terminated = bool(batch.ended[0]), bool(batch.terminated[0])
        if batch.mode == AutoresetMode.DISABLED and batch.finals and not ended:
            batch.restart(batch.ended)
        frame, info = batch.finals[0] if ended else (batch.frames[0], batch.info(0))
        return frame, float(batch.rewards[0]), terminated, ended and not terminated, info

    def position(self) -> Position:
        positions = self.batch.positions()
        return NOWHERE if positions is None else tuple(positions[0])

    def picture(self) -> Array | None:
        pictures = self.batch.pictures()
        return None if pictures is None else np.asarray(pictures[0], np.uint8)[..., :3]

    def close(self) -> None:
        self.batch.close()
