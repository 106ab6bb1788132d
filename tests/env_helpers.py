"""Makes environments as a run does, without the rest of the program."""

import contextlib
import json

import numpy as np
import pytest

from large_scale_curiosity.config import EnvConfig
from large_scale_curiosity.envs.make import EnvSpec, make_vector_env
from large_scale_curiosity.envs.names import PYTHON_FACTORY, factory_of, settle_env
from large_scale_curiosity.envs.probe import Probe
from large_scale_curiosity.options import parse_fields

from .helpers import ROOT, needs

EMULATORS = [pytest.param("atari-py", marks=needs("atari_py")), "ale-py"]
FRAMES = json.loads((ROOT / "tests/data/frames.json").read_text())
ALL = slice(None)


def spec_of(env=None, info=(), **flags):
    factory = factory_of(env)
    if env is not None:
        flags["env"] = PYTHON_FACTORY if factory else env
    config = EnvConfig(**parse_fields(EnvConfig, flags), factory=factory)
    return EnvSpec(settle_env(config, flags, info), info)


def settled(env=None, **flags):
    return spec_of(env, **flags).config


def probed(spec):
    with Probe(spec, 0, 60) as probe:
        return probe


@contextlib.contextmanager
def running(spec, seeds=(1, 2, 3), workers=2, timeout=60, spaces=None, first_number=0):
    spaces = spaces or probed(spec).spaces
    with make_vector_env(spec, spaces, seeds, workers, timeout, first_number) as envs:
        envs.wait_until_ready()
        yield envs


def step(envs, actions=None):
    if actions is None:
        actions = np.zeros((envs.size, *envs.spaces.actions.shape))
    envs.start_step(ALL, actions)
    return envs.finish_step(ALL)


def trace(envs, steps, seed=0):
    """Everything that random play shows."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(steps):
        episodes = step(envs, envs.spaces.actions.sample(rng, envs.size))
        ended = envs.terminated | envs.truncated
        arrays = [envs.seen.frames, envs.final.frames[ended], envs.rewards, envs.terminated, ended]
        arrays += envs.seen.info.values()
        found.append([*map(np.copy, arrays), [(e.env, e.score, e.length) for e in episodes]])
    return found
