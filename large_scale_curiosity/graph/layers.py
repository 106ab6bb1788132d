"""The few layers that we need, on `get_variable`, under the 2018 program's names."""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from . import convolutions
from .framework import Tensor, Variable, tf
from .initialisers import Initialiser, constant, glorot, orthogonal

Activation = Callable[[Tensor], Tensor]


def linear(x: Tensor) -> Tensor:
    return x


def leaky(x: Tensor) -> Tensor:
    return tf.nn.leaky_relu(x, 0.2)


def relu(x: Tensor) -> Tensor:
    return tf.nn.relu(x)


def standardise(x: Tensor, epsilon: float) -> Tensor:
    """(x − mean) / √(variance + ε) over the last axis."""
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.rsqrt(variance + epsilon)


def without_last(x: Tensor) -> Tensor:
    """x[:, :-1], without the strided slice, which is slow on a processor."""
    return tf.split(x, [-1, 1], 1)[0]


def without_first(x: Tensor) -> Tensor:
    """x[:, 1:]."""
    return tf.split(x, [1, -1], 1)[1]


def on_rows(function: Callable[[Tensor], Tensor], x: Tensor, rank: int = 1) -> Tensor:
    """Applies a function of `[N, …]` to x, whose last `rank` axes are one sample."""
    if x.shape.rank == rank + 1:
        return function(x)
    y = function(tf.reshape(x, [-1, *x.shape[-rank:]]))
    result = tf.reshape(y, tf.concat([tf.shape(x)[:-rank], y.shape[1:]], 0))
    result.set_shape([*x.shape[:-rank], *y.shape[1:]])
    return result


@dataclass(frozen=True)
class Style:
    """What all of a graph's layers share.

    Attributes:
        seed: With its name, it fixes a variable's starting value.
        precision: The type of matrix products and convolutions. Variables are float32.
        orthogonal: Kernels start orthogonal, whatever their layers say.
        for_cpu: Use the forms of convolution that suit a processor.
    """

    seed: int = 0
    precision: str = "float32"
    orthogonal: bool = False
    for_cpu: bool = True


