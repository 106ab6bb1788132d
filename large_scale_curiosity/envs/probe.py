"""One trial environment, from which come the spaces and the observation statistics."""

from typing import Self

from ..interfaces import Array, Spaces
from .make import EnvSpec
from .process import Worker
from .trial import Trial

RANDOM_STEPS = 10_000


class Probe:
    """Works in a process of its own, so that its random play overlaps TensorFlow's import.

    Attributes:
        spec: What was made.
        spaces: What it shows and takes.
        about: Facts to print and record, such as the protocol and how the observation is read.
        step_seconds: About what a step takes, for `useful_workers`.
    """

    spaces: Spaces
    about: dict[str, str]
    step_seconds: float

    def __init__(self, spec: EnvSpec, seed: int, timeout: float) -> None:
        self.spec = spec
        self._worker = Worker(timeout)
        try:
            self._worker.start(Trial, spec.for_workers(), seed)
            self._worker.receive()
            self._worker.send("describe")
            self.spaces, self.about, self.step_seconds = self._worker.receive()
        except BaseException:
            self._worker.close()
            raise

    def start_random_play(self) -> None:
        self._worker.send("statistics", RANDOM_STEPS)

    def statistics(self) -> tuple[Array, Array]:
        """The random play's mean and deviation, each float64 `[*spaces.observation]`."""
        mean, deviation = self._worker.receive()
        return mean, deviation

    def close(self) -> None:
        self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
