"""What the manual promises to those who write a method, an encoder, features or a policy."""

from dataclasses import dataclass

import numpy as np
import pytest

import large_scale_curiosity as curiosity
from large_scale_curiosity import UsageError, register_method, train
from large_scale_curiosity.batch import Batch
from large_scale_curiosity.graph.descent import Descent
from large_scale_curiosity.graph.encoders import Encoder
from large_scale_curiosity.graph.features import FeatureSpace
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.initialisers import constant
from large_scale_curiosity.graph.policies import Policy, PolicyOps
from large_scale_curiosity.graph.rewards import METHODS, Hooks, Loss, Method, RewardOps
from large_scale_curiosity.interfaces import Actions, InfoEntry, Spaces
from large_scale_curiosity.options import option
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.settings.resolve import resolve

from . import helpers
from .helpers import MPICH, STEPS, TOY, column, needs_mpich

pytestmark = pytest.mark.usefixtures("brief_statistics", "plug_ins")
SPACES = Spaces((2,), 1, Actions("discrete", (2,)), info={"sound": InfoEntry((6,))})
COUNTING = TOY | {"env": "tests.toys:Corridor", "method": "episodic_count"}
WATCHED = {"video_every": STEPS, "eval_every": STEPS, "eval_episodes": 2}


def small_agent(with_policy=False, **flags):
    config = resolve({"width": 16, "feature_size": 8, "nsteps_per_seg": 5} | flags, with_env=False)
    return Agent(config, SPACES, 1, with_policy=with_policy)


def learn(agent):
    """Scores three environments' five steps, and trains on them. Returns the changed variables."""
    rng, learner, before = np.random.default_rng(0), Learner(agent), agent.session.get_values()
    batch = Batch.of(SPACES, rng.normal(size=(3, 6, 2)), rng.integers(2, size=(3, 5)))
    learner.score(batch, agent.hooks.initial_memory(3), 0)
    learner.train(batch, 0, lr=0.01)
    after = agent.session.get_values()
    return {name for name in agent.model.trainable if (before[name] != after[name]).any()}


# Registering


def test_a_registered_method_is_found_in_any_letter_case():
    register_method("ICM2", METHODS["prediction"])
    assert resolve({"method": "ICM2"}).method == resolve({"method": "icm2"}).method == "icm2"
    with pytest.raises(UsageError, match="built in"):
        register_method("RND", METHODS["prediction"])


def test_a_plug_in_of_the_wrong_kind_is_refused():
    with pytest.raises(UsageError, match="--encoder mine must be an instance of Encoder"):
        curiosity.register_encoder("mine", METHODS["prediction"])


def test_an_option_cannot_take_the_name_of_a_general_one():
    @dataclass(frozen=True)
    class Options:
        width: int = option(7, "mine")

    register_method("wide", Method(lambda inputs, options: RewardOps(), Options))
    with pytest.raises(UsageError, match="--method wide declares --width, which every run has"):
        resolve({"method": "wide"})
    assert resolve({"width": 9}).flags()["width"] == 9


# Memory


@pytest.mark.parametrize(
    ("key", "visits"), [("", [1, 2, 2, 3, 3, 4]), ("third", [1, 1, 2, 2, 2, 3])], ids=str
)
def test_the_episodic_count_is_right_across_rollouts_and_episodes(key, visits, tmp_path):
    """Episodes of 6 steps, in rollouts of 8. The observation alternates, and `third` cycles."""
    clock = {"env": "tests.toys:Clock", "env_args": {"length": 6, "period": 2}, "count_key": key}
    agent, _ = train(logdir=tmp_path, num_timesteps=3 * STEPS, **COUNTING | clock)
    expected = np.tile(visits, 4) ** -0.5
    np.testing.assert_allclose(
        column(tmp_path, "rew_int_mean"), expected.reshape(3, 8).mean(1), 1e-6
    )
    ob, steps = np.arange(7).reshape(1, 7, 1) % 2, np.arange(1, 7).reshape(1, 6, 1)
    for _ in range(2):  # Each call has a new memory.
        bonus = agent.calculate_loss(ob[:, :6], ob[:, 6:], np.zeros((1, 6)), third=steps % 3)
        np.testing.assert_allclose(bonus[0], expected[:6], 1e-6)


def without_evaluations(folder):
    return [{k: v for k, v in row.items() if "eval_" not in k} for row in helpers.timeless(folder)]


def test_the_episodic_count_resumes_exactly_and_is_unchanged_by_being_watched(tmp_path):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(logdir=whole, num_timesteps=4 * STEPS, **COUNTING)
    train(logdir=parts, num_timesteps=2 * STEPS, **COUNTING, **WATCHED)
    train(COUNTING["env"], resume=parts, num_timesteps=4 * STEPS)
    assert len(list(parts.glob("videos/*"))) == len(column(parts, "eval_mean")) == 4
    assert without_evaluations(parts) == helpers.timeless(whole)
    np.testing.assert_equal(helpers.weights(parts), helpers.weights(whole))


