"""The methods and policies that have no recorded figures, against their formulas."""

import numpy as np
import pytest

from large_scale_curiosity.batch import Batch
from large_scale_curiosity.interfaces import VECTOR, Actions, InfoEntry, Spaces
from large_scale_curiosity.parts import Part
from large_scale_curiosity.runtime.actor import ActingState
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.environments import EnvFactory
from large_scale_curiosity.runtime.rollout import Rollout
from large_scale_curiosity.runtime.trained_agent import TrainedAgent
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref
from .helpers import TOY

SPACES = Spaces((3,), 1, Actions("discrete", (2,)), info={"sound": InfoEntry((6,))})
B, T = 4, 12


def leaky(x):
    return np.maximum(x, 0.2 * x)


def mse(a, b):
    return ((a - b) ** 2).mean(-1)


class Case:
    """An agent on random vectors, and its networks written out in NumPy."""

    def __init__(self, **flags):
        shape = {"envs_per_process": B, "nsteps_per_seg": T, "nminibatches": 1}
        self.agent = Agent(resolve(shape | flags, with_env=False), SPACES, cores=2)
        self.agent.session.set_values({"ob_mean": np.zeros(3)})
        self.rng = np.random.default_rng(0)
        self.new_batch()

    def new_batch(self):
        self.frames = self.rng.normal(size=(B, T + 1, 3)).astype("f4")
        starts, self.sounds = self.rng.random((B, T + 1)) < 0.2, self.rng.random((B, T + 1, 6))
        actions = self.rng.integers(2, size=(B, T))
        self.batch = Batch.of(SPACES, self.frames, actions, starts, {"sound": self.sounds})
        self.actions = np.eye(2)[actions]
        ref.add_policy_outputs(self.agent, self.batch)
        self.w = self.agent.session.get_values()

    def dense(self, scope, number, *inputs):
        name = f"{scope}/dense" + f"_{number}" * bool(number)
        return np.concatenate(inputs, -1) @ self.w[f"{name}/kernel"] + self.w[f"{name}/bias"]

    def phi(self, frames=None):
        scope = "feature_extractor/feature_extractor_features"
        x = self.frames if frames is None else frames
        return self.dense(scope, 2, leaky(self.dense(scope, 1, leaky(self.dense(scope, 0, x)))))

    def forward(self, x, action, scope="dynamics_loss/dynamics"):
        x = leaky(self.dense(scope, 0, x, action))
        for n in (1, 3, 5, 7):
            x = x + self.dense(scope, n + 1, leaky(self.dense(scope, n, x, action)), action)
        return self.dense(scope, 9, x, action)

    def reward(self):
        return ref.score(self.agent, self.batch)

    def update(self, number=0):
        return ref.update(self.agent, self.batch, number)

    def logged(self, name):
        """On the whole batch as one minibatch, which the agent cuts into two parts."""
        self.agent.feeder.part_size = B * T // 2
        scalars = {name: self.agent.model.means[name]}
        return self.agent.measure(ref.whole(self.batch), scalars)[name]


def test_multistep():
    case = Case(method="multistep", num_preds=3, pred_discount=0.5)
    phi, terms = case.phi(), np.full((B, T, 3), np.nan)
    for b, t in np.ndindex(B, T):
        guess = phi[b, t]
        for k in range(min(3, T - t)):
            guess = case.forward(guess, case.actions[b, t + k])
            terms[b, t, k] = mse(guess, phi[b, t + k + 1])
    terms = np.where(np.isnan(terms), np.nanmean(terms, (0, 1)), terms)
    ref.assert_close(case.reward(), terms @ [1, 0.5, 0.25])
    ref.assert_close(case.logged("dyn_loss"), terms[..., 0].mean())


def test_one_predicted_step_is_the_original():
    cases = [Case(method="multistep", num_preds=1), Case()]
    logs = [case.update()[1] for case in cases]
    assert logs[0] == logs[1]
    np.testing.assert_equal(*(case.agent.session.get_values() for case in cases))


def test_disagreement_of_errors():
    case = Case(method="disagreement", num_dynamics=3, var_output=0)
    phi, scopes = case.phi(), [f"dynamics_{i}_loss/dynamics_{i}" for i in range(3)]
    errors = [mse(case.forward(phi[:, :-1], case.actions, scope), phi[:, 1:]) for scope in scopes]
    ref.assert_close(case.reward(), np.var(errors, 0))


