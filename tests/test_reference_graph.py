"""The arithmetic equals that of the authors' programs, through the code that trains."""

import numpy as np
import pytest

from large_scale_curiosity.batch import Batch
from large_scale_curiosity.runtime.advantages import Advantages
from large_scale_curiosity.runtime.learner import Learner

from . import reference as ref

pytestmark = pytest.mark.usefixtures("device")
WITH_UPDATES = ["none", "none_extrinsic", "idf", "idf_layernorm_pixels", "pix2pix"]


def shapes(agent, without="\0"):
    variables = agent.model.trainable.items()
    return {name: list(v.shape) for name, v in variables if not name.startswith(without)}


def gradients_and_log(agent, batch):
    model = agent.model
    settings = {model.entropy_weight: agent.config.ent_coeff}
    gradients, log = agent.gradient(model.descent, ref.whole(batch), settings)
    names = [variable.op.name for variable in model.descent.variables]
    return dict(zip(names, gradients, strict=True)), log


def check_batch(agent, batch, expected):
    logits = ref.add_policy_outputs(agent, batch)
    ref.add_made_up_targets(batch)
    ref.assert_close(logits[:8, :6], expected["logits"])
    ref.assert_close(batch.values[:8, :6, 0], expected["vpred"])
    ref.assert_close(ref.score(agent, batch)[:8, :6], expected["intrinsic_reward"])
    gradients, log = gradients_and_log(agent, batch)
    if agent.model.diagnostics:
        log |= agent.measure(ref.whole(batch), agent.model.diagnostics)
    for name, value in expected["losses"].items():
        ref.assert_close(log[name], value, name)
    ref.assert_digests(gradients, expected["gradients"], ref.GRADIENT_TOLERANCE)


def recorded_batch():
    batch = ref.batch_of(0, 6)
    batch.extras["noise/latent"] = ref.normal_noise(8, 6, 512)
    batch.extras["noise/pixel"] = ref.rng("noise/uniform/28224").uniform(size=(8, 6, 84, 84, 4))
    return batch


@pytest.mark.parametrize("name", [*WITH_UPDATES, "vaesph", "vaenonsph"])
@pytest.mark.parametrize("spaces", [ref.BREAKOUT, ref.BUSY], ids=["changes", "plain"])
def test_one_batch(name, spaces):
    record = ref.record(f"graph/{name}")
    agent = ref.make_agent(spaces, **record["flags"])
    assert shapes(agent) == record["variables"]
    check_batch(agent, recorded_batch(), record["batch"])


def check_updates(agent, record):
    learner, start = Learner(agent), agent.session.get_values()
    config, advantages = agent.config, Advantages(agent.config, agent.comm)
    orders = iter(ref.PLAY["orders"].reshape(-1, ref.PLAY["orders"].shape[-1]))
    learner.order = lambda count, rng: np.array([env for env in next(orders) if env < count])
    for number, expected in enumerate(record["updates"]):
        batch = ref.batch_of(6 * number, 6)
        ref.add_policy_outputs(agent, batch)
        bonus, log = ref.update(agent, batch, number, learner, advantages)
        log["n_updates"] = number + 1
        mixed = config.int_coeff * bonus + config.ext_coeff * batch.rewards
        ref.assert_close(mixed, expected["rewards"])
        ref.assert_close(batch.returns[..., 0], expected["returns"])
        ref.assert_close(batch.advantages, expected["advantages"])
        for column, value in expected["log"].items():
            ref.assert_close(log[column], value, column)
        now = agent.session.get_values()
        changes = {name: now[name] - start[name] for name in agent.model.trainable}
        changes = {name: change for name, change in changes.items() if change.any()}
        ref.assert_digests(changes, expected["weight_change"], ref.CHANGE_TOLERANCE)


def agent_for_updates(record):
    return ref.make_agent(**record["flags"], nminibatches=2, nsteps_per_seg=6, envs_per_process=8)


