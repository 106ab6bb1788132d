"""The contract of an encoder, and the two ways to call the chosen one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ..framework import Tensor, tf
from ..initialisers import Initialiser, unit_columns
from ..layers import Activation, Layers, leaky, linear, on_rows
from ..observed import Observed
from ..registry import Component, Registry


@dataclass(frozen=True)
class Encoder(Component):
    """`build(net, observations, options)` maps `[B, T, *observation]` to `[B, T, D]`.

    The observations are standardised, and each is taken alone. `net` is a `Layers`.

    Attributes:
        bulk: How many times the paper's convnet's memory an image takes. Parts shrink by it.
    """

    bulk: int = 1


ENCODERS = Registry[Encoder](
    "encoder", "encoder_options", __package__, "large_scale_curiosity.encoders"
)
register_encoder = ENCODERS.register


def needs_images(config: Config, spaces: Spaces) -> None:
    """A `check_spaces` for encoders that convolve."""
    if not (spaces.is_image or spaces.image):
        raise UsageError(
            f"--encoder {config.encoder} needs images, but {config.env} gives vectors."
        )


def read_entries(
    net: Layers, x: Tensor, spaces: Spaces, network: Callable[[Tensor], Tensor]
) -> Tensor:
    """`network(x)`. If frames hold an image and more, it gets the image, and a layer the rest."""
    if not spaces.image:
        return network(x)
    depth, pixels = x.shape[-1] // spaces.frame[0], math.prod(spaces.image)

    def images(rows: Tensor) -> Tensor:
        frames = [tf.reshape(f[:, :pixels], [-1, *spaces.image]) for f in tf.split(rows, depth, -1)]
        return tf.concat(frames, -1)

    others = tf.concat([frame[..., pixels:] for frame in tf.split(x, depth, -1)], -1)
    hidden = net.dense(others, net.width, leaky, name="entries")
    return tf.concat([tf.cast(network(on_rows(images, x)), tf.float32), hidden], -1)


def _trunk(inputs: Observed, scope: str, observations: Tensor) -> tuple[Layers, Tensor]:
    config, net = inputs.config, inputs.layers(scope)
    build = ENCODERS.of(config).build
    hidden = read_entries(
        net, observations, inputs.spaces, lambda x: build(net, x, config.encoder_options)
    )
    if hidden.shape.rank != 3 or hidden.shape[-1] is None:
        raise UsageError(f"--encoder {config.encoder} must give [B, T, D], not {hidden.shape}.")
    return net, hidden


def trunk(inputs: Observed, scope: str, observations: Tensor) -> Tensor:
    """The output of `--encoder`, `[B, T, D]`, with the variables of `scope`."""
    return tf.cast(inputs.once(_trunk, scope, observations)[1], tf.float32)


def _encode(
    inputs: Observed, scope: str, x: Tensor, size: int, activation: Activation, start: Initialiser
) -> Tensor:
    net, hidden = inputs.once(_trunk, scope, x)
    return net.dense(hidden, size, activation, start=start)


def encode(
    inputs: Observed,
    scope: str,
    observations: Tensor,
    size: int,
    activation: Activation = linear,
    start: Initialiser = unit_columns,
) -> Tensor:
    """`trunk`, and then a dense layer: `[B, T, size]`."""
    return inputs.once(_encode, scope, observations, size, activation, start)
