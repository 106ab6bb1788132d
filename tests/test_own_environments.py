"""Outside the paper's environments, the defaults give the right value."""

import json

import numpy as np
import pytest

from large_scale_curiosity import UsageError, make_env, register_method, train
from large_scale_curiosity.batch import Batch
from large_scale_curiosity.cli import main
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.policies import POLICIES
from large_scale_curiosity.graph.rewards import METHODS, Method, RewardOps
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.runtime.trained_agent import TrainedAgent
from large_scale_curiosity.settings.resolve import resolve

from . import helpers, toys
from . import reference as ref
from .helpers import TOY, column

pytestmark = pytest.mark.usefixtures("brief_statistics", "plug_ins")
VECTORS = Spaces((3,), 1, Actions("discrete", (2,)))


def run(folder, env, updates=1, env_args=None, **flags):
    flags = TOY | {"env": f"tests.toys:{env}", "env_args": env_args or {}} | flags
    steps = updates * flags["envs_per_process"] * flags["nsteps_per_seg"]
    return train(logdir=folder, num_timesteps=steps, **flags)


# Episode ends


def test_a_time_limit_is_no_death(tmp_path):
    """A reward of 1 for ever is worth 1 / (1 − γ). If each fourth step were the last, about 2."""
    run(tmp_path, "Steady", 40, method="none", gamma=0.8, norm_rew=0, lr=3e-3, nsteps_per_seg=16)
    assert np.mean(column(tmp_path, "vpredmean")[-5:]) == pytest.approx(5, abs=0.25)


def heads_and_policies():
    quick = {("cnn", "scalar", 1), ("errorlstm", "categorical", 2)}
    for policy in POLICIES.names():
        for head, count in (("scalar", 1), ("categorical", 2)):
            case = (policy, head, count)
            yield pytest.param(*case, marks=() if case in quick else pytest.mark.slow)
    yield pytest.param("lstm", "scalar", 2, marks=pytest.mark.slow)
    yield pytest.param("separate", "categorical", 1, marks=pytest.mark.slow)


@pytest.mark.parametrize(("policy", "head", "count"), list(heads_and_policies()))
def test_a_return_goes_on_from_the_last_observation(policy, head, count, tmp_path, monkeypatch):
    """With λ = 0, R = r + γ V(o′). V is that of an agent which plays the episode again.

    Both take the likeliest actions, so that both carry the same state.
    """
    learn, found, expected, cut = Learner.train, [], [], []

    def checking(learner, batch, update, *rest):
        agent = TrainedAgent(learner._agent)
        for first in (0, 4) if update else ():  # At first, a categorical value is 0.
            agent.reset()
            for t in range(first, first + 4):
                agent.get_ac_value_nlp(batch.observations()[:, t], np.ones(4), greedy=True)
            value = agent.get_ac_value_nlp(batch.next_observations()[:, t], np.ones(4))[1]
            found.extend(batch.returns[:, t].sum(-1))
            expected.extend(2 + 0.5 * value * batch.truncated[:, t])
            cut.extend(batch.truncated[:, t])
        return learn(learner, batch, update, *rest)

    register_method("one", Method(lambda inputs, options: RewardOps(tf.ones(inputs.shape))))
    monkeypatch.setattr(Learner, "train", checking)
    monkeypatch.setattr("large_scale_curiosity.runtime.rollout.draw_noise", no_noise)
    flags = {"policy": policy, "value_head": head, "num_vf": count, "aux_input": 1, "lr": 0.01}
    flags |= {"ext_coeff": 1, "use_news": 1, "norm_rew": 0, "lambda_": 0, "gamma": 0.5}
    flags |= {"gamma_ext": 0.5} if count == 2 else {}
    run(tmp_path, "Steady", 2, {"deaths": 0.3}, method="one", **flags)
    assert 0 < sum(cut) < len(cut) and np.abs(np.subtract(expected, 2))[cut].min() > 1e-3
    np.testing.assert_allclose(found, expected, 1e-5)


def no_noise(actions, rng, *leading):
    return np.zeros((*leading, actions.width), np.float32)


