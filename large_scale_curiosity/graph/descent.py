"""One loss's gradient and its Adam step, kept apart so that parts and ranks can add up."""

from typing import Any

from .framework import Tensor, Variable, tf


class Descent:
    """Fetch `gradients` for each part, add them, and feed the sums back to run `apply`.

    Attributes:
        share: A placeholder: the part's share of all the transitions in this step.
        variables: Those that the loss reaches.
        gradients: `share` times the gradient of the loss's mean, for each variable.
        apply: The optimiser's step.
    """

    def __init__(self, loss: Tensor, optimiser: Any) -> None:
        self.share = tf.placeholder(tf.float32, [], "share")
        candidates = tf.trainable_variables()
        found = tf.gradients(tf.reduce_mean(loss), candidates, self.share)
        pairs = [(g, v) for g, v in zip(found, candidates, strict=True) if g is not None]
        self.variables: list[Variable] = [variable for _, variable in pairs]
        # Each is a tensor of its own, even if two are equal, so that it can be fed.
        self.gradients: list[Tensor] = [tf.identity(tf.convert_to_tensor(g)) for g, _ in pairs]
        self.apply = optimiser.apply_gradients(zip(self.gradients, self.variables, strict=True))