@pytest.mark.parametrize("name", WITH_UPDATES)
def test_two_updates(name):
    record = ref.record(f"graph/{name}")
    check_updates(agent_for_updates(record), record)


@pytest.mark.parametrize("name", ["idf", "pix2pix"])
def test_the_forms_for_a_gpu_give_the_same_updates(name, pretend_gpu):
    """Resident frames, plain convolutions and one-run steps, here on the processor."""
    record = ref.record(f"graph/{name}")
    agent = agent_for_updates(record)
    assert agent.session.on_gpu
    check_updates(agent, record)


def test_dynamic_bottleneck():
    record = ref.record("graph/db")
    agent = ref.make_agent(method="db", loss_kl_weight=0.1, loss_nce_weight=0.01)
    assert shapes(agent) == record["variables"]
    b, t = np.ogrid[:16, :129]
    place = (b % 8, (t + b // 8) % 12)
    noise = {
        "noise/latent": ref.normal_noise(16, 128, 128),
        "noise/outcome": ref.normal_noise(16, 128, 512),
    }
    actions = ref.PLAY["actions"][place][:, :-1]
    batch = Batch.of(ref.BREAKOUT, ref.PLAY["obs"][place], actions, extras=noise)
    check_batch(agent, batch, record["batch"])


def check_descendant(agent, batch, record, total):
    assert shapes(agent, without="pol/") == record["variables"]
    ref.add_policy_outputs(agent, batch)
    ref.add_made_up_targets(batch)
    batch.returns = batch.returns.repeat(agent.config.num_vf, -1)
    gradients, log = gradients_and_log(agent, batch)
    ref.assert_close(log[total], record["losses"]["total"])
    own = {name: value for name, value in gradients.items() if not name.startswith("pol/")}
    ref.assert_digests(own, record["gradients"], ref.GRADIENT_TOLERANCE)


@pytest.mark.parametrize("reward", ["elbo", "kl", "elbo_var", "pred_var", "var_mean"])
def test_variational_dynamics(reward):
    record = ref.record("descendants/vdm")
    agent, batch = ref.make_agent(method="vdm", reward_type=reward), ref.batch_of(0, 6)
    noise = ref.normal_noise(10, 8, 6, 128)
    batch.extras |= {"noise/latent": noise[0], "noise/samples": np.moveaxis(noise, 0, 2)}
    ref.assert_close(ref.score(agent, batch), record["rewards"][reward])
    if reward == "elbo":
        check_descendant(agent, batch, record, "dyn_loss")
        found = agent.measure(ref.whole(batch), agent.model.diagnostics)
        for name in ("rec", "kl", "prior_reg"):
            ref.assert_close(found[f"vdm_{name}"], record["losses"][name])
        for name, rewards in record["rewards"].items():
            ref.assert_close(found[f"vdm_rew_{name}"], np.mean(rewards))


def test_disagreement():
    record = ref.record("descendants/disagreement")
    agent, batch = ref.make_agent(method="disagreement"), ref.batch_of(0, 6)
    noise = ref.rng("noise/uniform/1").uniform(size=(5, 8, 6))
    batch.extras["noise/dropout"] = np.moveaxis(noise, 0, 2)
    ref.assert_close(ref.score(agent, batch), record["rewards"]["disagreement"])
    check_descendant(agent, batch, record, "dyn_loss")


def test_random_network_distillation():
    record = ref.record("descendants/rnd")
    agent, batch = ref.make_agent(method="rnd"), ref.batch_of(0, 6)
    statistics = {
        "rnd_statistics/mean": ref.PLAY["ob_mean"][..., -1:],
        "rnd_statistics/variance": np.full((84, 84, 1), float(ref.PLAY["ob_std"]) ** 2),
    }
    agent.session.set_values(statistics)
    ref.assert_close(ref.score(agent, batch), record["rewards"]["rnd"])
    check_descendant(agent, batch, record, "auxloss")
