"""An environment that has been probed, of which batches can then be made."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..config import MAX_SEED, Config
from ..envs.make import EnvSpec, make_vector_env, useful_workers
from ..envs.probe import Probe
from ..graph.components import wanted_info
from ..interfaces import SAMPLES, SCREEN, Spaces, VectorEnv
from ..maths import seeding


def probe(config: Config, for_video: bool = False, restarts: int = 0) -> Probe:
    spec = EnvSpec(config, wanted_info(config) + ((SCREEN, SAMPLES) if for_video else ()))
    rng = seeding.stream(config.seed, 0, "statistics", *([restarts] if restarts else []))
    return Probe(spec, int(rng.integers(MAX_SEED)), config.env_timeout)


@dataclass(frozen=True)
class EnvFactory:
    """Attributes:
    about: Facts to print and record.
    """

    config: Config
    info: tuple[str, ...]
    spaces: Spaces
    about: Mapping[str, str]
    cores: int
    step_seconds: float

    @classmethod
    def of(cls, config: Config, found: Probe, cores: int) -> EnvFactory:
        return cls(config, found.spec.info, found.spaces, found.about, cores, found.step_seconds)

    @classmethod
    def probed(cls, config: Config, cores: int, for_video: bool = False) -> EnvFactory:
        with probe(config, for_video) as found:
            return cls.of(config, found, cores)

    def make(self, size: int, rng: np.random.Generator, first_number: int = 0) -> VectorEnv:
        """Starts making `size` environments, seeded from `rng`."""
        config, seeds = self.config, rng.integers(MAX_SEED, size=size).tolist()
        spec = EnvSpec(config, self.info)
        useful = useful_workers(size, self.step_seconds, self.cores, config.nlumps)
        workers = config.workers or useful
        return make_vector_env(spec, self.spaces, seeds, workers, config.env_timeout, first_number)
