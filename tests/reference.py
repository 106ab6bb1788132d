"""The recipes behind the records in tests/data, and the tolerances that go with them."""

import dataclasses
import json
import zlib
from pathlib import Path

import numpy as np

from large_scale_curiosity.batch import Batch
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.parts import Draws, Part
from large_scale_curiosity.runtime.advantages import Advantages
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.settings.resolve import resolve

DATA = Path(__file__).parent / "data"
PLAY = dict(np.load(DATA / "batch.npz"))
BREAKOUT = Spaces((84, 84, 1), 4, Actions("discrete", (4,)), motion=0.04)
BUSY = dataclasses.replace(BREAKOUT, motion=1.0)  # Gets plain convolutions.
GRADIENT_TOLERANCE, CHANGE_TOLERANCE = 5e-3, 3e-2


def record(name):
    return json.loads((DATA / f"{name}.json").read_text())


def rng(name):
    return np.random.RandomState(zlib.crc32(name.encode()))


def weight(name, shape):
    values = rng(name).standard_normal(shape)
    is_kernel = name.endswith(("/kernel", "/w"))
    return np.asarray(values / np.sqrt(np.prod(shape[:-1])) if is_kernel else 0.1 * values, "f4")


def make_agent(spaces=BREAKOUT, comm=None, cores=2, **flags):
    """An agent with the recorded weights and observation statistics."""
    agent = Agent(resolve(flags, with_env=False), spaces, cores, comm)
    values = {name: weight(name, tuple(v.shape)) for name, v in agent.model.trainable.items()}
    agent.session.set_values(values | {"ob_mean": PLAY["ob_mean"], "ob_std": PLAY["ob_std"]})
    return agent


def batch_of(first, steps, envs=slice(None)):
    """Recorded play as training stores it, with each frame once."""
    stacks = PLAY["obs"][envs, first : first + steps + 1]
    assert (stacks[:, 1:, ..., :3] == stacks[:, :-1, ..., 1:]).all()
    frames = np.concatenate([np.moveaxis(stacks[:, 0, ..., :3], -1, 1), stacks[..., 3]], 1)
    rows = np.arange(len(frames) * (steps + 4)).reshape(len(frames), -1)
    rows = np.lib.stride_tricks.sliding_window_view(rows, 4, 1)
    batch = Batch.of(
        BREAKOUT,
        stacks,
        PLAY["actions"][envs, first : first + steps],
        PLAY["starts"][envs, first : first + steps + 1].astype(bool),
        rewards=np.clip(PLAY["ext_rewards"][envs, first : first + steps], -1, 1),
    )
    table = frames.reshape(-1, *BREAKOUT.frame)
    return dataclasses.replace(batch, frames=table, stacks=rows, next_stacks=rows[:, 1:])


def whole(batch):
    """The batch as one minibatch."""
    return Part.whole(batch, Draws.of(batch, np.random.default_rng(0)))


def score(agent, batch):
    return agent.score(batch, agent.hooks.initial_memory(batch.envs), agent.rng)[0]


def update(agent, batch, number=0, learner=None, advantages=None):
    """`Trainer.update` on a batch that is already collected. Returns the bonus and the log."""
    config, learner = agent.config, learner or Learner(agent)
    bonus, _ = learner.score(batch, None, number)
    log = (advantages or Advantages(config, agent.comm)).add_to(batch, bonus, config.int_coeff)
    return bonus, log | learner.train(batch, number, config.lr, config.ent_coeff)


def add_policy_outputs(agent, batch):
    """Adds the values and probabilities that acting would have recorded. Returns the logits."""
    actor = agent.model.actor
    feed = {
        actor.raw_observations: np.concatenate(
            [batch.observations(), batch.next_observations()[:, -1:]], 1
        ),
        actor.outputs["actions"]: np.pad(batch.actions, [(0, 0), (0, 1)]),
    }
    wanted = [actor.outputs["values"], actor.outputs["neglogp"], actor.policy.parameters]
    batch.values, neglogp, logits = agent.run(wanted, feed)
    batch.neglogp = neglogp[:, :-1]
    return logits[:, :-1]


def add_made_up_targets(batch):
    shape = batch.actions.shape
    batch.advantages = rng("adv").standard_normal(shape)
    batch.returns = rng("ret").standard_normal(shape)[..., None]
    batch.neglogp = batch.neglogp + 0.2 * rng("old").standard_normal(shape)


def normal_noise(*shape):
    return rng(f"noise/normal/{shape[-1]}").standard_normal(shape)


def assert_close(ours, theirs, name=""):
    theirs = np.asarray(theirs)
    tolerance = max(1e-4 * np.abs(theirs).max(), 1e-6)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)


def assert_digests(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        values = np.asarray(values, np.float64)
        probe = rng(f"probe/{name}").standard_normal(values.shape)
        digest = [np.sqrt((values**2).sum()), (values * probe).sum()]
        limit = tolerance * theirs[name][0]
        np.testing.assert_allclose(digest, theirs[name], rtol=0, atol=limit, err_msg=name)
