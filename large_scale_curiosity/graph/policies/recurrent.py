"""An LSTM that runs the same way for one step of acting and for a segment of training."""

from ..framework import Tensor, tf
from ..initialisers import constant, orthogonal
from ..layers import Layers, linear, on_rows

_EPSILON = 1e-5


def lstm(
    net: Layers, x: Tensor, state: Tensor, continues: Tensor, normalised: bool
) -> tuple[Tensor, Tensor]:
    """[i, f, o, u] = n(x Wx) + n(h Wh) + b;  c ← σ(f) c + σ(i) tanh u;  h ← σ(o) tanh n(c).

    Args:
        net: The layer's own scope.
        x: The inputs, `[B, T, D]`.
        state: [c, h] before the first step, `[B, 2H]`.
        continues: `[B, T, 1]`; the state is zeroed before each step where this is 0.
        normalised: Each n is a layer norm (Ba et al., 2016), not the identity.

    Returns:
        h at every step, `[B, T, H]`, and the last state.
    """
    size = state.shape[-1] // 2
    wx = net.lower(net.variable("wx", [x.shape[-1], 4 * size], orthogonal(1)))
    wh = net.variable("wh", [size, 4 * size], orthogonal(1)).read_value()
    bias = net.variable("b", [4 * size], constant(0))
    norm_x, norm_h, norm_c = (
        net.layer_norm(_EPSILON, width, name) if normalised else linear
        for name, width in (("norm_x", 4 * size), ("norm_h", 4 * size), ("norm_c", size))
    )
    # The inputs' share of the gates needs no loop.
    from_x = on_rows(lambda rows: tf.cast(tf.matmul(net.lower(rows), wx), tf.float32), x)
    from_x = norm_x(from_x) + bias

    def step(before: tuple[Tensor, Tensor], now: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        gates, keep = now
        c, h = before[0] * keep, before[1] * keep
        i, f, o, u = tf.split(gates + norm_h(tf.matmul(h, wh)), 4, -1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(u)
        return c, tf.sigmoid(o) * tf.tanh(norm_c(c))

    by_time = (tf.transpose(from_x, [1, 0, 2]), tf.transpose(continues, [1, 0, 2]))
    cells, hiddens = tf.scan(step, by_time, tuple(tf.split(state, 2, -1)), parallel_iterations=1)
    return tf.transpose(hiddens, [1, 0, 2]), tf.concat([cells[-1], hiddens[-1]], -1)
