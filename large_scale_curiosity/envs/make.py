"""Makes environments of any kind from their configuration."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from ..config import RETRO_KINDS, EnvConfig
from ..interfaces import SCREEN, Actions, Array, Spaces, VectorEnv
from . import factories, kinds
from .frame_env import FrameEnv
from .gym_env import GymEnv


@dataclass(frozen=True)
class EnvSpec:
    """All that is needed to make an environment.

    Attributes:
        config: The settings.
        info: The entries of each step's `info` to report.
        registry: The Gymnasium ids that the calling process knows. `for_workers` fills it.
    """

    config: EnvConfig
    info: tuple[str, ...] = ()
    registry: tuple[bytes, ...] = dataclasses.field(default=(), repr=False)

    def make(self, seed: int) -> tuple[gymnasium.Env[Array, Any], FrameEnv]:
        """The environment with its step limit, and the same without."""
        core = self._make_core(seed)
        config = self.config
        if not config.max_episode_steps:
            return core, core
        # The paper's limit ends an episode one step after it is reached, but the sticky
        # protocol counts frames and ends it on time.
        return TimeLimit(core, config.max_episode_steps + (not config.stickyAtari)), core

    def _make_core(self, seed: int) -> FrameEnv:
        # Each kind is imported only when asked for, since some need an extra.
        match self.config.env_kind:
            case "atari":
                from .atari import Atari

                return Atari(self.config, seed, sound="sound" in self.info)
            case kind if kind in RETRO_KINDS:
                from .retro import make_retro

                return make_retro(self.config, seed)
            case "maze":
                from .maze import Maze

                return Maze(self.config, seed)
            case _:
                return GymEnv(self.create(), self.config, seed)

    def create(self) -> Any:
        """A user's environment, as its id or function gives it."""
        factories.register(self.registry)
        return factories.create(self.config, pictures=SCREEN in self.info)

    def for_workers(self) -> "EnvSpec":
        """The same, with what another process needs of this one to make a user's environment."""
        if kinds.of(self.config).papers:
            return self
        config = self.config
        if config.factory is not None:
            config = dataclasses.replace(config, factory=factories.CopiedFactory(config.factory))
        return EnvSpec(config, self.info, factories.pickled_registry())

    def spaces_of(self, env: FrameEnv) -> Spaces:
        """An environment's spaces, less what only playing it shows: `info` and `motion`."""
        layout = env.layout
        stack = self.config.frame_stack or layout.stack
        actions = _actions_of(env.action_space)
        return Spaces(layout.shape, stack, actions, layout.symbols, layout.image)


def make_vector_env(
    spec: EnvSpec,
    spaces: Spaces,
    seeds: Sequence[int],
    workers: int,
    timeout: float,
    first_number: int = 0,
) -> VectorEnv:
    """Starts making an environment for each seed. `wait_until_ready` waits for them.

    Args:
        spec: What to make.
        spaces: What a `Probe` of `spec` found.
        seeds: One for each environment.
        workers: The most processes to use, where environments can share one.
        timeout: The seconds of silence after which an environment counts as hung.
        first_number: The first environment's number, counted across ranks.
    """
    from .pool import Pool

    workers = len(seeds) if kinds.of(spec.config).needs_own_process else min(workers, len(seeds))
    return Pool(spec.for_workers(), spaces, seeds, workers, timeout, first_number)


def _actions_of(space: spaces.Space[Any]) -> Actions:
    if isinstance(space, spaces.Discrete):
        return Actions("discrete", (int(space.n),))
    if isinstance(space, spaces.MultiDiscrete):
        return Actions("multi-discrete", tuple(space.nvec.tolist()))
    assert isinstance(space, spaces.Box)
    return Actions("continuous", low=tuple(space.low.tolist()), high=tuple(space.high.tolist()))
