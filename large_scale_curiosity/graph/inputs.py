"""What a method gets: transitions, randomness and settings."""

import functools
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import stacks
from ..config import Config
from ..errors import UsageError
from ..interfaces import Array, Spaces
from ..parts import Part
from . import noise
from .framework import Tensor, tf
from .images import ImageTable
from .layers import BuildContext, without_first, without_last
from .observations import Standardised, join_images
from .observed import Observed

Reader = Callable[[Part], Array]


class Inputs(Observed):
    """T transitions (o_t, a_t, o′_t) of B environments, for rewards and losses.

    A run of the graph sees only a part of a rollout or a minibatch. A loss that is a mean
    over transitions need not know; one that compares them uses `whole_minibatch`.

    Attributes:
        raw_actions: `[B, T, *action]`, as the policy drew them.
        actions: The same, as networks read them: `[B, T, A]`.
        shape: `[B, T]`, as an int32 vector.
        readers: For each placeholder, what reads its value from a part of a batch.
        replaceable: Tensors that are fed from a batch's extra of this name, if it has one.
        kept_for_rollout: Those of them that scoring adds to the batch.
        gathered: For each `whole_minibatch` placeholder, the tensor whose values it takes.
    """

    def __init__(self, config: Config, spaces: Spaces, context: BuildContext) -> None:
        super().__init__(config, spaces, context)
        self.readers: dict[Tensor, Reader] = {}
        self.replaceable: dict[str, Tensor] = {}
        self.kept_for_rollout: dict[str, Tensor] = {}
        self.gathered: dict[Tensor, Tensor] = {}
        self.images = ImageTable(spaces, config.final_obs, context.for_cpu)
        self.readers |= self.images.readers
        self.raw_actions = self.field("actions", spaces.actions.shape, spaces.actions.dtype)
        self.actions = self.encode(self.raw_actions)
        self.shape = tf.shape(self.raw_actions)[:2]

    def _feed(self, name: str, shape: Sequence[int | None], dtype: Any, read: Reader) -> Tensor:
        placeholder = tf.placeholder(dtype, shape, name)
        self.readers[placeholder] = read
        return placeholder

    def _per_step(self, name: str, shape: Sequence[int], dtype: Any, read: Reader) -> Tensor:
        return self._feed(name, [None, None, *shape], dtype, read)

    def field(self, name: str, shape: Sequence[int] = (), dtype: Any = np.float32) -> Tensor:
        """A field of `Batch` at each step, `[B, T, *shape]`."""
        return self._per_step(name, shape, dtype, lambda part: part.take(getattr(part.batch, name)))

    def extra(self, name: str, shape: Sequence[int] = (), dtype: Any = np.float32) -> Tensor:
        """`batch.extras[name]`, `[B, T, *shape]`, which the method's hooks provide."""
        return self._per_step(name, shape, dtype, lambda part: part.take(part.batch.extras[name]))

    # Observations

    def _raw(self, name: str, rows: Reader, pick: Callable[[Tensor], Tensor]) -> Tensor:
        """Flat observations are fed whole. Images are joined here, from some of `distinct`."""
        if self.spaces.is_image:  # GPUs cannot split int64, and float64 holds every row's number.
            picked = tf.cast(pick(tf.cast(self.images.rows, tf.float64)), tf.int64)
            return join_images(self.images.words, picked, self.spaces)

        def read(part: Part) -> Array:
            return stacks.join(part.batch.frames.take(rows(part), 0), 2)

        return self._per_step(name, self.spaces.observation, self.spaces.dtype, read)

    @functools.cached_property
    def raw_observations(self) -> Tensor:
        return self._raw("ob", lambda p: p.take(p.batch.stacks), lambda x: self.pairs(x)[0])

    @functools.cached_property
    def raw_next_observations(self) -> Tensor:
        """o′_t as the environment gives it, `[B, T, *observation]`."""
        final_obs = self.config.final_obs

        def rows(part: Part) -> Array:
            return part.take(part.batch.next_stacks if final_obs else part.batch.stacks[:, 1:])

        return self._raw("next_ob", rows, lambda x: self.pairs(x)[1])

    @functools.cached_property
    def next_observations(self) -> Tensor:
        """o′_t, standardised."""
        return self.normalise(self.raw_next_observations)

    @functools.cached_property
    def raw_distinct(self) -> Tensor:
        """`distinct`, as the environment gives them."""
        return self._raw("distinct", lambda part: part.distinct(self.config.final_obs), tf.identity)

    @functools.cached_property
    def distinct(self) -> Tensor:
        """Every o_t and o′_t, standardised, and each only once: `[B, S, *observation]`.

        A network that is needed on both runs on this, and `pairs` then sorts its outputs.
        """
        return self.normalise(self.raw_distinct)

    def pairs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """From `[B, S, …]` values of `distinct`, those of o_t and of o′_t: `[B, T, …]` each."""
        if not self.config.final_obs:
            return without_last(x), without_first(x)
        current = tf.split(x, tf.stack([self.shape[1], -1]), 1, 2)[0]
        current.set_shape(x.shape)
        rows = tf.reshape(x, [-1, *x.shape[2:]])
        # `convert_to_tensor` keeps a sparse gradient from reaching layers that need a dense one.
        dense = tf.custom_gradient(lambda y: (tf.identity(y), tf.convert_to_tensor))
        return current, tf.gather(dense(rows), self._next_places)

    @functools.cached_property
    def _next_places(self) -> Tensor:
        return self._per_step("next_places", (), np.int64, Part.next_places)

    def on_observations(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        # On `distinct`, it shares work with the networks that read o′ too.
        shares = self.spaces.is_image or self.config.feat_sharedWpol
        return self.pairs(network(self.distinct))[0] if shares else network(self.observations)

    def standardise(
        self, raw: Tensor, mean: Tensor, deviation: Tensor, limit: float = math.inf
    ) -> Tensor:
        source = Standardised(raw, mean, deviation, limit)
        self.context.sources[result := source.tensor()] = source
        return result

    # What comes with them

    @functools.cached_property
    def starts(self) -> Tensor:
        return self.field("starts", (), np.bool_)

    @functools.cached_property
    def ends(self) -> Tensor:
        """`[B, T]`, true where the step ended an episode."""
        return self.field("ends", (), np.bool_)

    @functools.cached_property
    def previous_actions(self) -> Tensor:
        return self.extra("previous_actions", self.spaces.actions.shape, self.spaces.actions.dtype)

    @functools.cached_property
    def previous_rewards(self) -> Tensor:
        return self.extra("previous_rewards")

    def _info(self, name: str, stacks_field: str) -> Tensor:
        if name not in self.spaces.info:
            raise UsageError(f"To read info[{name!r}], name it in the `Method`'s `info`.")

        def read(part: Part) -> Array:
            rows = part.take(getattr(part.batch, stacks_field))[..., -1]
            return part.batch.info_tables[name][rows]

        return self._per_step("info", self.spaces.info[name].shape, np.float32, read)

    def info(self, name: str) -> Tensor:
        return self._info(name, "stacks")

    def next_info(self, name: str) -> Tensor:
        """The entry of `info` that the step returned, `[B, T, n]`."""
        return self._info(name, "next_stacks")

    def state(self, size: int) -> Tensor:
        def read(part: Part) -> Array:
            assert part.batch.states is not None
            return part.batch.states[part.envs, part.times // self.config.nsteps_per_seg]

        return self._feed("state", [None, size], np.float32, read)

    def recorded(self, name: str, size: int, compute: Callable[[], Tensor]) -> Tensor:
        return self.extra(name, [size])

    # Randomness

    @functools.cached_property
    def _seeds(self) -> Tensor:
        return self._per_step("seeds", (), np.uint32, lambda part: part.take(part.draws.seeds))

    def normal(self, name: str, *shape: int) -> Tensor:
        """Standard normal noise, `[B, T, *shape]`, new in every epoch."""
        return self.replaceable.setdefault(f"noise/{name}", noise.normal(self._seeds, name, shape))

    def uniform(self, name: str, *shape: int) -> Tensor:
        """Noise between 0 and 1, likewise."""
        return self.replaceable.setdefault(f"noise/{name}", noise.uniform(self._seeds, name, shape))

    def minibatch_key(self, name: str) -> Tensor:
        """A key for `tf.random.stateless_…`, the same for all parts of a minibatch."""
        salt = np.array([0, zlib.crc32(name.encode())])
        return self._feed("key", [2], np.int64, lambda part: part.draws.shared_key + salt)

    # Beyond one run of the graph

    def per_rollout(self, name: str, tensor: Tensor) -> Tensor:
        """Marks `[B, T, …]` values that training cannot change.

        They are computed once, with the rewards, and fed in every epoch.
        """
        self.replaceable[name] = self.kept_for_rollout[name] = tf.stop_gradient(tensor)
        return self.replaceable[name]

    def whole_minibatch(self, tensor: Tensor) -> Tensor:
        """`[B, T, D]` values of all the minibatch's N transitions: `[N, D]`, without gradient."""
        whole = tf.placeholder(tensor.dtype, [None, *tensor.shape[2:]], "whole_minibatch")
        self.gathered[whole] = tensor
        return whole

    @functools.cached_property
    def positions(self) -> Tensor:
        """`[B, T]`, each transition's row in `whole_minibatch`."""

        def read(part: Part) -> Array:
            return part.first_position + np.arange(part.size).reshape(-1, part.length)

        return self._per_step("positions", (), np.int64, read)
