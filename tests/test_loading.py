"""`load_agent` and `--restore`, on our checkpoints and on ones written as the forks write them."""

import shutil

import numpy as np
import pytest

from large_scale_curiosity import UsageError, load_agent, train
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.runtime.trained_agent import configure
from large_scale_curiosity.settings.resolve import resolve
from large_scale_curiosity.store.locate import may_mean
from large_scale_curiosity.store.weights import SavedAgent

from . import helpers
from . import reference as ref
from .helpers import ATARI

OB, LAST, ACS = ref.PLAY["obs"][:, :6], ref.PLAY["obs"][:, 6:7], ref.PLAY["actions"][:, :6]


def write_fork(prefix, variables, layernorm=False, slots=False):
    """Variables by the recorded recipe, and statistics as constants of the graph."""
    with tf.Graph().as_default(), tf.Session() as session:
        for name, shape in variables.items():
            tf.get_variable(name, initializer=tf.constant(ref.weight(name, shape)))
        if slots:
            loss = tf.add_n([tf.reduce_sum(v) for v in tf.trainable_variables()])
            step = tf.train.AdamOptimizer(0.0).minimize(loss)
        session.run(tf.global_variables_initializer())
        if slots:
            session.run(step)
        tf.constant(ref.PLAY["ob_mean"], name="pol/pol_features/sub/y")
        tf.constant(ref.PLAY["ob_std"], name="pol/pol_features/truediv/y")
        if layernorm:
            tf.constant(0, name="inverse_dynamics/inverse_dynamics_features/moments/mean")
        tf.train.Saver().save(session, str(prefix))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fork")
    write_fork(folder / "model.ckpt", ref.record("graph/none")["variables"], slots=True)
    (folder / "checkpoint").write_text('model_checkpoint_path: "/home/gone/logs/model.ckpt"\n')
    return folder


@pytest.fixture
def fork(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a [copy]")


@pytest.mark.parametrize("name", ["idf_layernorm_pixels", "vaesph", "vaenonsph", "pix2pix", "db"])
def test_a_forks_checkpoint_gives_the_recorded_figures(name, tmp_path):
    record = ref.record(f"graph/{name}")
    write_fork(tmp_path / "model.ckpt-7", record["variables"], "layernorm" in record["flags"])
    agent = load_agent(tmp_path)
    assert record["flags"].items() <= agent.config.flags().items()
    ref.assert_close(agent.calculate_loss(OB, LAST, ACS), record["batch"]["intrinsic_reward"])
    actions, values, neglogp = agent.get_ac_value_nlp(OB[:, 0])
    logits = np.array(record["batch"]["logits"])[:, 0]
    ref.assert_close(values, np.array(record["batch"]["vpred"])[:, 0])
    ref.assert_close(neglogp, np.log(np.exp(logits).sum(1)) - logits[range(8), actions])


def test_every_way_to_name_a_checkpoint(fork):
    expected = helpers.weights(fork)["pol/pol/pd/kernel"]
    for name in ("model", "model.ckpt", *(file.name for file in fork.iterdir())):
        np.testing.assert_array_equal(helpers.weights(fork / name)["pol/pol/pd/kernel"], expected)


def test_two_agents_chunks_and_default_sessions(original, atari_run):
    theirs, ours = load_agent(original), load_agent(atari_run.folder)
    many = [np.tile(array, (13, *[1] * (array.ndim - 1))) for array in (OB, LAST, ACS)]
    expected = ref.record("graph/none")["batch"]["intrinsic_reward"]
    ref.assert_close(theirs.calculate_loss(*many), np.tile(expected, (13, 1)))
    ref.assert_close(
        ours.calculate_loss(OB, LAST, ACS), atari_run.agent.calculate_loss(OB, LAST, ACS)
    )
    with theirs.as_default():
        bias = tf.get_default_session().run(tf.trainable_variables("pol/pol/pd/bias")[0] + 0)
    np.testing.assert_array_equal(bias, ref.weight("pol/pol/pd/bias", [4]))
    for wrong in [
        (OB, LAST, ACS + 4),
        (OB / 255, LAST, ACS),
        (OB, LAST[:2], ACS),
        (OB[0], LAST, ACS),
    ]:
        with pytest.raises(UsageError):
            theirs.calculate_loss(*wrong)


def test_missing_statistics_need_a_game(fork):
    (fork / "model.ckpt.meta").unlink()
    with pytest.raises(UsageError, match="Name the game"), pytest.warns(match="layernorm"):
        load_agent(fork)
    with pytest.warns() as warned:
        agent = load_agent(fork, env="Breakout")
    assert "estimated again" in str(warned[-1].message)
    with agent.as_default():
        mean, deviation = (tf.global_variables(name)[0].eval() for name in ("ob_mean", "ob_std"))
    assert np.abs(mean - ref.PLAY["ob_mean"]).mean() < 0.5
    assert 1.4 < deviation < 2.2  # The 2018 program's own estimates range from 1.6 to 1.9.


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("data-00000-of-00001", None, "data file, .*data-00000-of-00001, is missing"),
        ("data-00000-of-00001", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("data-00000-of-00001", b"short", "damaged"),
        ("index", b"nonsense", "damaged"),
        ("meta", b"\xff" * 9, "meta is damaged"),
    ],
)
def test_broken_files_are_named(fork, suffix, content, message):
    file = fork / f"model.ckpt.{suffix}"
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_agent(fork)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pol/pol/cu_dnnlstm/kernel": [4, 4]}, "cuDNN LSTM"),
        ({"pol/pol/depth_pred/kernel": [4, 4]}, "also has pol/pol/depth_pred"),
        ({"pol/pol_features/dense/kernel": [1024, 512]}, r"dense/kernel is \(1024, 512\)"),
    ],
)
def test_other_layouts_are_refused_by_name(change, message, tmp_path):
    write_fork(tmp_path / "model.ckpt", ref.record("graph/none")["variables"] | change)
    with pytest.raises(UsageError, match=message):
        load_agent(tmp_path)


