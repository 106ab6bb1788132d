"""The residual network of IMPALA (Espeholt et al., 2018, figure 3, right)."""

from dataclasses import dataclass

from ...options import option
from ..framework import Tensor, tf
from ..layers import Layers, flatten, on_rows, relu
from .base import Encoder, needs_images


@dataclass(frozen=True)
class Options:
    impala_scale: int = option(1, "multiplies the filters, 16, 32 and 32", low=1, high=16)


def build(net: Layers, observations: Tensor, options: Options) -> Tensor:
    """Three times: a 3×3 convolution, max-pooling that halves the sides, two residual blocks."""

    def network(x: Tensor) -> Tensor:
        for filters in (options.impala_scale * base for base in (16, 32, 32)):
            x = tf.nn.max_pool2d(net.conv(x, filters, 3), 3, 2, "SAME")
            for _ in range(2):
                x += net.conv(net.conv(relu(x), filters, 3, activation=relu), filters, 3)
        return flatten(relu(x))

    return on_rows(network, observations, 3)


BUILT_IN = {"impala": Encoder(build, Options, check_spaces=needs_images, bulk=8)}
