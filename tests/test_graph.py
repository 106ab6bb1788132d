"""Parts of the graph against plainer ways to compute the same thing."""

import numpy as np
import pytest

from large_scale_curiosity import stacks
from large_scale_curiosity.graph import noise, values
from large_scale_curiosity.graph.distributions import distribution, draw_noise
from large_scale_curiosity.graph.encoders.convnet import convnet
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.images import as_words
from large_scale_curiosity.graph.layers import BuildContext, Layers
from large_scale_curiosity.graph.observations import Standardised, join_images
from large_scale_curiosity.graph.policies.recurrent import lstm
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.runtime import devices
from large_scale_curiosity.runtime.agent import Agent
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref


@pytest.fixture
def run():
    """Evaluates tensors of a fresh graph."""
    with tf.Graph().as_default(), tf.Session() as session:

        def evaluate(tensors):
            session.run(tf.global_variables_initializer())
            return session.run(tensors)

        yield evaluate


@pytest.mark.parametrize(
    ("seed", "channels", "steps"), [(0, 4, 9), (1, 1, 5), (2, 12, 3), (3, 4, 1)]
)
def test_convolving_the_changes_equals_convolving_everything(run, seed, channels, steps):
    rng = np.random.default_rng(seed)
    images = np.repeat(rng.integers(256, size=(2, 1, 84, 84, channels), dtype=np.uint8), steps, 1)
    for t in range(1, steps):  # Single values change, the corners among them, and stay so.
        places = [(0, 0), (83, 83), *rng.integers(84, size=(4, 2))][t % 2 :]
        for y, x in places:
            images[rng.integers(2), t:, y, x, rng.integers(channels)] += np.uint8(100)
    mean = tf.constant(rng.uniform(0, 255, images.shape[2:]), tf.float32)

    source = Standardised(tf.constant(images), mean, tf.constant(50.0))
    x = source.tensor()
    contexts = [BuildContext(motion=motion, sources={x: source}) for motion in (0, 1)]
    outputs = [convnet(Layers("net", context), x) for context in contexts]
    assert hasattr(x, "changes")
    probe = rng.normal(size=(2, steps, 3136)).astype(np.float32)
    found = run([[y, *tf.gradients(y * probe, tf.trainable_variables())] for y in outputs])
    for sparse, plain in zip(*found, strict=True):
        np.testing.assert_allclose(sparse, plain, rtol=0, atol=1e-5 * np.abs(plain).max())


@pytest.mark.parametrize(("channels", "depth"), [(1, 4), (3, 2), (1, 1)])
def test_the_graph_stacks_images_as_numpy_does(run, channels, depth):
    rng, spaces = np.random.default_rng(0), Spaces((84, 84, channels), depth, None)
    frames = rng.integers(256, size=(9, *spaces.frame), dtype=np.uint8)
    rows = rng.integers(9, size=(2, 3, depth))
    joined = run(join_images(tf.constant(as_words(frames)), tf.constant(rows), spaces))
    np.testing.assert_array_equal(joined, stacks.join(frames[rows], 2))


def test_noise_from_seeds_is_standard_and_independent(run):
    seeds = tf.constant(np.random.default_rng(0).integers(2**32, size=(200, 100), dtype=np.uint32))
    draws = np.concatenate(run([noise.normal(seeds, name, [32]) for name in "ab"]), -1)
    draws = draws.reshape(-1, 64)
    np.testing.assert_allclose(draws.mean(0), 0, atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), np.eye(64), atol=0.04)
    assert np.mean(draws**4) == pytest.approx(3, 0.02)