@pytest.mark.slow
@needs_mpich
def test_the_episodic_count_resumes_exactly_on_two_ranks(tmp_path):
    def run(updates, **flags):
        words = helpers.as_flags(COUNTING | flags | {"num_timesteps": updates * 2 * STEPS})
        helpers.command("train", *words, launcher=MPICH)

    whole, parts = tmp_path / "whole", tmp_path / "parts"
    run(4, logdir=whole)
    run(2, logdir=parts, **WATCHED)
    run(4, resume=parts)
    assert without_evaluations(parts) == helpers.timeless(whole)
    np.testing.assert_equal(helpers.weights(parts), helpers.weights(whole))


def test_a_video_cannot_reach_state_that_a_method_keeps_to_itself(tmp_path):
    class Calls(Hooks):
        def __init__(self):
            self.calls = [0]

        def score(self, batch, reward, memory):
            self.calls[0] += 1
            return reward + self.calls[0], memory

        def get_state(self):
            return {"calls": self.calls}

        def set_state(self, state):
            self.calls = state["calls"]

    register_method("calls", Method(lambda inputs, options: RewardOps(hooks=Calls())))
    train(logdir=tmp_path, num_timesteps=3 * STEPS, **COUNTING | {"method": "calls"}, **WATCHED)
    assert column(tmp_path, "rew_int_mean") == [1, 2, 3]


def test_hooks_run_in_the_order_that_the_manual_gives(tmp_path):
    calls = []

    class Noting(Hooks):
        warm_up_steps = 9

    def noting(name):
        def hook(self, *arguments):
            calls.append(name)
            return getattr(Hooks, name)(self, *arguments)

        return hook

    each_update = ["before_scoring", "score", "after_scoring", "after_update"]
    for name in ["initial_memory", "warm_up", *each_update]:
        setattr(Noting, name, noting(name))
    register_method("noting", Method(lambda inputs, options: RewardOps(hooks=Noting())))
    train(logdir=tmp_path, num_timesteps=2 * STEPS, method="noting", **TOY)
    assert calls == ["initial_memory", "warm_up", "warm_up", *each_update, *each_update]


def test_hooks_can_feed_a_loss_and_run_an_optimiser_of_their_own():
    class Own(Hooks):
        def __init__(self, inputs):
            self.weight = inputs.layers("mine").variable("weight", [], constant(3))
            self.target = tf.placeholder(tf.float32, [])
            loss = tf.square(self.weight - self.target)
            self.descent = Descent(loss, tf.train.GradientDescentOptimizer(0.25))

        def after_scoring(self, runner, batch):
            batch.extras["given"] = np.full((batch.envs, batch.steps), 7, np.float32)

        def after_update(self, runner, batch):
            runner.descend(self.descent, {self.target: 1})

    def build(inputs, options):
        pulled = inputs.layers("mine").variable("pulled", [], constant(6.9))
        return RewardOps(losses={"x": tf.abs(pulled - inputs.extra("given"))}, hooks=Own(inputs))

    register_method("own", Method(build))
    learn(agent := small_agent(method="own"))
    values = agent.session.get_values()
    assert values["mine/weight"] == 2 and 6.95 < values["mine/pulled"] < 7.05


# Entries of `info`


def test_a_method_reads_the_entries_of_info_that_it_asks_for(tmp_path):
    """At an episode's end, the entry is that episode's last, and not the next one's first."""

    @dataclass(frozen=True)
    class Options:  # As in a script: no worker could import it.
        entry: str = option("third", "what is read")

    def build(inputs, options):
        before, after = inputs.info(options.entry), inputs.next_info(options.entry)
        return RewardOps((after + 10 * before)[..., 0])

    register_method("reader", Method(build, Options, info=lambda config: [config.options.entry]))
    flags = TOY | {"method": "reader", "num_timesteps": 2 * STEPS}
    train(logdir=tmp_path / "a", **flags | {"env": "tests.toys:Clock"})
    expected = np.mean([(t + 1) % 3 + 10 * (t % 3) for t in range(8)])
    assert column(tmp_path / "a", "rew_int_mean") == [expected] * 2
    with pytest.raises(UsageError, match=r"reads info\['third'\], which tests.toys:Rich does not"):
        train(logdir=tmp_path / "b", **flags)


def test_an_entry_that_was_not_asked_for_is_named():
    register_method("rude", Method(lambda inputs, options: RewardOps(inputs.info("place")[..., 0])))
    with pytest.raises(UsageError, match=r"info\['place'\].*`Method`'s `info`"):
        small_agent(method="rude")