def test_restore_takes_the_weights_and_the_slots(original, tmp_path):
    with pytest.raises(UsageError, match="has 4 actions, but PongNoFrameskip-v4 has 6"):
        train("Pong", restore=original, logdir=tmp_path)
    assert not list(tmp_path.iterdir())
    # Atlantis has Breakout's four actions. With a rate of 0 only Adam's state moves.
    train("Atlantis", restore=original, logdir=tmp_path, lr=0, nepochs=1, num_timesteps=1, **ATARI)
    before, after = helpers.weights(original), helpers.weights(tmp_path)
    for name in ("ob_mean", *ref.record("graph/none")["variables"]):
        np.testing.assert_array_equal(after[name], before[name])
    assert after["beta1_power"] == pytest.approx(0.9**3)
    assert after["pol/pol/dense/kernel/Adam_1"].min() == pytest.approx(0.001 * 0.999, 1e-3)


@pytest.mark.parametrize(
    ("named", "recorded", "same"),
    [
        ("a", "a/checkpoints/update-00000003/model.ckpt", True),
        ("a/checkpoint", "a/checkpoints/update-00000003/model.ckpt", True),
        ("a/model_1.ckpt.index", "a/model_1.ckpt", True),
        ("a/model_1", "a/model_1.ckpt", True),
        ("checkpoints/a", "checkpoints/a/model_1.ckpt", True),
        (".", "checkpoints/a/model_1.ckpt", False),
        ("a/model_1", "a/model_10.ckpt", False),
        ("b", "a/checkpoints/update-00000003/model.ckpt", False),
        (".", "a/checkpoints/update-00000003/model.ckpt", False),
    ],
)
def test_the_source_of_a_restored_run_is_known_by_any_of_its_names(named, recorded, same, tmp_path):
    assert may_mean(tmp_path / named, tmp_path / recorded) == same


def test_a_sticky_agent_gets_no_op_starts_without_sticky_actions():
    saved = SavedAgent(None, {}, resolve({"stickyAtari": 1}).flags(), ref.BREAKOUT)
    assert configure(saved, {}, with_env=True).noop_max == 0
    assert configure(saved, {"stickyAtari": 0}, with_env=True).noop_max == 30


def test_restore_brings_the_flags_that_shape_the_networks(atari_run, tmp_path):
    agent, _ = train(restore=atari_run.folder, logdir=tmp_path, num_timesteps=1, **ATARI)
    assert agent.config.feat_learning == "idf" and helpers.rows(tmp_path)[0]["n_updates"] == "1"


def test_tensorflow_alone_reads_our_checkpoint(atari_run, tmp_path):
    prefix = tf.train.latest_checkpoint(shutil.copytree(atari_run.folder, tmp_path / "moved"))
    assert prefix.startswith(str(tmp_path))
    with tf.Graph().as_default(), tf.Session() as session:
        names = ref.record("graph/idf")["variables"]
        variables = {name: tf.get_variable(name, shape) for name, shape in names.items()}
        tf.train.Saver().restore(session, prefix)
        saved = helpers.weights(prefix)
        np.testing.assert_equal(session.run(variables), {name: saved[name] for name in names})
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        keys = ("ph_ob", "a_samp", "vpred", "nlp_samp", "entropy")
        ob, *outputs = (tf.get_collection(key)[0] for key in keys)
        found, again = (session.run(outputs, {ob: OB}) for _ in range(2))
    assert [array.shape for array in found] == [(8, 6)] * 4 and (found[0] != again[0]).any()
    ref.assert_close(found[1][:, 0], atari_run.agent.get_ac_value_nlp(OB[:, 0])[1])
