"""The paper's encoder: the convnet of Mnih et al. (2015), with leaky units."""

from ...config import NoOptions
from ..convolutions import convolve
from ..framework import Tensor, tf
from ..initialisers import Initialiser, glorot
from ..layers import Layers, flatten, leaky, on_rows
from .base import Encoder
from .changes import Changes

CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
"""Filters, kernel size and stride."""

_MOST_MOTION = 0.2  # Above this, plain convolutions are as fast as those of `Changes`.


def build(net: Layers, observations: Tensor, options: NoOptions) -> Tensor:
    """The convnet on images, and two leaky layers of half the width on vectors."""
    if observations.shape.rank == 3:
        return net.dense(net.dense(observations, net.width // 2, leaky), net.width // 2, leaky)
    return convnet(net, observations)


def convnet(net: Layers, images: Tensor, start: Initialiser = glorot) -> Tensor:
    """`CONVOLUTIONS`, leaky and unpadded, from `[B, T, 84, 84, C]` to `[B, T, 3136]`."""
    channels = [images.shape[-1], *(filters for filters, _, _ in CONVOLUTIONS)]
    weights = [
        net.conv_weights(size, channels[layer], filters, start)
        for layer, (filters, size, _) in enumerate(CONVOLUTIONS)
    ]
    if changes := _changes(net, images):
        return changes.convolve(weights, leaky)

    def convolve_all(x: Tensor) -> Tensor:
        for (_, _, stride), (kernel, bias) in zip(CONVOLUTIONS, weights, strict=True):
            x = convolve(net.lower(x), kernel, stride, net.context.for_cpu)
            x = leaky(tf.nn.bias_add(x, bias))
        return flatten(x)

    return on_rows(convolve_all, images, 3)


def _changes(net: Layers, images: Tensor) -> Changes | None:
    """What changes in the images from step to step, where convolving that alone is faster."""
    context, source = net.context, net.context.sources.get(images)
    if not context.for_cpu or context.motion >= _MOST_MOTION:
        return None
    if source is None or source.raw.dtype != tf.uint8:
        return None
    if not hasattr(images, "changes"):  # All convnets on these images share the search.
        images.changes = Changes(source, CONVOLUTIONS)
    found: Changes = images.changes
    return found


BUILT_IN = {"convnet": Encoder(build)}