class Layers:
    """Makes the layers of one scope, numbered in order: `dense`, `dense_1`, ….

    A second `Layers` of the same scope meets the same variables. Dense layers take any
    leading axes and return float32; convolutions return the style's precision.
    """

    def __init__(self, scope: str, style: Style, first: Mapping[str, int] | None = None) -> None:
        """`first` starts a kind's numbers later, as `{"dense": 5}` does at `dense_5`."""
        self.scope = scope
        self.style = style
        self._counts = Counter(first)

    def within(self, scope: str) -> "Layers":
        """A scope inside this one, whose layers carry on the same numbering."""
        inner = Layers(f"{self.scope}/{scope}", self.style)
        inner._counts = self._counts
        return inner

    def in_float32(self) -> "Layers":
        """This scope at full precision, for outputs whose small differences matter."""
        exact = Layers(self.scope, replace(self.style, precision="float32"))
        exact._counts = self._counts
        return exact

    def next_name(self, kind: str) -> str:
        number = self._counts[kind]
        self._counts[kind] += 1
        return f"{kind}_{number}" if number else kind

    def variable(
        self, name: str, shape: Sequence[int], start: Initialiser, trainable: bool = True
    ) -> Variable:
        path = f"{self.scope}/{name}"
        key = [self.style.seed, zlib.crc32(path.encode()) >> 1]

        def initializer(*_: object, **__: object) -> Tensor:
            return start(key, [int(length) for length in shape])

        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
            return tf.get_variable(
                path, shape, tf.float32, initializer, trainable=trainable, use_resource=True
            )

    def lower(self, x: Tensor) -> Tensor:
        """x in the style's precision."""
        return tf.cast(x, self.style.precision)

    def weights(
        self, name: str, shape: Sequence[int], outputs: int, start: Initialiser, gain: float
    ) -> tuple[Tensor, Tensor]:
        """A layer's kernel and bias. `gain` applies if the style is orthogonal."""
        start = orthogonal(gain) if self.style.orthogonal else start
        kernel = self.variable(f"{name}/kernel", shape, start)
        bias = self.variable(f"{name}/bias", [outputs], constant(0))
        return self.lower(kernel), self.lower(bias)

    def dense(
        self,
        x: Tensor,
        units: int,
        activation: Activation = linear,
        *,
        beside: Tensor | None = None,
        start: Initialiser = glorot,
        gain: float | None = None,
        name: str = "",
    ) -> Tensor:
        """activation([x, beside] · kernel + bias), where `beside` is usually the action."""
        x = self.lower(x)
        if beside is not None:
            x = tf.concat([x, self.lower(beside)], -1)
        kernel, bias = self.weights(
            name or self.next_name("dense"),
            [x.shape[-1], units],
            units,
            start,
            gain or _gain(activation),
        )
        y = on_rows(lambda rows: activation(tf.nn.bias_add(tf.matmul(rows, kernel), bias)), x)
        return tf.cast(y, tf.float32)

    def residual(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        """x + linear(leaky(x)), with `beside` appended to both layers' inputs."""
        width = x.shape[-1]
        return x + self.dense(self.dense(x, width, leaky, beside=beside), width, beside=beside)

    def conv_weights(self, size: int, channels: int, filters: int) -> tuple[Tensor, Tensor]:
        shape = [size, size, channels, filters]
        return self.weights(self.next_name("conv2d"), shape, filters, glorot, _gain(leaky))

    def conv(self, x: Tensor, filters: int, size: int, stride: int, planes: Tensor) -> Tensor:
        """A same-padded leaky convolution, with `planes` `[N, A]` appended as constant planes."""
        widths = [x.shape[-1], planes.shape[-1]]
        kernel, bias = self.conv_weights(size, sum(widths), filters)
        kernel, planes_kernel = tf.split(kernel, widths, 2)
        reach = convolutions.reach_of(x.shape[1], size, stride, transposed=False)
        y = tf.nn.conv2d(self.lower(x), kernel, stride, "SAME")
        y += convolutions.constant_planes(self.lower(planes), planes_kernel, reach)
        return leaky(tf.nn.bias_add(y, bias))

    def deconv(
        self,
        x: Tensor,
        filters: int,
        size: int,
        stride: int,
        activation: Activation = leaky,
        *,
        crop: int = 0,
        planes: Tensor | None = None,
    ) -> Tensor:
        """A same-padded transposed convolution, less `crop` on each side."""
        channels, extra = x.shape[-1], 0 if planes is None else planes.shape[-1]
        name, shape = self.next_name("conv2d_transpose"), [size, size, filters, channels + extra]
        kernel, bias = self.weights(name, shape, filters, glorot, _gain(activation))
        if planes is not None:
            kernel, planes_kernel = tf.split(kernel, [channels, extra], 3)
        y = convolutions.transpose_convolve(self.lower(x), kernel, stride, crop, self.style.for_cpu)
        if planes is not None:
            reach = convolutions.reach_of(x.shape[1], size, stride, transposed=True)
            y += convolutions.constant_planes(
                self.lower(planes),
                tf.transpose(planes_kernel, [0, 1, 3, 2]),
                reach[crop : len(reach) - crop],
            )
        return activation(tf.nn.bias_add(y, bias))

    def layer_norm(self, epsilon: float, width: int, name: str = "") -> Activation:
        """A normalisation over the last axis, with a gain and a bias."""
        name = name or self.next_name("layer_normalization")
        gain = self.variable(f"{name}/gamma", [width], constant(1)).read_value()
        bias = self.variable(f"{name}/beta", [width], constant(0)).read_value()
        return lambda x: standardise(x, epsilon) * gain + bias


def _gain(activation: Activation) -> float:
    return 1.0 if activation is linear else math.sqrt(2)