def test_patience(monkeypatch):
    case, fitted = Case(method="patience", feat_learning="none", nthe=2, patience_epochs=1), []
    run, history = case.agent.run, []
    monkeypatch.setattr(case.agent, "run", lambda x, f=None: fitted.append(f or {}) or run(x, f))
    for update in range(3):
        phi, actions = case.phi(), case.actions
        error = mse(case.forward(phi[:, :-1], actions), phi[:, 1:])
        history.append((phi, actions, error))
        old_phi, old_actions, old_error = history[0]
        change = old_error - mse(case.forward(old_phi[:, :-1], old_actions), old_phi[:, 1:])
        fitted.clear()
        rewards, _ = case.update(update)
        runs = list(fitted)
        assert len(runs) == 3 * (update == 2)  # The whole fit is one of these runs.
        case.new_batch()
        if update < 2:
            ref.assert_close(rewards, error)
    targets = next(value for value in runs[-1].values() if np.shape(value) == (B * T,))
    ref.assert_close(np.sort(targets), np.sort(10 * np.abs(change).ravel()))
    g = np.concatenate([phi[:, :-1], actions], -1)
    for layer in range(5):
        g = np.maximum(case.dense("patience", layer, g), 0)
    assert g.any()
    ref.assert_close(rewards, error * g[..., 0])


SOUND_MODEL = "intrinsic_model_loss/intrinsic_model"


def discriminator(case, sounds):
    scope = "intrinsic_model_loss/discriminator"
    x = leaky(case.dense(scope, 0, case.phi()[:, :-1], case.actions, sounds))
    return 1 / (1 + np.exp(-case.dense(scope, 2, leaky(case.dense(scope, 1, x)))[..., 0]))


@pytest.mark.parametrize("weighted", [0, 1])
def test_audio_discriminator(weighted):
    case = Case(method="audio", discriminator_weighted=weighted)
    sounds, (order, label) = case.sounds[:, 1:], case.rng.random((2, B, T))
    case.batch.extras |= {"noise/shuffle": order, "noise/label": label}
    ref.assert_close(case.reward(), -np.log(discriminator(case, sounds)))
    false = sounds.reshape(-1, 6)[np.argsort(order.ravel())].reshape(sounds.shape)
    distance = np.linalg.norm(sounds - false, axis=-1)
    negatives = -np.log(1 - discriminator(case, false)) * (distance / distance.mean()) ** weighted
    loss = np.where(label < 0.5, -np.log(discriminator(case, sounds)), negatives)
    ref.assert_close(case.logged("intrinsic_model_loss"), loss.mean())
    case.batch.info_tables["sound"][:] = 0
    assert np.isfinite(case.logged("intrinsic_model_loss"))


def test_audio_prediction_concatenation_and_the_joint_form():
    case = Case(method="audio", train_discriminator=0)
    phi, sounds = case.phi(), case.sounds
    now, then = phi[:, :-1], phi[:, 1:]
    ref.assert_close(
        case.reward(), mse(case.forward(now, case.actions, SOUND_MODEL), sounds[:, 1:])
    )

    case = Case(method="audio", concat=1)
    heard = sounds[:, :-1] * ~case.batch.starts[:, :-1, None]
    guess = case.forward(np.concatenate([0.1 * now, heard], -1), case.actions, SOUND_MODEL)
    ref.assert_close(case.reward(), mse(guess, np.concatenate([0.1 * then, sounds[:, 1:]], -1)))

    case = Case(method="audio", feature_space="joint", noise_multiplier=0.1)
    noise = {"visual": now, "next_visual": then, "audio": sounds[:, 1:]}
    case.batch.extras |= {f"noise/{name}": np.ones_like(like) for name, like in noise.items()}
    case.phi = lambda: phi + 1.5
    visual = mse(case.forward(now + 1.5, case.actions, f"{SOUND_MODEL}_visual"), then + 1.5)
    ref.assert_close(case.reward(), 40 * visual - np.log(discriminator(case, sounds[:, 1:] + 0.02)))


def test_rnd_statistics_follow_the_rewards_and_a_subset_trains():
    case = Case(method="rnd", proportion_of_exp_used_for_predictor_update=0.25)
    frames, before = case.frames[:, 1:], case.reward()
    case.batch.extras["noise/kept"] = draws = case.rng.random((B, T, 1))
    ref.assert_close(case.logged("auxloss"), before[draws[..., 0] < 0.25].mean())
    case.batch.extras["noise/kept"] = np.ones((B, T, 1))
    assert case.logged("auxloss") == 0
    _, log = case.update()
    ref.assert_close(log["rew_int_mean"], before.mean())
    after = case.agent.session.get_values()
    ref.assert_close(after["rnd_statistics/mean"], frames.mean((0, 1)))
    ref.assert_close(after["rnd_statistics/variance"], frames.var((0, 1)))