@pytest.mark.parametrize("normalised", [False, True])
def test_lstm_follows_its_equations(run, normalised):
    rng = np.random.default_rng(0)
    x, state = rng.normal(size=(2, 5, 3)).astype("f4"), rng.normal(size=(2, 8)).astype("f4")
    continues = np.float32([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0]])[..., None]
    outputs = lstm(
        Layers("cell", BuildContext()), *map(tf.constant, (x, state, continues)), normalised
    )
    variables = {v.op.name.removeprefix("cell/"): v for v in tf.global_variables()}
    for variable in variables.values():  # So that gains and biases count too.
        variable._initializer_op = variable.assign(rng.normal(size=variable.shape).astype("f4")).op
    (hiddens, last), w = run([outputs, variables])

    def norm(z, name):
        if not normalised:
            return z
        z = (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + 1e-5)
        return z * w[f"{name}/gamma"] + w[f"{name}/beta"]

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    c, h = np.split(state, 2, -1)
    for t in range(5):
        c, h = c * continues[:, t], h * continues[:, t]
        gates = norm(x[:, t] @ w["wx"], "norm_x") + norm(h @ w["wh"], "norm_h") + w["b"]
        i, f, o, u = np.split(gates, 4, -1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(u)
        h = sigmoid(o) * np.tanh(norm(c, "norm_c"))
        np.testing.assert_allclose(hiddens[:, t], h, atol=1e-4)
    np.testing.assert_allclose(last, np.concatenate([c, h], -1), atol=1e-4)


@pytest.mark.parametrize("name", values.TRANSFORMS)
def test_value_transforms_and_two_hot_targets_invert(run, name):
    transform, inverse = values.TRANSFORMS[name]
    x = np.float32([-300, -17.5, -1, -1e-4, 0, 1e-4, 0.3, 2, 299])
    formulas = {
        "sqrt": np.sign(x) * (np.sqrt(np.abs(x, dtype=float) + 1) - 1) + 0.001 * x,
        "symlog": np.sign(x) * np.log1p(np.abs(x)),
    }
    y, bins = transform(tf.constant(x)), transform(300.0) * np.linspace(-1, 1, 51, dtype="f4")
    y, back, hot, bins, beyond = run(
        [y, inverse(y), values.two_hot(y, bins), bins, values.two_hot(tf.constant(1e6), bins)]
    )
    np.testing.assert_allclose(y, formulas[name], 1e-5)
    np.testing.assert_allclose(back, x, 1e-5)
    np.testing.assert_allclose([hot.sum(-1), hot @ bins], [np.ones(9), y], atol=1e-4)
    assert ((hot > 1e-4).sum(-1) <= 2).all() and beyond[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    "space",
    [
        Actions("discrete", (3,)),
        Actions("multi-discrete", (2, 3)),
        Actions("continuous", low=(-2, -np.inf), high=(6, np.inf)),
    ],
    ids=lambda space: space.kind,
)
def test_samples_follow_the_stated_probabilities(run, space):
    """The mean of −log p over samples is the entropy only if they do."""
    parameters = np.float32([0.5, -1, -0.7, 0.2, 1.0])[: space.width * (1 + (not space.counts))]
    found = distribution(space, tf.constant(np.tile(parameters, (200, 200, 1))), False)
    actions = found.sample(tf.constant(draw_noise(space, np.random.default_rng(0), 200, 200)))
    actions, neglogp, entropy = run([actions, found.neglogp(actions), found.entropy()])
    assert neglogp.mean() == pytest.approx(entropy.mean(), abs=0.02)
    if space.kind == "continuous":
        np.testing.assert_allclose(actions.mean((0, 1)), [2 + 4 * np.tanh(0.5), -1], atol=0.03)
        np.testing.assert_allclose(actions.std((0, 1)), [4 * np.exp(-0.7), np.exp(0.2)], 0.02)


def test_starting_weights():
    def start(**flags):
        return Agent(resolve(flags), ref.BREAKOUT, 1).session.get_values()

    paper, orthogonal = start(), start(init="orthogonal", seed=1)
    np.testing.assert_allclose(np.linalg.norm(paper["pol/pol/pd/kernel"], axis=0), 1, 1e-5)
    glorot = {
        "pol/pol_features/conv2d/kernel": 64 * 36,
        "dynamics_loss/dynamics/dense/kernel": 1028,
    }
    for name, fans in glorot.items():
        assert np.abs(paper[name]).max() == pytest.approx(np.sqrt(6 / fans), 0.01)
    assert not any(value.any() for name, value in paper.items() if name.endswith("bias"))
    assert (paper["pol/pol/dense/kernel"] != paper["pol/pol/dense_1/kernel"]).any()
    kernel = orthogonal["pol/pol_features/conv2d_1/kernel"].reshape(-1, 64)
    np.testing.assert_allclose(kernel.T @ kernel, 2 * np.eye(64), atol=1e-4)


@pytest.mark.parametrize("shared", [False, True])
def test_where_gradients_flow(shared):
    flags = {"feat_learning": "idf", "feat_sharedWpol": shared}
    agent = ref.make_agent(**flags, aux_coeff=0, ent_coeff=0)
    batch, model = ref.batch_of(0, 6), agent.model
    ref.add_policy_outputs(agent, batch)
    batch.advantages, batch.returns = np.zeros((8, 6)), batch.values[:, :-1]
    gradients, _ = agent.gradient(model.descent, ref.whole(batch), {model.entropy_weight: 0})
    pairs = zip(model.descent.variables, gradients, strict=True)
    assert {v.op.name.split("/")[0] for v, g in pairs if np.abs(g).max() > 1e-4} == {
        "dynamics_loss"
    }
    assert any("inverse_dynamics_features" in name for name in model.trainable) != shared


def test_segments_and_a_remainder_minibatch(monkeypatch):
    """Three environments of two segments, in minibatches of 6 // 4 = 1, and 7 // 3 = 2."""
    for envs, per_env, count, sizes in [(3, 2, 4, [1] * 6), (7, 1, 3, [2, 2, 2, 1])]:
        shape = {"envs_per_process": envs, "nsegs_per_env": per_env, "nsteps_per_seg": 4}
        agent, seen = ref.make_agent(**shape, nminibatches=count, nepochs=1), []
        batch = ref.batch_of(0, 4 * per_env, slice(envs))
        ref.add_policy_outputs(agent, batch)
        step = agent.step
        monkeypatch.setattr(agent, "step", lambda *a, s=step, n=seen: n.append(a[1]) or s(*a))
        _, log = ref.update(agent, batch)
        assert [len(minibatch.envs) for minibatch in seen] == sizes
        visited = sorted(pair for m in seen for pair in zip(m.envs, m.times, strict=True))
        assert visited == [(env, 4 * place) for env in range(envs) for place in range(per_env)]
        surrogate = -seen[0].take(batch.advantages).mean()
        assert log["opt_pg"] == pytest.approx(surrogate, abs=1e-5)


@pytest.mark.skipif(
    not devices.processor_flags() & {"avx512_bf16", "amx_bf16"}, reason="refused on this processor"
)
def test_bfloat16_is_near_float32_and_keeps_float32_weights():
    rewards = []
    for precision in ("float32", "bfloat16"):
        agent = ref.make_agent(feat_learning="idf", precision=precision)
        rewards.append(ref.score(agent, ref.batch_of(0, 6)))
        assert {value.dtype.name for value in agent.session.get_values().values()} == {"float32"}
    np.testing.assert_allclose(*rewards, 0.02)
    assert (rewards[0] != rewards[1]).any()
