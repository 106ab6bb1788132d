"""Which device a run gets, what it says of it, and what it leaves behind in the process."""

import ctypes
import os

import numpy as np
import pytest

from large_scale_curiosity import UsageError, load_agent, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.commands import check
from large_scale_curiosity.graph.framework import tf, tf_switches
from large_scale_curiosity.runtime import cuda, hardware, session

from . import helpers
from .helpers import STEPS, TOY, python

ONE_UPDATE = TOY | {"num_timesteps": STEPS}
TWO_GPUS = """case "$1" in
*=name) echo "Tesla T4"; echo "Tesla T4";;
*) echo "0, GPU-aa, 10"; echo "1, GPU-bb, 20";;
esac"""


@pytest.fixture
def nvidia_smi(tmp_path_factory, monkeypatch):
    """Puts a shell script in its place."""

    def install(script):
        tool = helpers.program(tmp_path_factory.mktemp("bin") / "nvidia-smi", script)
        monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)

    return install


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"device": "gpu"}, "lists no GPU"), ({"precision": "tf32"}, "is for GPUs")],
)
def test_what_needs_a_gpu_is_refused_without_one(flags, message, toy_run, tmp_path):
    with pytest.raises(UsageError, match=message):
        train(logdir=tmp_path, **ONE_UPDATE, **flags)
    assert not list(tmp_path.iterdir())
    with pytest.raises(UsageError, match=message):
        load_agent(toy_run.folder, **flags)


def test_an_unused_gpu_is_reported_first_with_tensorflows_reason(nvidia_smi, tmp_path):
    nvidia_smi(TWO_GPUS)
    words = ["train", *helpers.as_flags(ONE_UPDATE), "--logdir", tmp_path]
    output = helpers.command(*words, env={"CUDA_VISIBLE_DEVICES": "GPU-bb"})
    assert output.startswith("NO GPU IS IN USE") and "lists Tesla T4." in output
    assert "\nTensorFlow: " in output and "--device cpu" in output
    assert "pip install '.[gpu]'" in output or "libraries are there" in output
    assert "NO GPU IS IN USE" in (tmp_path / "log.txt").read_text()


@pytest.mark.parametrize(
    ("script", "reason"),
    [(TWO_GPUS, "hides every GPU"), ("echo version mismatch; exit 18", "fails: version mismatch")],
    ids=["hidden", "driver"],
)
def test_only_the_processor_by_choice_goes_unreported(script, reason, nvidia_smi, toy_run, recwarn):
    nvidia_smi(script)
    load_agent(toy_run.folder, device="cpu")
    assert not recwarn
    with pytest.warns(UserWarning, match=reason):
        load_agent(toy_run.folder)


