"""The paper's networks."""

from collections.abc import Sequence
from typing import TypeAlias

from .changes import Changes
from .convolutions import convolve
from .framework import Tensor, tf
from .initialisers import Initialiser, constant, unit_columns
from .layers import Activation, Layers, leaky, linear, on_rows

WIDTH = 512
"""Of hidden layers and features."""

CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
"""The convnet's filters, kernel size and stride."""

_MLP_WIDTH = 256
_MARGIN = 6  # The decoders work at 96×96, which their strides divide.


View: TypeAlias = Tensor | Changes
"""Normalised observations `[B, T, …]`, or the same held as what changes in them."""


def convnet(view: View, weights: Sequence[tuple[Tensor, Tensor]], for_cpu: bool) -> Tensor:
    """`CONVOLUTIONS`, leaky and unpadded, with these kernels and biases: `[B, T, 3136]`."""
    if isinstance(view, Changes):
        return view.convolve(weights, leaky)

    def convolve_all(x: Tensor) -> Tensor:
        for (_, _, stride), (kernel, bias) in zip(CONVOLUTIONS, weights, strict=True):
            x = leaky(
                tf.nn.bias_add(convolve(tf.cast(x, kernel.dtype), kernel, stride, for_cpu), bias)
            )
        return flatten(x)

    return on_rows(convolve_all, view, 3)


def convnet_shapes(view: View) -> list[tuple[int, int, int]]:
    """Each convolution's kernel size, input channels and filters."""
    channels = [view.shape[-1], *(filters for filters, _, _ in CONVOLUTIONS)]
    return [(size, channels[i], filters) for i, (filters, size, _) in enumerate(CONVOLUTIONS)]


def encoder(
    net: Layers,
    view: View,
    width: int = WIDTH,
    activation: Activation = linear,
    start: Initialiser = unit_columns,
) -> Tensor:
    """The convnet on images, or an MLP on vectors, and then a dense layer: `[B, T, width]`."""
    if view.shape.rank == 3:
        x = net.dense(net.dense(view, _MLP_WIDTH, leaky), _MLP_WIDTH, leaky)
    else:
        weights = [net.conv_weights(*shape) for shape in convnet_shapes(view)]
        x = convnet(view, weights, net.style.for_cpu)
    return net.dense(x, width, activation, start=start)


def flatten(x: Tensor) -> Tensor:
    """`[N, …]` to `[N, D]`, in height, width, channel order."""
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])


def forward_model(net: Layers, features: Tensor, actions: Tensor, width: int = WIDTH) -> Tensor:
    """F: a leaky layer, four residual blocks and a linear layer, all given the action."""
    x = net.dense(features, WIDTH, leaky, beside=actions)
    for _ in range(4):
        x = net.residual(x, actions)
    return net.dense(x, width, beside=actions)


def decoder(net: Layers, latents: Tensor, channels: int) -> Tensor:
    """The VAE's decoder, from `[B, T, 512]` to `[B, T, 84, 84, channels]`."""

    def decode(z: Tensor) -> Tensor:
        x = tf.reshape(net.dense(z, 8 * 8 * 64, leaky, start=unit_columns), [-1, 8, 8, 64])
        x = net.deconv(x, 128, 4, 2)
        x = net.deconv(x, 64, 8, 2)
        x = tf.cast(net.deconv(x, channels, 8, 3, linear, crop=_MARGIN), tf.float32)
        return x + net.variable("pos_bias/pos_bias", [1, *x.shape[1:]], constant(0))

    return on_rows(decode, latents)


def unet(net: Layers, observations: Tensor, actions: Tensor) -> Tensor:
    """Predicts the next observation `[B, T, 84, 84, C]`. Every layer is given the action."""
    action = tf.reshape(actions, [-1, actions.shape[-1]])

    def predict(image: Tensor) -> Tensor:
        margin = [_MARGIN, _MARGIN]
        x = tf.pad(net.lower(image), [[0, 0], margin, margin, [0, 0]])
        skips = []
        for filters, size, stride in ((32, 8, 3), (64, 8, 2), (64, 4, 2)):
            x = net.conv(x, filters, size, stride, action)
            skips.append(x)
        x = net.dense(flatten(x), WIDTH, leaky, beside=action, start=unit_columns)
        for _ in range(4):
            x = net.residual(x, action)
        x = net.dense(x, 8 * 8 * 64, leaky, beside=action, start=unit_columns)
        x = net.lower(tf.reshape(x, [-1, 8, 8, 64]))
        x = net.deconv(x + skips.pop(), 64, 4, 2, planes=action)
        x = net.deconv(x + skips.pop(), 32, 8, 2, planes=action)
        x = net.deconv(x + skips.pop(), image.shape[-1], 8, 3, linear, crop=_MARGIN, planes=action)
        return tf.cast(x, tf.float32)

    return on_rows(predict, observations, 3)


def mean_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Over all but the first two axes, with no gradient into the target; `[B, T]`."""
    squares = tf.squared_difference(prediction, tf.stop_gradient(target))
    return tf.reduce_mean(squares, list(range(2, squares.shape.rank)))
