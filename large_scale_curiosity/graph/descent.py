"""One loss's gradient and its optimiser's step, kept apart so that parts and ranks can add up."""

from collections.abc import Collection, Sequence
from typing import Any

from .framework import Operation, Tensor, Variable, tf


class Descent:
    """Run `apply` on a whole minibatch, or add up the parts' `gradients` and feed it the sums.

    Args:
        loss: Its mean is what falls.
        optimiser: One of `tf.train`'s.
        logged: Tensors that must be computed before the variables change.
        max_norm: The greatest norm of the gradient; 0 is no limit.
        apart: Variables whose gradient is clipped on its own, and not with the others'.
        on_device: Keep a running sum on the device. `accumulate` adds a part's gradient to it,
            `gradients` include it, and `apply` empties it.

    Attributes:
        share: A placeholder: the part's share of all the transitions in this step.
        variables: Those that the loss reaches.
        gradients: `share` times the gradient of the loss's mean, for each variable.
    """

    def __init__(
        self,
        loss: Tensor,
        optimiser: Any,
        logged: Sequence[Tensor] = (),
        max_norm: float = 0.0,
        apart: Collection[Variable] = (),
        on_device: bool = False,
    ) -> None:
        self.logged = list(logged)
        self.share = tf.placeholder(tf.float32, [], "share")
        candidates = tf.trainable_variables()
        found = tf.gradients(tf.reduce_mean(loss), candidates, self.share)
        pairs = [(g, v) for g, v in zip(found, candidates, strict=True) if g is not None]
        self.variables: list[Variable] = [variable for _, variable in pairs]
        gradients = [tf.convert_to_tensor(gradient) for gradient, _ in pairs]

        sums = [_running_sum(variable) for variable in self.variables] if on_device else []
        self.accumulate: Operation | None = None
        if on_device:
            gradients = [g + total for g, total in zip(gradients, sums, strict=True)]
            self.accumulate = tf.group([s.assign(g) for g, s in zip(gradients, sums, strict=True)])

        # One operation passes them all on, so no variable changes while another is being read.
        self.gradients: list[Tensor] = tf.identity_n([*gradients, *logged])[: len(gradients)]
        steps = _clipped(self.gradients, self.variables, max_norm, apart)
        self.apply = optimiser.apply_gradients(zip(steps, self.variables, strict=True))
        if on_device:
            with tf.control_dependencies([self.apply]):
                self.apply = tf.group([total.assign(tf.zeros(total.shape)) for total in sums])


def _running_sum(like: Variable) -> Variable:
    return tf.Variable(tf.zeros(like.shape), False, [tf.GraphKeys.LOCAL_VARIABLES], name="sum")


def _clipped(
    gradients: list[Tensor], variables: list[Variable], max_norm: float, apart: Collection[Variable]
) -> list[Tensor]:
    """g × min(1, max_norm / ‖g‖), where ‖g‖ is over a whole group of variables."""
    if not max_norm:
        return gradients
    names = {variable.name for variable in apart}
    groups, factors = [variable.name in names for variable in variables], {}
    for group in set(groups):
        halves = [
            tf.nn.l2_loss(g) for g, own in zip(gradients, groups, strict=True) if own == group
        ]
        factors[group] = max_norm / tf.maximum(tf.sqrt(2 * tf.add_n(halves)), max_norm)
    return [gradient * factors[group] for gradient, group in zip(gradients, groups, strict=True)]
