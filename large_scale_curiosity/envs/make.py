"""Makes environments of any kind from their configuration."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from .. import digests
from ..config import RETRO_KINDS, EnvConfig
from ..interfaces import SCREEN, VECTOR, Array, Spaces, VectorEnv
from . import envpools, factories, kinds
from .batches import Batched
from .first_member import FirstMember
from .frame_env import FrameEnv
from .gym_env import GymEnv
from .gym_spaces import actions_of
from .layers import is_envpool

_MESSAGE_SECONDS = 15e-6
_ACTING_SECONDS = 120e-6  # Of a small network.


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
        return TimeLimit(core, self.step_limit) if self.step_limit else core, core

    @property
    def step_limit(self) -> int:
        """The length at which we end an episode, or 0."""
        # The paper's limit ends an episode one step after it is reached, but the sticky
        # protocol counts frames and ends it on time.
        limit = self.config.max_episode_steps
        return limit and limit + (not self.config.stickyAtari)

    def key_of(self, name: str) -> str:
        """The environment's own name for an entry of `info`."""
        return self.config.vector_key if name == VECTOR else name.removeprefix(digests.PREFIX)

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
                env = self.create()
                if isinstance(env, gymnasium.vector.VectorEnv) or is_envpool(env):
                    return FirstMember(self.adapt_batch(env), seed)
                return GymEnv(env, self.config, seed)

    def adapt_batch(self, env: Any) -> Batched:
        kind = envpools.Pooled if is_envpool(env) else Batched
        return kind(env, self.config, map(self.key_of, self.info), self.step_limit)

    def create(self) -> Any:
        """A user's environment, as its id or function gives it."""
        factories.register(self.registry)
        return factories.create(self.config, pictures=SCREEN in self.info)

    def for_workers(self) -> EnvSpec:
        """The same, with what another process needs of this one to make a user's environment."""
        # The other settings stay here, since a plug-in's may be of a class in the user's script.
        names = [field.name for field in dataclasses.fields(EnvConfig)]
        config = EnvConfig(**{name: getattr(self.config, name) for name in names})
        if kinds.of(config).papers:
            return EnvSpec(config, self.info)
        if config.factory is not None:
            config = dataclasses.replace(config, factory=factories.CopiedFactory(config.factory))
        return EnvSpec(config, self.info, factories.pickled_registry())

    def spaces_of(self, env: FrameEnv) -> Spaces:
        """An environment's spaces, less what only playing it shows: `info` and `motion`."""
        layout = env.layout
        stack = self.config.frame_stack or layout.stack
        actions = actions_of(env.action_space)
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
    from .batch_pool import BatchPool
    from .pool import Pool

    config, size = spec.config, len(seeds)
    if config.env.startswith(envpools.PREFIX):  # One batch, whose threads are the workers.
        arguments = {"num_threads": workers} | config.env_args
        spec = dataclasses.replace(spec, config=dataclasses.replace(config, env_args=arguments))
        spaces = dataclasses.replace(spaces, batch=size)
    pieces = math.ceil(size / (spaces.batch or 1))
    workers = pieces if kinds.of(config).needs_own_process else min(workers, pieces)
    kind = BatchPool if spaces.batch else Pool
    return kind(spec.for_workers(), spaces, seeds, workers, timeout, first_number)


def useful_workers(envs: int, step_seconds: float, cores: int, lumps: int) -> int:
    """The k that makes a step quickest: it takes k × a message's time + the environments' / k.

    With lumps the policy acts meanwhile, and keeps a core if it has as much to do as a worker.
    """
    if lumps > 1 and envs * step_seconds / cores < lumps * _ACTING_SECONDS:
        cores -= 1
    return max(round(min(math.sqrt(envs * step_seconds / _MESSAGE_SECONDS), cores)), 1)
