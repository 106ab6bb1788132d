"""How the work is cut, by cores, parts or lumps, changes no draw and no loss."""

import numpy as np
import pytest

from large_scale_curiosity.batch import Batch
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.rewards import METHODS, Method, RewardOps, register_method
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.parts import Part
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.environments import EnvFactory
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.runtime.trainer import Trainer
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref

SPACES = Spaces((3,), 1, Actions("discrete", (2,)))


def random_batch(rng, envs, steps):
    observations = rng.normal(size=(envs, steps + 1, 3))
    return Batch.of(SPACES, observations, rng.integers(2, size=(envs, steps)))


@pytest.mark.parametrize("seed", range(20))
def test_parts_cover_a_minibatch_once(seed):
    rng = np.random.default_rng(seed)
    envs, segments, length, size, threads = rng.integers(1, [6, 4, 20, 60, 5]).tolist()
    batch, keep_time = random_batch(rng, envs, segments * length), bool(seed % 2)
    numbers = rng.permutation(envs * segments)[: rng.integers(envs * segments) + 1]
    whole = Part.segments(batch, ref.whole(batch).draws, numbers, length)
    parts = whole.cut(size, 2, threads, keep_time)
    seen = np.concatenate([part.take(batch.stacks).ravel() for part in parts])
    assert sorted(seen) == sorted(whole.take(batch.stacks).ravel())
    assert [p.first_position for p in parts] == [0, *np.cumsum([p.size for p in parts])[:-1]]
    assert not keep_time or {part.length for part in parts} == {length}


@pytest.mark.parametrize("method", ["vdm", "disagreement"])
def test_cores_parts_and_lumps_change_only_the_rounding(method):
    def run(cores, part_size, lumps):
        size = {"envs_per_process": 6, "nsteps_per_seg": 16, "nminibatches": 2, "nlumps": lumps}
        flags = {"env": "tests.toys:Reach", "method": method, "width": 16, "feature_size": 8}
        config = resolve(flags | size)
        factory = EnvFactory.probed(config, cores)
        agent = Agent(config, factory.spaces, cores)
        agent.feeder.part_size, agent.feeder.smallest_part = part_size, 1
        with factory.make(6, np.random.default_rng(0)) as envs:
            envs.wait_until_ready()
            trainer = Trainer(agent, envs)
            logs = [trainer.update().columns for _ in range(2)]
        return {name: value for name, value in logs[-1].items() if not name.endswith("_secs")}

    assert run(2, 7, 2) == pytest.approx(run(1, 2048, 1), rel=1e-4, abs=1e-6)


def test_a_loss_that_spans_time_gets_whole_segments(monkeypatch):
    def build(inputs, options):
        steps = tf.fill(inputs.shape, tf.cast(inputs.shape[1], tf.float32))
        guess = inputs.layers("spanning").dense(inputs.observations, 1)[..., 0]
        return RewardOps(steps, {"drift": tf.cumsum(guess, 1) ** 2}, metrics={"steps": steps})

    monkeypatch.setattr(METHODS, "_registered", {})
    register_method("spanning", Method(build))
    flags = {"envs_per_process": 2, "nsteps_per_seg": 32, "nsegs_per_env": 2, "nminibatches": 4}
    agent = Agent(resolve(flags | {"method": "spanning"}), SPACES, cores=2, with_policy=False)
    agent.feeder.part_size = agent.feeder.smallest_part = 4
    batch, learner = random_batch(np.random.default_rng(0), 2, 64), Learner(agent)
    assert (learner.score(batch, None, 0)[0] == 64).all()
    first, later = (learner.train(batch, number, lr=1e-2) for number in range(2))
    assert first["opt_steps_mean"] == 32 and later["opt_drift_mean"] < first["opt_drift_mean"]
