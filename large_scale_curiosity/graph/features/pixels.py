"""The pixels themselves as features, with a U-Net for the forward model."""

from collections.abc import Collection

from ...config import Config, NoOptions
from ...errors import UsageError
from ..framework import Tensor, tf
from ..initialisers import unit_columns
from ..layers import flatten, leaky, linear, on_rows
from ..observed import Observed
from .base import FeatureSpace, refuse_network_flags, refuse_vectors

MARGIN = 6
"""Networks that draw images work at 96×96, which their strides divide."""


def build(inputs: Observed, observations: Tensor, options: NoOptions) -> Tensor:
    return observations


def unet(inputs: Observed, observations: Tensor, actions: Tensor) -> Tensor:
    """Predicts the next observation `[B, T, 84, 84, C]`. Every layer is given the action."""
    net = inputs.layers("pixel forward model")
    action = tf.reshape(actions, [-1, actions.shape[-1]])

    def predict(image: Tensor) -> Tensor:
        margin = [MARGIN, MARGIN]
        x = tf.pad(net.lower(image), [[0, 0], margin, margin, [0, 0]])
        skips = []
        for filters, size, stride in ((32, 8, 3), (64, 8, 2), (64, 4, 2)):
            x = net.conv(x, filters, size, stride, leaky, planes=action)
            skips.append(x)
        x = net.dense(flatten(x), net.width, leaky, beside=action, start=unit_columns)
        for _ in range(4):
            x = net.residual(x, action)
        x = net.dense(x, 8 * 8 * 64, leaky, beside=action, start=unit_columns)
        x = net.lower(tf.reshape(x, [-1, 8, 8, 64]))
        x = net.deconv(x + skips.pop(), 64, 4, 2, planes=action)
        x = net.deconv(x + skips.pop(), 32, 8, 2, planes=action)
        x = net.deconv(x + skips.pop(), image.shape[-1], 8, 3, linear, crop=MARGIN, planes=action)
        return tf.cast(x, tf.float32)

    return on_rows(predict, observations, 3)


def settle(config: Config, given: Collection[str]) -> Config:
    if config.dyn_from_pixels:
        raise UsageError("pix2pix already predicts from pixels, so leave out --dyn_from_pixels.")
    return refuse_network_flags(config, given)


BUILT_IN = {
    "pix2pix": FeatureSpace(
        build,
        settle=settle,
        check_spaces=refuse_vectors,
        decode=lambda inputs, phi: phi,
        forward_model=unet,
    )
}
