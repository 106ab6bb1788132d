"""An encoder, a feature space and a recurrent policy, in a package of their own."""

from dataclasses import dataclass

from large_scale_curiosity.graph.encoders import Encoder
from large_scale_curiosity.graph.features import FeatureSpace, feature_network
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.initialisers import orthogonal
from large_scale_curiosity.graph.layers import flatten, on_rows, relu
from large_scale_curiosity.graph.policies import Policy, PolicyOps, encoded
from large_scale_curiosity.options import option


def as_vectors(observations):
    """From `[B, T, *observation]` to `[B, T, n]`."""
    return on_rows(flatten, observations, observations.shape.rank - 2)


@dataclass(frozen=True)
class DeepOptions:
    deep_blocks: int = option(2, "residual blocks", low=0, high=64)


def deep(net, observations, options):
    """A dense layer and residual blocks: `[B, T, width]`."""
    x = net.dense(as_vectors(observations), net.width, relu)
    for _ in range(options.deep_blocks):
        x = net.residual(x)
    return x


ENCODER = Encoder(deep, DeepOptions)


def code(inputs, observations, options):
    """φ, `[B, T, feature_size]`."""
    return feature_network(inputs, "autoencoder", observations)


def reconstruction_error(inputs, phi, next_phi):
    """mean((decoder(φ(o_t)) − o_t)²), `[B, T]`."""
    net, target = inputs.layers("autoencoder decoder"), as_vectors(inputs.observations)
    guess = net.dense(net.dense(phi, net.width, relu), target.shape[-1])
    return tf.reduce_mean(tf.square(guess - target), -1)


FEATURES = FeatureSpace(code, loss=reconstruction_error)


def elman(inputs, options):
    """h_t = tanh(W x_t + b + U h_{t−1}), where h is zeroed as an episode begins."""
    net = inputs.layers("policy elman")
    from_x = net.dense(encoded(inputs), net.width)
    u = net.variable("u", [net.width, net.width], orthogonal(1))

    def step(h, now):
        x, keep = now
        return tf.tanh(x + tf.matmul(h * keep, u))

    by_time = [tf.transpose(x, [1, 0, 2]) for x in (from_x, inputs.continues)]
    h = tf.transpose(tf.scan(step, by_time, inputs.state(net.width)), [1, 0, 2])
    return PolicyOps(actor=h, critic=h, next_state=lambda actions: h[:, -1])


POLICY = Policy(elman, recurrent=True)
