"""The lifelong bonuses of ICM, RIDE, NovelD, NGU, RE3, LBS and AMA, against their formulas."""

import json

import numpy as np
import pytest

from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.runtime.learner import Learner
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref
from .test_episodic import SMALL, SPACES, B, T, rollouts


def relu(x):
    return np.maximum(x, 0)


def leaky(x):
    return np.maximum(x, 0.2 * x)


def norm(x):
    return np.linalg.norm(x, axis=-1)


class Case:
    """A method with no episodic part, and its networks written out in NumPy."""

    def __init__(self, spaces=SPACES, **flags):
        config = resolve(SMALL | {"episodic": "none", "final_obs": 1} | flags, with_env=False)
        self.agent = agent = Agent(config, spaces, 2, with_policy=False)
        shapes = {name: tuple(v.shape) for name, v in agent.model.trainable.items()}
        self.w = {name: ref.weight(name, shape) for name, shape in shapes.items()}
        agent.assign(self.w)
        self.memory = agent.hooks.initial_memory(B)

    def __iter__(self):
        """Each rollout's bonus, o, a and o′."""
        for number, self.batch in enumerate(rollouts()):
            bonus, self.memory = Learner(self.agent).score(self.batch, self.memory, number)
            actions = np.eye(2)[self.batch.actions]
            yield bonus, self.batch.observations(), actions, self.batch.next_observations()

    def dense(self, scope, number, *inputs):
        name = f"{scope}/dense" + f"_{number}" * bool(number)
        return np.concatenate(inputs, -1) @ self.w[f"{name}/kernel"] + self.w[f"{name}/bias"]

    def mlp(self, scope, x, layers, activation=leaky):
        for number in range(layers - 1):
            x = activation(self.dense(scope, number, x))
        return self.dense(scope, layers - 1, x)

    def losses(self):
        values = {name: loss.values for name, loss in self.agent.model.losses.items()}
        return self.agent.evaluate(self.batch, values)

    def trained(self):
        return {v.op.name.split("/")[0] for v in self.agent.model.descent.variables}

    def gradient(self, name):
        descent = self.agent.model.descent
        gradients, _ = self.agent.gradient(descent, ref.whole(self.batch), {})
        return gradients[[v.op.name for v in descent.variables].index(name)]


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, 1e-4, 1e-6)


def curiosity_module(case, o, a, next_o):
    phi, next_phi = (case.mlp("icm_encoder", x, 3) for x in (o, next_o))
    miss = case.mlp("icm_forward_model", np.concatenate([phi, a], -1), 2, relu) - next_phi
    logits = case.mlp("icm_inverse_model", np.concatenate([phi, next_phi], -1), 2, relu)
    return next_phi - phi, miss, np.log(np.exp(logits).sum(-1)) - (logits * a).sum(-1)


@pytest.mark.parametrize("method", ["icm", "ride"])
def test_icm_and_ride(method):
    def formulas(*step):
        change, miss, inverse = curiosity_module(case, *step)
        if method == "icm":
            return 0.5 * norm(miss) ** 2, 10 * (0.8 * inverse + 0.2 * 0.5 * norm(miss) ** 2)
        return norm(change), 10 * norm(miss) + 0.1 * inverse

    for bonus, *step in (case := Case(method=method)):
        close(bonus, formulas(*step)[0])
    # The features learn from both models and on both sides, as a finite difference does.
    name, losses = "icm_encoder/dense_2/kernel", []
    found, kernel = case.gradient(name), case.w[name].astype(float)
    for change in (1e-6, -1e-6):
        case.w[name] = kernel + change * found
        losses.append(formulas(*step)[1].mean())
    assert (losses[0] - losses[1]) / 2e-6 == pytest.approx((found**2).sum(), 1e-3)


def test_noveld():
    def novelty(o):
        x = relu(case.mlp("noveld_encoder", o, 3))
        return norm(
            case.mlp("noveld_predictor", x, 5, relu) - case.mlp("noveld_target", x, 4, relu)
        )

    for bonus, o, _, next_o in (case := Case(method="noveld", noveld_alpha=0.9)):
        close(bonus, relu(novelty(next_o) - 0.9 * novelty(o)))
        close(case.losses()["novelty"], novelty(next_o))
    assert bonus.min() == 0 and case.trained() == {"noveld_predictor"}


def test_ngu_scales_rnds_error_by_that_of_earlier_rollouts():
    flags, errors = {"obs_norm": "bounded"}, []
    both = zip(Case(method="ngu", **flags), Case(method="rnd", **flags), strict=True)
    for (bonus, *_), (error, *_) in both:
        if errors:
            close(bonus, np.clip(1 + (error - np.mean(errors)) / np.std(errors), 1, 5))
        errors.append(error)
    assert bonus.min() == 1 < bonus.max()