@pytest.mark.parametrize(
    ("env_args", "flags", "expected"),
    [
        ({}, {}, 1),
        ({"picture": True, "length": 99}, {"max_episode_steps": 4}, 1),
        ({}, {"final_obs": 0}, (7 + 7) / 8),  # As in the paper: the last step leads from 7 to 0.
    ],
    ids=["vector", "picture", "paper"],
)
def test_the_bonus_does_not_pay_for_a_reset(env_args, flags, expected, tmp_path):
    """Every step moves the clock on by 1. Both ways of getting o′ must show that."""

    def newest(x):
        x = tf.cast(x[..., -1], tf.float32)
        return tf.reduce_mean(x, list(range(2, x.shape.rank)))

    def build(inputs, options):
        before, after = inputs.pairs(newest(inputs.raw_distinct))
        jump = tf.abs(newest(inputs.raw_next_observations) - newest(inputs.raw_observations))
        return RewardOps(jump, metrics={"jump": tf.abs(after - before)})

    register_method("jump", Method(build))
    run(tmp_path, "Clock", 2, env_args, method="jump", **flags)
    for name in ("rew_int_mean", "opt_jump_mean"):
        assert column(tmp_path, name) == pytest.approx([expected] * 2)


# Units


@pytest.mark.parametrize("method", ["prediction", pytest.param("rnd", marks=pytest.mark.slow)])
def test_a_quiet_sensor_that_wakes_does_not_swamp_the_bonus(method, tmp_path):
    """It wakes after the random play's 300 steps, and moves by 10,000 of its deviations.

    The encoder is the leaky one, since tanh would hide the jump.
    """
    run(tmp_path, "Room", 8, {"wakes": 330}, method=method, nsteps_per_seg=64, encoder="convnet")
    bonus = column(tmp_path, "rew_int_mean")
    scaled = column(tmp_path, "rew_int_mean_norm" if method == "rnd" else "rew_mean_norm")
    assert max(bonus) < 100 * bonus[0]
    assert scaled[-1] / bonus[-1] > 0.1 * scaled[2] / bonus[2]  # Nor is it flattened afterwards.


@pytest.mark.parametrize("method", ["prediction", pytest.param("rnd", marks=pytest.mark.slow)])
def test_a_run_is_the_same_in_any_units(method, tmp_path):
    flags = {"method": method} | ({"feat_learning": "idf"} if method == "prediction" else {})
    units = {"plain": {}, "readings": {"unit": 1e-9}, "actions": {"low": 50, "high": 550}}
    for name, env_args in units.items():
        run(tmp_path / name, "Room", 3, env_args, aux_input=1, **flags)
    for name in ("readings", "actions"):
        for key in ("rew_int_mean", "opt_vf", "opt_approxkl_mean"):
            plain = column(tmp_path / "plain", key)
            np.testing.assert_allclose(column(tmp_path / name, key), plain, 0.01, err_msg=name)


# Minibatches


@pytest.mark.parametrize("env_args", [{}, {"picture": True}], ids=["vector", "picture"])
def test_more_minibatches_than_segments_are_honoured(env_args, tmp_path):
    """Adam's β₁ᵗ counts its steps."""
    run(tmp_path, "Clock", 1, env_args, nminibatches=7, nepochs=2, method="none")
    assert helpers.weights(tmp_path)["beta1_power"] == pytest.approx(0.9 ** (1 + 2 * 7), 1e-5)


def test_a_recurrent_policy_refuses_them(tmp_path):
    with pytest.raises(UsageError, match=r"7 is more than a rollout's 4 segments.*--policy lstm"):
        run(tmp_path, "Clock", nminibatches=7, policy="lstm")


# The task's reward


@pytest.mark.parametrize("method", METHODS.names())
def test_no_method_changes_the_tasks_reward(method):
    assert resolve({"env": "CartPole-v1", "method": method}, spaces=VECTORS).ext_reward == "raw"


@pytest.mark.parametrize(
    ("flags", "from_task", "said"),
    [
        ({}, 0, "1 × the bonus; the task's reward is ignored (--ext_coeff 0)"),
        ({"method": "none"}, 2.5, "1 × the task's reward, as it is"),
        ({"method": "rnd"}, 5, "1 × the bonus + 2 × the task's reward, as it is"),
        ({"method": "none", "ext_reward": "clip"}, 1, "1 × the task's reward, clipped to ±1"),
    ],
)
def test_a_run_trains_on_the_rewards_that_it_says(flags, from_task, said, tmp_path, capsys):
    run(tmp_path, "Counter", **flags)  # It pays 2.5 at every step.
    (total,), (bonus,) = column(tmp_path, "rew_mean"), column(tmp_path, "rew_int_mean")
    assert total - bonus == pytest.approx(from_task, abs=1e-5)
    assert f"\nrewards      {said}\n" in capsys.readouterr().out