# Losses and their weights


def three_losses(inputs, options):
    """Each pulls a variable of its own away from 3."""
    net, ones = inputs.layers("mine"), tf.ones(inputs.shape)
    names = ("aux", "dyn_loss", "other")
    return RewardOps(ones, {name: ones * net.variable(name, [], constant(3)) for name in names})


def test_errorlstm_keeps_a_plug_ins_aux_beside_its_own(tmp_path):
    register_method("three", Method(three_losses))
    flags = {"method": "three", "policy": "errorlstm", "feat_learning": "idf", "lstm1_size": 8}
    train(logdir=tmp_path, num_timesteps=2 * STEPS, **TOY | flags)
    first, second = column(tmp_path, "opt_aux")
    assert first == 3 > second and 0 < column(tmp_path, "opt_policy_aux")[0] != 3


@pytest.mark.parametrize(("flag", "still"), [("aux_coeff", "aux"), ("dyn_coeff", "dyn_loss")])
def test_a_plug_ins_aux_and_dyn_loss_keep_their_weights(flag, still):
    register_method("three", Method(three_losses))
    agent = small_agent(method="three", **{flag: 0})
    assert agent.model.idle_weights() == []
    assert learn(agent) == {f"mine/{name}" for name in {"aux", "dyn_loss", "other"} - {still}}


@pytest.mark.parametrize("method", ["rnd", "db", "audio"])
def test_a_weight_that_scales_nothing_is_found(method):
    assert small_agent(method=method, dyn_coeff=0).model.idle_weights() == ["dyn_coeff"]


def test_a_new_run_refuses_an_idle_weight(tmp_path):
    with pytest.raises(UsageError, match="--aux_coeff weighs no loss of this run"):
        train(logdir=tmp_path, aux_coeff=2, **TOY)  # Random features have no loss.
    assert not list(tmp_path.iterdir())


def test_vdm_without_a_weight_trains_nothing():
    assert learn(small_agent(method="vdm")) and not learn(small_agent(method="vdm", dyn_coeff=0))


# Shapes


class OneForEach(Hooks):
    def score(self, batch, reward, memory):
        return np.zeros(batch.envs), memory


def trained(inputs):
    return inputs.layers("mine").dense(inputs.observations, 1)


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        (lambda i: RewardOps(trained(i)), r"the bonus .* \[3, 5\] here, but has \[3, 5, 1\]"),
        (lambda i: RewardOps(trained(i)[:, 1:, 0]), r"the reward .* but has \[3, 4\]"),
        (lambda i: RewardOps(tf.reduce_mean(trained(i))), r"the reward .* but has \[\]"),
        (lambda i: RewardOps(hooks=OneForEach()), r"the bonus .* but has \[3\]"),
        (lambda i: RewardOps(losses={"x": trained(i)}), r"the loss x must have the shape \[B, T\]"),
        (lambda i: RewardOps(losses={"x": tf.reduce_mean(trained(i))}), "the loss x must have"),
        (lambda i: RewardOps(losses={"x": trained(i)[:, 1:, 0]}), r"x .* 5\] .* has \[1, 4\]"),
        (lambda i: RewardOps(losses={"x": i.raw_actions}), "the loss x .* float32"),
        (lambda i: RewardOps(losses={"x": Loss(trained(i)[..., 0], "x_coef")}), "x_coef"),
        (lambda i: RewardOps(extra_loss=trained(i), extra_epochs=1), "the extra loss must have"),
        (lambda i: RewardOps(np.zeros((3, 5))), "the reward must be a tensor"),
        (lambda i: trained(i), "must return `RewardOps`"),
    ],
)
def test_what_a_method_hands_over_is_checked(ops, message):
    register_method("wrong", Method(lambda inputs, options: ops(inputs)))
    with pytest.raises(UsageError, match=f"--method wrong.*{message}"):
        learn(small_agent(method="wrong"))


def flat_policy(inputs, options):
    return PolicyOps(inputs.observations[..., 0], inputs.observations)


@pytest.mark.parametrize(
    ("flag", "register", "component"),
    [
        ("encoder", "register_encoder", Encoder(lambda net, x, options: x[..., 0])),
        ("feat_learning", "register_features", FeatureSpace(lambda inputs, x, options: x)),
        ("policy", "register_policy", Policy(flat_policy)),
    ],
)
def test_what_a_network_hands_over_is_checked(flag, register, component):
    getattr(curiosity, register)("wrong", component)
    with pytest.raises(UsageError, match=rf"--{flag} wrong must give .*\[B, T, "):
        small_agent(with_policy=True, **{flag: "wrong"})
