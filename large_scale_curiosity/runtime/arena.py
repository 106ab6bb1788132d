"""An environment that has been surveyed, from which pools can be made."""

from dataclasses import dataclass

import numpy as np

from ..config import MAX_SEED, Config
from ..envs.make import Recipe
from ..envs.pool import Pool
from ..envs.scout import Scout
from ..envs.worker import Survey
from ..graph import rewards
from ..maths import seeding


def scout_for(config: Config, pictures: bool = False) -> Scout:
    recipe = Recipe(config, rewards.method(config.method).needs_sound, pictures, config.aux_input)
    seed = int(seeding.stream(config.seed, 0, "statistics").integers(MAX_SEED))
    return Scout(recipe, seed, config.env_timeout)


@dataclass(frozen=True)
class Arena:
    config: Config
    recipe: Recipe
    survey: Survey
    cores: int

    @classmethod
    def from_scout(cls, config: Config, scout: Scout, cores: int) -> "Arena":
        return cls(config, scout.recipe, scout.survey, cores)

    @classmethod
    def surveyed(cls, config: Config, cores: int, pictures: bool = False) -> "Arena":
        with scout_for(config, pictures) as scout:
            return cls.from_scout(config, scout, cores)

    def pool(self, size: int, rng: np.random.Generator, first_number: int = 0) -> Pool:
        """Starts making `size` environments, seeded from `rng`."""
        config, seeds = self.config, rng.integers(MAX_SEED, size=size).tolist()
        workers = size if self.recipe.needs_own_process else config.workers or self.cores
        return Pool(self.recipe, self.survey, seeds, workers, config.env_timeout, first_number)