# PPO's flags


def one_step(**flags):
    """One Adam step, with π / π_old = 2, advantages of 1, and returns 3 above the values."""
    agent = Agent(resolve(flags | {"width": 8, "feature_size": 4}, with_env=False), VECTORS, 1)
    rng = np.random.default_rng(0)
    batch = Batch.of(VECTORS, rng.normal(size=(2, 6, 3)), rng.integers(2, size=(2, 5)))
    ref.add_policy_outputs(agent, batch)
    batch.neglogp = batch.neglogp + np.log(2)
    batch.advantages, batch.returns = np.ones((2, 5)), batch.values[:, :-1] + 3
    model, before = agent.model, agent.session.get_values()
    settings = {model.learning_rate: 0.01, model.entropy_weight: 0}
    log = agent.step(model.descent, ref.whole(batch), settings)
    after = agent.session.get_values()
    names = [name for name in model.trainable if f"{name}/Adam" in after]
    gradients = {name: 10 * after[f"{name}/Adam"] for name in names}  # m = (1 − β₁) g.
    return log, gradients, {name: after[name] - before[name] for name in names}


@pytest.mark.parametrize(
    ("flags", "pg", "vf"), [({}, -1.1, 4.5), ({"clip_range": 0.3, "vf_coeff": 2}, -1.3, 18)]
)
def test_the_clip_range_and_the_values_weight(flags, pg, vf):
    log = one_step(**flags)[0]
    assert [log["pg"], log["vf"], log["tot"]] == pytest.approx([pg, vf, pg + vf], 1e-5)


def test_the_policys_gradient_and_the_methods_are_each_clipped():
    def norms(gradients):
        squares = {name.startswith("pol"): 0 for name in gradients}
        for name, gradient in gradients.items():
            squares[name.startswith("pol")] += np.square(gradient).sum()
        return np.sqrt(list(squares.values()))

    assert norms(one_step()[1]).min() > 0.01
    np.testing.assert_allclose(norms(one_step(max_grad_norm=0.001)[1]), [0.001] * 2, 1e-4)


def test_adams_epsilon():
    """The first step is −lr × g / (|g| + ε / √(1 − β₂))."""
    _, gradients, changes = one_step(adam_eps=0.01)
    for name, g in gradients.items():
        expected = -0.01 * g / (np.abs(g) + 0.01 / np.sqrt(0.001))
        np.testing.assert_allclose(changes[name], expected, 1e-3, 1e-7, err_msg=name)


@pytest.mark.parametrize("method", ["prediction", "rnd", "disagreement"])
def test_the_networks_sizes(method):
    config = resolve({"method": method, "width": 22, "feature_size": 7}, with_env=False)
    model = Agent(config, VECTORS, 1).model
    outputs = {variable.shape[-1] for variable in model.trainable.values()}
    assert {22, 7} <= outputs <= {22, 11, 7, 2, 1}  # With half-width layers, logits and values.
    assert model.reward.features.shape[-1] == 7


# Evaluation


def test_greedy_evaluation_takes_the_likeliest_action(tmp_path, capsys):
    """The clock pays for action 1, and shows the same in every episode."""
    agent, _ = run(tmp_path, "Clock")
    likeliest, _, neglogp = agent.get_ac_value_nlp(np.arange(8)[:, None], greedy=True)
    assert (neglogp < np.log(2)).all()

    def scores(*words):
        capsys.readouterr()
        assert main(["evaluate", str(tmp_path), "--env", "tests.toys:Clock", "--json", *words]) == 0
        return set(json.loads(capsys.readouterr().out)["scores"])

    assert scores("--greedy") == {likeliest.sum()} and len(scores()) > 2


def test_an_environment_that_prints_leaves_the_json_alone():
    words = ["evaluate", "--random", "--env", "tests.toys:Talkative", "--episodes", "2", "--json"]
    done = helpers.python(f"from large_scale_curiosity.cli import main; main({words})")
    assert json.loads(done.stdout)["lengths"] == [10, 10]
    assert "observed" in done.stderr and "from C" in done.stderr


def test_a_reset_that_takes_any_keyword_is_seeded():
    class Loose(toys.Reach):
        seed = 7  # A setting, and not the old API's method.

        def reset(self, **anything):
            return super().reset(**anything)

    first, second = (make_env(Loose, seed=3).reset()[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