def test_re3():
    ring, every = [], []
    case = Case(method="re3", re3_memory=300, re3_neighbours=40)
    for bonus, _, _, next_o in case:
        phi = case.mlp("re3_encoder", next_o.astype(float), 3)
        ring = [*ring, *(phi[env, t] for t in range(T) for env in range(B))][-300:]
        d = np.array([[np.sort(norm(ring - x))[1:41].mean() for x in row] for row in phi])
        every.append(d)
        close(bonus, np.log(1 + d / np.std(every)))
    assert case.agent.model.descent is None


def lbs(case, o, a, next_o, activation):
    def hidden(first, *inputs):
        x = activation(case.dense("lbs_model", first, *inputs))
        return activation(case.dense("lbs_model", first + 1, x))

    def gaussian(number, x):
        mean, raw = np.split(case.dense("lbs_model", number, x), 2, -1)
        return mean, np.log1p(np.exp(raw)) + 1e-4

    h = hidden(0, o, a)
    (p, p_std), (q, q_std) = gaussian(2, h), gaussian(5, hidden(3, h, next_o))
    kl = (np.log(p_std / q_std) + (q_std**2 + (q - p) ** 2) / (2 * p_std**2) - 0.5).sum(-1)
    noise = case.batch.extras["noise/latent"] = ref.rng("z").normal(size=q.shape)
    return kl, case.dense("lbs_model", 6, q + q_std * noise)


def test_lbs_on_vectors():
    case, sums = Case(method="lbs", lbs_beta=0.1, gamma=0.1), [np.zeros(B)]
    case.w["lbs_model/dense_5/kernel"] *= 6  # So that some surprises are clipped.
    case.agent.assign(case.w)
    for bonus, o, a, next_o in case:
        kl, guess = lbs(case, o, a, next_o, relu)
        limit = 3 * (np.std(sums[1:]) if len(sums) > 1 else 1)
        close(bonus, np.minimum(kl, limit))
        close(case.losses()["lbs_loss"], 0.1 * kl + 0.5 * norm(guess - next_o) ** 2)
        assert kl.max() > limit or len(sums) > 1
        sums += [None] * T
        for t in range(-T, 0):
            sums[t] = 0.1 * sums[t - 1] + bonus[:, t]


def test_lbs_with_encoders_predicts_standardised_random_features():
    """As on images, but its encoders are small enough to write out."""

    class Symbols(Spaces):
        dtype = np.dtype("f4")

    case = Case(Symbols((3,), 1, Actions("discrete", (2,)), symbols=True), method="lbs")
    case.agent.hooks.warm_up(case.agent, random := next(rollouts(5)))
    seen = np.concatenate(case.mlp("lbs_target", random.next_observations(), 3))
    for _, o, a, next_o in case:
        encoded = case.mlp("lbs_encoder", o, 3), a, case.mlp("lbs_next_encoder", next_o, 3)
        kl, guess = lbs(case, *encoded, leaky)
        y = (case.mlp("lbs_target", next_o, 3) - seen.mean(0)) / seen.std(0)
        close(case.losses()["lbs_loss"], 0.01 * kl + 0.5 * norm(guess - y) ** 2)
    assert case.trained() == {"lbs_model", "lbs_encoder", "lbs_next_encoder"}


@pytest.mark.parametrize(
    ("kind", "treat"), [("signed", np.positive), ("floored", relu), ("absolute", np.abs)]
)
def test_ama(kind, treat):
    def forward(scope, x):
        x = leaky(case.dense(scope, 0, x, a))
        for block in range(4):
            x = x + case.dense(
                scope, 2 * block + 2, leaky(case.dense(scope, 2 * block + 1, x, a)), a
            )
        return case.dense(scope, 9, x, a)

    case = Case(method="ama", ama_reward=kind, ama_lambda=0.1)
    bonus, o, a, next_o = next(iter(case))
    phi, next_phi = (
        case.mlp("feature_extractor/feature_extractor_features", x, 3) for x in (o, next_o)
    )
    error, v = (forward("ama_mean", phi) - next_phi) ** 2, forward("ama_variance", phi)
    close(bonus, treat(error - np.exp(v)).mean(-1))
    close(case.losses()["dyn_loss"], (error * np.exp(-v) + 0.1 * v).mean(-1))
    assert case.trained() == {"ama_mean", "ama_variance"}


AUTHORS = json.loads((ref.DATA / "authors.json").read_text())


def test_lbs_against_its_authors_model():
    case, record = Case(method="lbs", lbs_beta=0.1), AUTHORS["lbs"]
    next(iter(case))
    noise = case.batch.extras["noise/latent"] = np.zeros((B, T, 3))
    noise[0, :24] = np.reshape(record["noise"], (24, 3))
    found = case.agent.evaluate(case.batch, case.agent.model.reward.metrics) | case.losses()
    close(found["lbs_kl"][0, :24], record["bonus"])
    # Theirs has the Gaussian's constant.
    close(found["lbs_loss"][0, :24] + 1.5 * np.log(2 * np.pi), record["loss"])


def test_ride_against_its_authors_models():
    case = Case(method="ride", width=256, feature_size=128)
    next(iter(case))
    for name, values in case.losses().items():  # They sum over time.
        close(values.mean(0).sum(), AUTHORS["ride"][name])
