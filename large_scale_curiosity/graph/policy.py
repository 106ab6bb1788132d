"""The policies. One function builds each, for acting and again for training."""

from dataclasses import dataclass

import numpy as np

from ..config import PolicyConfig
from . import distributions, dynamics, features, networks
from .framework import Tensor, tf
from .initialisers import unit_columns
from .inputs import Acting, Inputs, Observed
from .layers import relu, standardise, without_last
from .networks import WIDTH
from .recurrent import lstm
from .values import ValueHead, value_head


@dataclass(frozen=True)
class Policy:
    """A policy's outputs on `[B, T]` observations.

    Attributes:
        parameters: The logits, or the Gaussian's raw means and log deviations.
        distribution: Over actions.
        heads: One value head, or the intrinsic and then the extrinsic one.
        states: Each LSTM's state after the last step; none for `cnn`.
    """

    parameters: Tensor
    distribution: distributions.Distribution
    heads: list[ValueHead]
    states: list[Tensor]


@dataclass(frozen=True)
class Actor:
    """What acting fetches, by name.

    `actions`, `neglogp` and `values` are `[B, T, …]`, as is `surprise`, which training
    replays. `state` is `[B, S]`.
    """

    inputs: Acting
    policy: Policy
    outputs: dict[str, Tensor]


def state_sizes(config: PolicyConfig) -> list[int]:
    """The pieces of the recurrent state: each LSTM's, then `errorlstm`'s last prediction."""
    if config.policy == "cnn":
        return []
    sizes = [2 * size for size in (config.lstm1_size, config.lstm2_size) if size]
    return sizes + [WIDTH] * (config.policy == "errorlstm")


def build_actor(inputs: Acting) -> Actor:
    config = inputs.config
    states = _states(inputs)
    own = networks.encoder(inputs.layers(features.POLICY_CONVNET), inputs.observations)
    outputs = {}
    if config.policy == "errorlstm":
        embedding = own if config.feat_sharedWpol else features.embed(inputs, inputs.observations)
        phi = features.finish(config, embedding)
        expected = states.pop()[:, None]  # F(φ_{t−1}, a_{t−1}), so this acts a step at a time.
        outputs["surprise"] = tf.concat([expected, expected - phi], -1) * inputs.continues
    policy = _policy(inputs, own, states, outputs.get("surprise"))
    actions = outputs["actions"] = policy.distribution.sample(inputs.key)
    outputs["neglogp"] = policy.distribution.neglogp(actions)
    outputs["values"] = tf.stack([head.value for head in policy.heads], -1)
    states = list(policy.states)
    if config.policy == "errorlstm":
        states.append(dynamics.predict(inputs, phi, inputs.encode(actions))[:, -1])
    if states:
        outputs["state"] = tf.concat(states, -1)
    return Actor(inputs, policy, outputs)


def build_for_training(inputs: Inputs) -> Policy:
    config = inputs.config
    if config.feat_sharedWpol:
        own = inputs.once(features.embed_sequence)
    else:
        own = networks.encoder(inputs.layers(features.POLICY_CONVNET), inputs.view)
    own = without_last(own)
    if config.policy == "errorlstm":
        return _policy(
            inputs, own, _states(inputs)[:-1], inputs.placeholder("surprise", [2 * WIDTH])
        )
    return _policy(inputs, own, _states(inputs), None)


def _states(inputs: Observed) -> list[Tensor]:
    sizes = state_sizes(inputs.config)
    return list(tf.split(inputs.state(sum(sizes)), sizes, -1)) if sizes else []


def _side_inputs(inputs: Observed) -> tuple[list[Tensor], list[Tensor]]:
    """[previous reward] for the first layer and [previous action, vector] for the last."""
    if not inputs.config.aux_input:
        return [], []
    spaces = inputs.spaces
    reward = inputs.per_observation("previous_rewards", (), np.float32)[..., None]
    action = inputs.per_observation("previous_actions", spaces.actions.shape, spaces.actions.dtype)
    late = [inputs.encode(action) * inputs.continues]
    if spaces.vector:
        late.append(inputs.per_observation("vector", [spaces.vector], np.float32))
    return [reward * inputs.continues], late


def _policy(inputs: Observed, own: Tensor, states: list[Tensor], surprise: Tensor | None) -> Policy:
    """From the convnet's output `own`, `[B, T, 512]`, to the heads."""
    config, net = inputs.config, inputs.layers("pol/pol")
    early, late = _side_inputs(inputs)
    x = tf.concat([own, *([] if surprise is None else [surprise]), *early], -1)
    next_states = []
    for layer, state in enumerate(states, 1):
        x = tf.concat([x, *late], -1) if layer == len(states) else x
        cell = net.within(f"lstm{layer}")
        x, state = lstm(cell, x, state, inputs.continues, config.policy == "lnlstm")
        next_states.append(state)
    if config.policy in ("cnn", "errorlstm"):
        x = tf.concat([own, standardise(x, 1e-5)] if states else [x, *late], -1)
        for _ in range(2):
            x = net.dense(x, WIDTH, relu, start=unit_columns)
    # Advantages are small differences between values, which bfloat16's 8 bits would drown.
    net, space = net.in_float32(), inputs.spaces.actions
    count = distributions.parameter_count(space)
    parameters = net.dense(x, count, start=unit_columns, gain=0.01, name="pd")
    names = ["output"] if config.num_vf == 1 else ["int", "ext"]
    heads = [value_head(net, f"value_function_{name}", x, config) for name in names]
    return Policy(parameters, distributions.distribution(space, parameters), heads, next_states)
