"""One trial environment, from which come the spaces and the observation statistics."""

from typing import Self

import numpy as np

from ..interfaces import Array
from .make import Recipe
from .process import Worker
from .worker import Survey

RANDOM_STEPS = 10_000


class Scout:
    """Works in a process of its own, so that its random play overlaps TensorFlow's import."""

    def __init__(self, recipe: Recipe, seed: int, timeout: float) -> None:
        self.recipe = recipe
        self._seed = seed
        self._worker = Worker(timeout)
        try:
            self._worker.send("survey", recipe, seed)
            self.survey: Survey = self._worker.receive()
        except BaseException:
            self._worker.close()
            raise

    def start_random_play(self) -> None:
        frames_only = Recipe(self.recipe.config)
        self._worker.send(
            "play_randomly", frames_only, self.survey.spaces, RANDOM_STEPS, self._seed
        )

    def statistics(self) -> tuple[Array, Array]:
        """`ob_mean` and `ob_std` of the random play.

        For images the deviation is one number, the mean over elements. A vector's elements
        have different units, so each keeps its own. What never varied is divided by 1.
        """
        mean, deviation = self._worker.receive()
        if self.survey.spaces.is_image:
            deviation = deviation.mean()
        return mean.astype(np.float32), np.where(deviation > 1e-6, deviation, 1).astype(np.float32)

    def close(self) -> None:
        self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