def test_banners_are_hidden(tmp_path):
    done = python(
        "import large_scale_curiosity as curiosity, os;"
        f"curiosity.train(logdir={str(tmp_path)!r}, policy='lstm', **{ONE_UPDATE!r});"
        "assert 'TF_CPP_MIN_LOG_LEVEL' not in os.environ"
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("ending", ["raise SystemError", "os._exit(134)"])
def test_the_cause_of_a_failure_is_not_hidden(ending):
    done = python(
        "import os; from large_scale_curiosity.graph.framework import hold_banners\n"
        f"with hold_banners(): os.write(2, b'the cause'); {ending}"
    )
    assert done.returncode and done.stderr.startswith("the cause")


def switches():
    return tf_switches.is_op_determinism_enabled(), tf_switches.tensor_float_32_execution_enabled()


@pytest.mark.parametrize("precision", ["float32", "tf32"])
def test_a_gpus_switches_hold_only_while_our_graph_runs(
    precision, pretend_gpu, monkeypatch, tmp_path
):
    """On both ways into the graph: prepared calls, and the watched runs of `--profile`."""
    seen, prepare, run = set(), session.prepare_call, tf.Session.run

    def noting(way, function):
        def noted(*arguments):
            seen.add((way, *switches()))
            return function(*arguments)

        return noted

    def noting_runs(tf_session, *arguments):  # Those with options and metadata are the model's.
        return (noting("watched", run) if len(arguments) == 4 else run)(tf_session, *arguments)

    monkeypatch.setattr(session, "prepare_call", lambda *a: noting("called", prepare(*a)))
    monkeypatch.setattr(tf.Session, "run", noting_runs)
    flags = TOY | {"num_timesteps": 2 * STEPS, "profile": 1}
    agent, folder = train(logdir=tmp_path, precision=precision, **flags)
    assert seen == {(way, True, precision == "tf32") for way in ("called", "watched")}
    assert switches() == (False, True)
    assert f"precision: {precision}" in (folder / "config.yaml").read_text()
    # This one is refused under determinism, unless the graph too is built under it.
    assert not any("SoftmaxCrossEntropy" in op.type for op in agent.graph.get_operations())


def test_a_users_process_stays_usable(device, monkeypatch, tmp_path):
    if device == "cpu":
        monkeypatch.setattr(cuda, "allowed_gpus", lambda: ["1", "0"])
    tf.Graph()  # TensorFlow's import sets variables of its own.
    before = dict(os.environ)
    _, folder = train(logdir=tmp_path, device=device, **ONE_UPDATE)
    load_agent(folder, device=device)
    assert dict(os.environ) == before and switches() == (False, True)
    with tf.Graph().as_default(), tf.Session() as theirs:
        assert 0 <= theirs.run(tf.random.uniform([])) < 1


def test_freed_memory_goes_back_to_the_system_after_training():
    libc = ctypes.CDLL(None)
    libc.sbrk.restype = ctypes.c_void_p

    def comes_from_the_heap():
        return np.empty(2**31, np.uint8).ctypes.data < libc.sbrk(0)

    with hardware.keeping_freed_memory():
        assert comes_from_the_heap()
    assert not comes_from_the_heap()


@pytest.mark.parametrize(("is_ours", "shown"), [(True, "GPU-bb"), (False, "0,1")])
@pytest.mark.slow
def test_cuda_is_set_up_before_a_loop_is_built(is_ours, shown, nvidia_smi, tmp_path):
    """Only the command narrows what CUDA sees. A loop starts TensorFlow's eager devices."""
    nvidia_smi(TWO_GPUS)
    script = f"""
import os, large_scale_curiosity as curiosity
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.runtime import devices
from tensorflow.python.eager import context

def list_devices(kind):
    print("CUDA sees", os.environ["CUDA_VISIBLE_DEVICES"])
    return [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]

tf.config.list_physical_devices = tf.config.get_visible_devices = list_devices
tf.config.experimental.get_device_details = lambda gpu: {{}}
tf.config.experimental.set_memory_growth = lambda gpu, grows: print(
    "grows", grows, "too late", context.context()._initialized
)
devices.process.is_ours = {is_ours}
curiosity.train(logdir={str(tmp_path)!r}, policy="lstm", **{ONE_UPDATE!r})
assert context.context()._initialized
"""
    done = python(script, CUDA_VISIBLE_DEVICES="GPU-aa,GPU-bb" if is_ours else "0,1")
    assert done.stdout.startswith(f"CUDA sees {shown}\n"), done.stderr
    assert done.returncode == 0 and "grows True too late False" in done.stdout


def test_check_passes(device):
    output = helpers.command("check", "--device", device)
    assert f"ready to train on the {'GPU' if device == 'gpu' else 'processor'}" in output
    assert "libcudnn" in output and "opt_dyn_loss" in output and "tensorflow 2." in output


@pytest.mark.slow
@helpers.needs_mpich
def test_check_passes_under_mpiexec():
    output = helpers.command("check", launcher=helpers.MPICH)
    assert output.count("2 ranks started by") == 1 and "CPU, CPU" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "failed"), [("none", ""), ("bias", "against CPU"), ("drift", "repeats")]
)
def test_check_compares_a_gpu_with_the_processor(
    fault, failed, pretend_gpu, brief_statistics, monkeypatch, capsys
):
    """The faulty GPUs take a step that is too long: always, or by a little and only once."""
    update = check._update

    def faulty(folder, device, **flags):
        factor = {("bias", "gpu"): 1.1, ("bias", "again"): 1.1, ("drift", "again"): 1.001}
        return update(folder, device, lr=1e-4 * factor.get((fault, folder.name), 1), **flags)

    monkeypatch.setattr(check, "_update", faulty)
    status = main(["check"])
    output, errors = capsys.readouterr()
    assert (status, errors) == (
        (1, f"error: These checks failed: {failed}.\n") if failed else (0, "")
    )
    assert "Conv2D" in output.partition("on the host")[2]  # Here, every operation is.


@pytest.mark.slow
def test_a_recurrent_policy_leaves_the_rounding_of_later_runs_alone():
    """Building its loop sets up TensorFlow's threads, unless we have done so."""
    script = """
import hashlib
from tests import reference as ref
{}
agent = ref.make_agent(feat_learning="idf")
print(hashlib.sha1(ref.score(agent, ref.batch_of(0, 8))).hexdigest())
"""
    first = "ref.make_agent(policy='lstm', width=8, lstm1_size=8)"
    found = [helpers.python(script.format(line)).stdout for line in ("", first)]
    assert found[0] == found[1] != ""