def test_the_momentum_copies_start_equal_and_move_each_epoch():
    case = Case(method="db", momentum_tau=0.25, nepochs=1)
    pairs = {
        "DB/DB_features/DB_main/dense_3/kernel": "DB/DB_features_1/DB_momentum/dense_4/kernel",
        "DB/DB_projection_main/dense_20/kernel": "DB/DB_projection_momentum/dense_22/kernel",
    }
    case.update()
    after = case.agent.session.get_values()
    for source, copy in pairs.items():
        np.testing.assert_array_equal(case.w[copy], case.w[source])
        assert np.abs(after[source] - case.w[source]).max() > 5e-5
        np.testing.assert_allclose(
            after[copy], 0.75 * case.w[copy] + 0.25 * after[source], atol=1e-7
        )


def test_one_shift_serves_the_whole_batch():
    agent, batch = ref.make_agent(method="db", aug=1), ref.batch_of(0, 6, [0] * 8)
    first, second = (ref.score(agent, batch) for _ in range(2))
    ref.assert_close(first, first[[0] * 8])
    assert np.abs(first - second).max() > 1e-3


def test_vdm_trains_its_model_for_further_epochs_with_the_same_adam():
    case = Case(method="vdm", nepochs=1, nepochs_dvae=2)
    case.update()
    after = case.agent.session.get_values()
    assert after["beta1_power"] == pytest.approx(0.9**4)
    moved = {name: np.abs(after[name] - case.w[name]).max() for name in case.agent.model.trainable}
    assert (
        moved["pol/pol/pd/kernel"]
        < 1.01e-4
        < 2e-4
        < moved["dvae_reward/prior_network/dense_13/kernel"]
    )


@pytest.mark.parametrize(
    "flags",
    [
        {"policy": "cnn", "aux_input": 1},
        {"policy": "lstm", "lstm1_size": 16, "aux_input": 1},
        {"policy": "lnlstm", "lstm1_size": 16, "lstm2_size": 8, "aux_input": 1, "nlumps": 2},
        {"policy": "errorlstm", "feat_learning": "idf", "feat_sharedWpol": 1},
    ],
    ids=lambda flags: flags["policy"],
)
def test_acting_training_and_a_loaded_agent_agree(flags):
    """Over episode starts, segments and rollouts."""
    config = resolve(TOY | {"nsegs_per_env": 2} | flags)
    factory, rng = EnvFactory.probed(config, cores=2), np.random.default_rng(0)
    agent = Agent(config, factory.spaces, cores=2)
    with factory.make(4, rng) as envs:
        envs.wait_until_ready()
        rollout = Rollout(envs, config, 16, agent.actor.state_size, config.nlumps)
        last_value = rollout.collect(agent.actor, rng)[0].values[:, -1]
        batch, _ = rollout.collect(agent.actor, rng)
    np.testing.assert_array_equal(batch.values[:, 0], last_value)
    batch.advantages, batch.returns = batch.rewards, batch.values[:, :-1]
    scalars = {name: agent.model.means[name] for name in ("approxkl", "vf")}
    minibatch = Part.segments(batch, ref.whole(batch).draws, rng.permutation(8), 8)
    found = agent.measure(minibatch, scalars)
    assert max(found.values()) < 1e-10

    # Episodes take 10 steps, so one starts at step 4 of this rollout, and one at step 14.
    loaded = TrainedAgent(agent)
    loaded.get_ac_value_nlp(np.ones((4, 2)))
    # An agent without `aux_input` gets none in training, and ignores one that it is given.
    vectors = batch.info(VECTOR) if config.aux_input else np.ones((4, 16, 3))
    observations = batch.observations()
    for t in (4, 14):
        loaded.reset(batch.starts[:, t])
        values = loaded.get_ac_value_nlp(observations[:, t], vector=vectors[:, t])[1]
        ref.assert_close(values, batch.values[:, t, 0])
    remembering = loaded.get_ac_value_nlp(observations[:, t], vector=vectors[:, t])[1]
    assert np.abs(remembering - values).min() > 1e-6


def test_errorlstm_reads_the_prediction_and_its_error():
    case = Case(policy="cnn")
    agent = Agent(resolve({"policy": "errorlstm"}), SPACES, cores=1)
    state, noise = ActingState.initial(B, SPACES.actions, agent.actor.state_size), np.eye(2)
    noise = noise[[[0], [1], [1], [0]]] * 100
    first = agent.actor(case.frames[:, :1], {}, state, noise)
    state.after_acting(first)
    state.starts[:] = starts = np.array([[True], [False], [False], [False]])
    second = agent.actor(case.frames[:, 1:2], {}, state, noise)
    guess = case.forward(case.phi()[:, :1], np.eye(2)[first["actions"]])
    expected = np.concatenate([guess, guess - case.phi()[:, 1:2]], -1) * ~starts[..., None]
    ref.assert_close(second["surprise"], expected)
