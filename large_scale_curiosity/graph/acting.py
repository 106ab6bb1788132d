"""The graph that chooses actions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..config import Config
from ..interfaces import Spaces
from . import distributions
from .framework import Tensor, tf
from .layers import BuildContext
from .observations import join_images, words_per_image
from .observed import Observed
from .policies import policy_outputs


class Acting(Observed):
    """A policy's inputs while it acts, and its outputs.

    All inputs but the observations have defaults, so that a program which imports the saved
    graph need feed only `ph_ob`.

    Attributes:
        images: For frames that are images, a table of them from which `observations` come
            unless those are fed: each environment's stack in turn.
        carried: The placeholders that the policy reads of `ActingState`, by its field.
        infos: Those that it reads of `info`.
        noise: `[B, T, A]`, from `distributions.draw_noise`.
        outputs: `actions`, `neglogp`, `values` and what the policy records, `[B, T, …]`, and a
            recurrent policy's next `state`, `[B, S]`.
    """

    def __init__(self, config: Config, spaces: Spaces, context: BuildContext) -> None:
        super().__init__(config, spaces, context)
        self.carried: dict[str, Tensor] = {}
        self.infos: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.images = tf.placeholder(tf.int64, [None, words_per_image(spaces)], "images")
        self.shape = tf.shape(self.raw_observations)[:2]
        size = spaces.actions.width
        drawn = distributions.noise_in_graph(spaces.actions, tf.concat([self.shape, [size]], 0))
        self.noise = tf.placeholder_with_default(drawn, [None, None, size], "noise")

        self.policy = policy = policy_outputs(self)
        actions = self.outputs["actions"] = policy.distribution.sample(self.noise)
        self.outputs["neglogp"] = policy.distribution.neglogp(actions)
        self.outputs["values"] = tf.stack([head.value for head in policy.heads], -1)
        if policy.next_state is not None:
            self.outputs["state"] = policy.next_state(self.encode(actions))

    @functools.cached_property
    def raw_observations(self) -> Tensor:
        spaces, shape = self.spaces, [None, None, *self.spaces.observation]
        if not spaces.is_image:
            return tf.placeholder(spaces.dtype, shape, "ob")
        rows = tf.reshape(
            tf.range(tf.shape(self.images, out_type=tf.int64)[0]), [-1, 1, spaces.stack]
        )
        return tf.placeholder_with_default(join_images(self.images, rows, spaces), shape, "ob")

    def _zero_unless_fed(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        zeros = tf.zeros(tf.concat([self.shape, tf.constant(shape, tf.int32)], 0), dtype)
        return tf.placeholder_with_default(zeros, [None, None, *shape], name)

    def _carry(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        if name not in self.carried:
            self.carried[name] = self._zero_unless_fed(name, shape, dtype)
        return self.carried[name]

    @property
    def starts(self) -> Tensor:
        return self._carry("starts", (), np.bool_)

    @property
    def previous_actions(self) -> Tensor:
        return self._carry("previous_actions", self.spaces.actions.shape, self.spaces.actions.dtype)

    @property
    def previous_rewards(self) -> Tensor:
        return self._carry("previous_rewards", (), np.float32)

    def info(self, name: str) -> Tensor:
        if name not in self.infos:
            self.infos[name] = self._zero_unless_fed(
                "info", self.spaces.info[name].shape, "float32"
            )
        return self.infos[name]

    def state(self, size: int) -> Tensor:
        zeros = tf.zeros([self.shape[0], size])
        self.carried["state"] = tf.placeholder_with_default(zeros, [None, size], "state")
        return self.carried["state"]

    def recorded(self, name: str, size: int, compute: Callable[[], Tensor]) -> Tensor:
        self.outputs[name] = compute()
        return self.outputs[name]
