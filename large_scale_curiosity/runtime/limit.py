"""How fast a run could be on this machine: by its arithmetic, and by its work on the host."""

import dataclasses
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..config import Config
from ..graph.framework import Operation, Tensor, tf
from ..graph.losses import ancestors
from . import devices
from .agent import Agent
from .environments import EnvFactory
from .rollout import Rollout
from .trainer import Trainer

_PRODUCTS = ("MatMul", "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
_SIDE = 2048


class _CountingSession:
    """Stands in for a `tf.Session`, and counts the products and convolutions that it runs."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self.counts: list[int] = []

    def run(self, fetches: Any, feed: Mapping[Tensor, Any] | None, *_: Any) -> Any:
        products = [op for op in ancestors(fetches, feed or {}) if op.type in _PRODUCTS]
        operands = [[*op.inputs, op.outputs[0]] for op in products]
        result, values = self._session.run((fetches, operands), feed)
        self.counts += [_flops(op, *arrays) for op, arrays in zip(products, values, strict=True)]
        return result


def _flops(op: Operation, *arrays: Any) -> int:
    """Two operations for each multiply-add. `arrays` are the inputs, then the output."""
    if op.type == "MatMul":
        return 2 * math.isqrt(math.prod(array.size for array in arrays))  # √(mk · kn · mn)
    kernel = arrays[-1] if op.type == "Conv2DBackpropFilter" else arrays[1]
    image = arrays[2]  # The convolution's output, or the gradient of it.
    return int(2 * image.size * math.prod(kernel.shape[:3]))


def flops_per_step(config: Config, cores: int) -> float:
    """Counted over one real update of one environment. An LSTM's loop is left out."""
    steps = min(config.nsteps_per_seg, 128)
    small = dataclasses.replace(
        config, envs_per_process=1, nsteps_per_seg=steps, nsegs_per_env=1, nlumps=1
    )
    factory = EnvFactory.probed(small, cores)
    with factory.make(1, np.random.default_rng(0)) as envs:
        agent = Agent(small, factory.spaces, cores)
        envs.wait_until_ready()
        trainer = Trainer(agent, envs)
        trainer.update()  # This one prepares the calls, on the real session.
        counter = agent.session.tf_session = _CountingSession(agent.session.tf_session)
        agent.session.watched = True
        trainer.update()
    return sum(counter.counts) / steps


def host_rate(config: Config, cores: int) -> float:
    """Steps a second of a rank's work that no GPU could take over, given a tiny network.

    That is collecting in two lumps, and one copy of the frames, which stands for their upload.
    """
    factory, rng = EnvFactory.probed(config, cores), np.random.default_rng(0)
    with factory.make(config.envs_per_process, rng) as envs:
        actor = Agent(config, factory.spaces, cores=1).actor
        envs.wait_until_ready()
        rollout = Rollout(envs, config, config.rollout_steps, lumps=2)
        seconds: list[float] = []
        while len(seconds) < 2 or sum(seconds[1:]) < 1:  # The first rollout warms up.
            start = time.perf_counter()
            rollout.collect(actor, rng)[0].frames.copy()
            seconds.append(time.perf_counter() - start)
    return envs.size * config.rollout_steps / float(np.mean(seconds[1:]))


def peak_flops(config: Config, cores: int) -> float:
    """The best rate at which the device multiplies large matrices, one on each core."""
    device = devices.choose(config)
    dtype = tf.bfloat16 if config.precision == "bfloat16" else tf.float32
    with device.arithmetic(), tf.Graph().as_default():
        matrices = [tf.Variable(tf.ones([_SIDE, _SIDE], dtype)) for _ in range(cores)]
        corners = [tf.matmul(matrix, matrix)[0, 0] for matrix in matrices]
        settings = device.session_config(
            intra_op_parallelism_threads=1, inter_op_parallelism_threads=cores
        )
        with tf.Session(config=settings) as session:
            session.run(tf.global_variables_initializer())
            best = math.inf
            for _ in range(10):
                start = time.perf_counter()
                session.run(corners)
                best = min(best, time.perf_counter() - start)
    return cores * 2 * _SIDE**3 / best
