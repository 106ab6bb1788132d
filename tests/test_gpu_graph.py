"""What can be known of a GPU's graph without one."""

import dataclasses
import functools
import json

import numpy as np
import pytest

from large_scale_curiosity.graph.components import REGISTRIES
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.model import Model
from large_scale_curiosity.interfaces import VECTOR, Actions, InfoEntry, Spaces
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref

INFO = {"sound": InfoEntry((6,)), VECTOR: InfoEntry((3,))}
STEERING = Actions("continuous", low=(-1.0, 0.0), high=(1.0, np.inf))
OWN = {"final_obs": 1, "obs_norm": "bounded", "scale_actions": 1, "max_grad_norm": 0.5}
SPACES = {
    "atari": dataclasses.replace(ref.BREAKOUT, info=INFO),
    "colour": Spaces((84, 84, 3), 2, STEERING, info=INFO),
    "vector": Spaces((5,), 1, Actions("multi-discrete", (2, 3)), info=INFO),
    "symbols": Spaces((40,), 1, Actions("discrete", (3,)), symbols=True, info=INFO),
    "entries": Spaces((84 * 84 + 2,), 2, STEERING, image=(84, 84, 1), info=INFO),
}
COMPONENTS = [{registry.flag: name} for registry in REGISTRIES for name in registry.names()]
VARIANTS = [
    {"method": "db", "aug": 1},
    {"method": "rnd", "proportion_of_exp_used_for_predictor_update": 0.5},
    {"method": "audio", "feature_space": "joint", "noise_multiplier": 0.1},
    {"feat_learning": "idf", "layernorm": 1, "dyn_from_pixels": 1, "init": "orthogonal"},
    {"policy": "lnlstm", "aux_input": 1, "num_vf": 2, "value_head": "categorical"},
]


@functools.cache
def gpu_kernels(kind):
    from tensorflow.python.framework import kernels

    found = kernels.get_registered_kernels_for_op(kind).kernel
    return [kernel for kernel in found if kernel.device_type in ("GPU", "DEFAULT")]


def without_gpu_kernel(graph):
    """The operations, in loops too, for which no kernel allows every one of their types."""

    def allows(constraint, node):
        value, allowed = node.attr[constraint.name], constraint.allowed_values.list.type
        return set(value.list.type or [value.type]) - {0} <= set(allowed)

    definition = graph.as_graph_def()
    nodes = [node for node in definition.node if not node.name.startswith("save")]
    nodes += [node for function in definition.library.function for node in function.node_def]
    return {
        (node.op, *(tf.as_dtype(x.type).name for x in node.attr.values() if x.type))
        for node in nodes
        if not any(all(allows(c, node) for c in k.constraint) for k in gpu_kernels(node.op))
    }


@pytest.fixture
def gpu_build():
    if not tf.test.is_built_with_cuda():
        pytest.skip("this TensorFlow lists no GPU kernels")


def check_kernels(spaces, **flags):
    config = resolve(flags | ({} if spaces == "atari" else OWN), with_env=False)
    assert not without_gpu_kernel(Model(config, SPACES[spaces], for_cpu=False).graph)


def test_a_missing_kernel_is_found_by_any_type_and_inside_a_loop(gpu_build):
    with tf.Graph().as_default() as graph:
        start = tf.placeholder(tf.uint8, [4])
        tf.while_loop(lambda x: True, lambda x: tf.gather(x, [3, 2, 1, 0]), [start])
    assert any(
        kind == "GatherV2" and "uint8" in types for kind, *types in without_gpu_kernel(graph)
    )


def test_the_headline_command_has_gpu_kernels(gpu_build):
    check_kernels("atari", feat_learning="idf")


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])  # tf32's graph is float32's.
@pytest.mark.parametrize("flags", COMPONENTS + VARIANTS, ids=json.dumps)
def test_every_component_has_gpu_kernels(gpu_build, flags, precision):
    check_kernels("atari", **flags, precision=precision)


@pytest.mark.slow
@pytest.mark.parametrize("spaces", list(SPACES)[1:])
@pytest.mark.parametrize(
    "flags", [{"feat_learning": "idf", "policy": "separate"}, VARIANTS[1]], ids=["idf", "rnd"]
)
def test_every_kind_of_space_has_gpu_kernels(gpu_build, spaces, flags):
    check_kernels(spaces, **flags)


def test_parts_add_their_gradients_on_the_device(pretend_gpu, monkeypatch):
    def moved(part_size):
        """The weights after two steps, and the most numbers that one run brought back."""
        agent, batch = ref.make_agent(feat_learning="idf"), ref.batch_of(0, 6)
        ref.add_policy_outputs(agent, batch)
        ref.add_made_up_targets(batch)
        agent.feeder.part_size, run, fetched = part_size, agent.feeder.run, []

        def watched(*arguments):
            for found in run(*arguments):
                fetched.append(sum(map(np.size, found)))
                yield found

        monkeypatch.setattr(agent.feeder, "run", watched)
        model, start = agent.model, agent.session.get_values()
        settings = {model.learning_rate: 1e-4, model.entropy_weight: 0.01}
        for _ in range(2):
            agent.step(model.descent, ref.whole(batch), settings)
        return agent.session.get_values(), fetched, start

    (whole, one, start), (summed, several, _) = moved(48), moved(12)
    assert (len(one), len(several)) == (2, 8) and max(several) < 2000
    for name in (name for name in whole if name.endswith("/Adam")):
        np.testing.assert_allclose(summed[name], whole[name], atol=5e-3 * abs(whole[name]).max())
    assert (whole["pol/pol/pd/kernel"] != start["pol/pol/pd/kernel"]).any()
