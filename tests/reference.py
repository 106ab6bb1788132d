"""The recipes behind the records in tests/data, and the tolerances that go with them."""

import dataclasses
import json
import zlib
from pathlib import Path

import numpy as np

from large_scale_curiosity.interfaces import Actions, Batch, Spaces
from large_scale_curiosity.runtime.agent import Agent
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
    arrays = {
        "frames": frames[..., None],
        "ages": np.full(stacks.shape[:2], 3),
        "starts": PLAY["starts"][envs, first : first + steps + 1].astype(bool),
        "actions": PLAY["actions"][envs, first : first + steps],
        "rewards": np.clip(PLAY["ext_rewards"][envs, first : first + steps], -1, 1),
    }
    return Batch(steps, arrays)


def add_policy_outputs(agent, batch):
    """Adds the values and probabilities that acting would have recorded. Returns the logits."""
    actor, arrays = agent.model.actor, batch.arrays
    fed = ("observations",) if "observations" in arrays else ("frames", "ages")
    feed = {actor.inputs.feeds[name]: arrays[name] for name in fed}
    feed[actor.outputs["actions"]] = np.pad(arrays["actions"], [(0, 0), (0, 1)])
    found = agent.run(actor.outputs | {"logits": actor.policy.parameters}, feed)
    arrays |= {"values": found["values"], "neglogp": found["neglogp"][:, :-1]}
    return found["logits"][:, :-1]


def add_made_up_targets(batch):
    shape = batch.arrays["actions"].shape
    batch.arrays["advantages"] = rng("adv").standard_normal(shape)
    batch.arrays["returns"] = rng("ret").standard_normal(shape)[..., None]
    batch.arrays["neglogp"] = batch.arrays["neglogp"] + 0.2 * rng("old").standard_normal(shape)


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
