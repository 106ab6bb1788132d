"""The few layers that we need, on `get_variable`."""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from . import convolutions
from .checkpoint_names import numbered, stored_form
from .framework import Tensor, Variable, tf
from .initialisers import Initialiser, constant, glorot, orthogonal
from .observations import Standardised

Activation = Callable[[Tensor], Tensor]


def linear(x: Tensor) -> Tensor:
    return x


def leaky(x: Tensor) -> Tensor:
    return tf.nn.leaky_relu(x, 0.2)


def relu(x: Tensor) -> Tensor:
    return tf.nn.relu(x)


def tanh(x: Tensor) -> Tensor:
    return tf.tanh(x)


def standardise(x: Tensor, epsilon: float) -> Tensor:
    """(x − mean) / √(variance + ε) over the last axis."""
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.rsqrt(variance + epsilon)


def length(x: Tensor) -> Tensor:
    """‖x‖ over the last axis, with a gradient at 0 too."""
    return tf.sqrt(tf.maximum(tf.reduce_sum(tf.square(x), -1), 1e-30))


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
    # Layer after layer stays on rows. On small networks the reshapes would cost the most.
    rows, leading = getattr(x, "as_rows", (None, None))
    if rows is None or rows.shape.rank != rank + 1:
        rows, leading = tf.reshape(x, [-1, *x.shape[-rank:]]), tf.shape(x)[:-rank]
        x.as_rows = rows, leading
    y = function(rows)
    result = tf.reshape(y, tf.concat([leading, tf.constant(y.shape[1:].as_list(), tf.int32)], 0))
    result.set_shape([*x.shape[:-rank], *y.shape[1:]])
    result.as_rows = y, leading
    return result


def flatten(x: Tensor) -> Tensor:
    """`[N, …]` to `[N, D]`, in height, width, channel order."""
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])


@dataclass(frozen=True)
class BuildContext:
    """What all of a graph's layers share.

    Attributes:
        seed: With its name, it fixes a variable's starting value.
        width: Of hidden layers.
        precision: The type of matrix products and convolutions. Variables are float32.
        orthogonal: Kernels start orthogonal, whatever their layers say.
        for_cpu: Use the forms of operations that suit a processor.
        motion: As in `Spaces`.
        sources: For each standardised sequence of observations, what it was made from.
        variables: Each scope's variables, in the order of their making.
    """

    seed: int = 0
    width: int = 512
    precision: str = "float32"
    orthogonal: bool = False
    for_cpu: bool = True
    motion: float = 1.0
    sources: dict[Tensor, Standardised] = field(default_factory=dict)
    variables: dict[str, dict[str, Variable]] = field(default_factory=dict)


class Layers:
    """Makes the layers of one scope, numbered in order: `dense`, `dense_1`, ….

    A second `Layers` of the same scope meets the same variables. Dense layers take any
    leading axes and return float32; convolutions return the context's precision.
    """

    def __init__(self, scope: str, context: BuildContext) -> None:
        self.scope = scope
        self.context = context
        self.width = context.width
        self._counts: Counter[str] = Counter()

    def in_float32(self) -> Layers:
        """This scope at full precision, for outputs whose small differences matter."""
        exact = Layers(self.scope, replace(self.context, precision="float32"))
        exact._counts = self._counts
        return exact

    def variables(self) -> list[Variable]:
        return list(self.context.variables.get(self.scope, {}).values())

    def _next_name(self, kind: str) -> str:
        self._counts[kind] += 1
        return numbered(kind, self._counts[kind] - 1)

    def variable(
        self, name: str, shape: Sequence[int], start: Initialiser, trainable: bool = True
    ) -> Variable:
        path, stored_shape = stored_form(self.scope, name, list(map(int, shape)))
        key = [self.context.seed, zlib.crc32(path.encode()) >> 1]
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
            variable = tf.get_variable(
                path,
                stored_shape,
                tf.float32,
                lambda *_, **__: start(key, stored_shape),
                trainable=trainable,
                use_resource=True,
            )
        self.context.variables.setdefault(self.scope, {})[name] = variable
        return variable if len(stored_shape) == len(shape) else tf.reshape(variable, shape)

    def lower(self, x: Tensor) -> Tensor:
        """x in the context's precision."""
        return tf.cast(x, self.context.precision)

    def weights(
        self, name: str, shape: Sequence[int], outputs: int, start: Initialiser, gain: float
    ) -> tuple[Tensor, Tensor]:
        """A layer's kernel and bias. `gain` applies if kernels start orthogonal."""
        start = orthogonal(gain) if self.context.orthogonal else start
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
            name or self._next_name("dense"),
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

    def conv_weights(
        self, size: int, channels: int, filters: int, start: Initialiser = glorot
    ) -> tuple[Tensor, Tensor]:
        shape = [size, size, channels, filters]
        return self.weights(self._next_name("conv2d"), shape, filters, start, _gain(leaky))

    def conv(
        self,
        x: Tensor,
        filters: int,
        size: int,
        stride: int = 1,
        activation: Activation = linear,
        *,
        planes: Tensor | None = None,
    ) -> Tensor:
        """A same-padded convolution, with `planes` `[N, A]` appended as constant planes."""
        channels, extra = x.shape[-1], 0 if planes is None else planes.shape[-1]
        kernel, bias = self.conv_weights(size, channels + extra, filters)
        if planes is not None:
            kernel, planes_kernel = tf.split(kernel, [channels, extra], 2)
        y = tf.nn.conv2d(self.lower(x), kernel, stride, "SAME")
        if planes is not None:
            reach = convolutions.reach_of(x.shape[1], size, stride, transposed=False)
            y += convolutions.constant_planes(self.lower(planes), planes_kernel, reach)
        return activation(tf.nn.bias_add(y, bias))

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
        name, shape = self._next_name("conv2d_transpose"), [size, size, filters, channels + extra]
        kernel, bias = self.weights(name, shape, filters, glorot, _gain(activation))
        if planes is not None:
            kernel, planes_kernel = tf.split(kernel, [channels, extra], 3)
        y = convolutions.transpose_convolve(
            self.lower(x), kernel, stride, crop, self.context.for_cpu
        )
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
        name = name or self._next_name("layer_normalization")
        gain = self.variable(f"{name}/gamma", [width], constant(1)).read_value()
        bias = self.variable(f"{name}/beta", [width], constant(0)).read_value()
        return lambda x: standardise(x, epsilon) * gain + bias


def _gain(activation: Activation) -> float:
    return 1.0 if activation is linear else math.sqrt(2)
