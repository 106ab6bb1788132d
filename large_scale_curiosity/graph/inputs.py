"""What every network reads: placeholders, observations, randomness and settings."""

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..config import Config
from ..interfaces import Spaces
from . import distributions
from .changes import Changes, Normalise, Pick
from .framework import Tensor, tf
from .layers import Layers, Style, linear
from .networks import CONVOLUTIONS, View
from .observations import observation_statistics, stack_frames

T = TypeVar("T")

_MOST_MOTION = 0.2  # Above this, plain convolutions are as fast as those of `Changes`.


class Observed:
    """T observations of B environments: all that a policy needs.

    Attributes:
        feeds: Tensors by the name of the `Batch` array that feeds them.
        raw_observations: `[B, T, *observation]`, as the environment gives them.
        key: Seeds `normal` and `uniform`; it differs for every run of the graph.
    """

    raw_observations: Tensor

    def __init__(self, config: Config, spaces: Spaces, style: Style) -> None:
        self.config = config
        self.spaces = spaces
        self.style = style
        self.feeds: dict[str, Tensor] = {}
        self._built: dict[Callable[..., Any], Any] = {}
        self.key = self._new_key()

    def _new_key(self) -> Tensor:
        return tf.placeholder(tf.int64, [2], "key")

    def placeholder(self, name: str, shape: Sequence[int] = (), dtype: Any = np.float32) -> Tensor:
        """The `Batch` array of that name, `[B, time, *shape]`."""
        if name not in self.feeds:
            self.feeds[name] = tf.placeholder(dtype, [None, None, *shape], name)
        return self.feeds[name]

    def per_observation(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        """A record that came with each of the T observations, `[B, T, *shape]`."""
        raise NotImplementedError

    def layers(self, scope: str, first: Mapping[str, int] | None = None) -> Layers:
        return Layers(scope, self.style, first)

    def once(self, build: Callable[[Any], T]) -> T:
        """`build(self)`, built once however many parts of the graph ask for it."""
        if build not in self._built:
            self._built[build] = build(self)
        result: T = self._built[build]
        return result

    def has_built(self, build: Callable[[Any], Any]) -> bool:
        return build in self._built

    def normalise(self, raw: Tensor) -> Tensor:
        """(ob − ob_mean) / ob_std."""
        return self._normalise_some(tf.cast(raw, tf.float32), linear)

    def _normalise_some(self, pixels: Tensor, pick: Pick) -> Tensor:
        mean, deviation = observation_statistics(self.spaces)
        return (pixels - pick(mean)) / deviation

    @functools.cached_property
    def observations(self) -> Tensor:
        """o_t, normalised: `[B, T, *observation]`."""
        return self.normalise(self.raw_observations)

    @functools.cached_property
    def shape(self) -> Tensor:
        """`[B, T]`, as an int32 vector."""
        return tf.shape(self.raw_observations)[:2]

    @functools.cached_property
    def continues(self) -> Tensor:
        """`[B, T, 1]`: 0 where o_t begins an episode, and 1 elsewhere."""
        return 1 - tf.cast(self.per_observation("starts", (), np.bool_), tf.float32)[..., None]

    def state(self, size: int) -> Tensor:
        """The recurrent state before the first observation, `[B, size]`."""
        zeros = tf.zeros([self.shape[0], size])
        self.feeds["state"] = tf.placeholder_with_default(zeros, [None, size], "state")
        return self.feeds["state"]

    def encode(self, actions: Tensor) -> Tensor:
        return distributions.encode(self.spaces.actions, actions)

    def key_for(self, name: str, key: Tensor | None = None) -> Tensor:
        """A key of its own for the draw of that name."""
        salt = tf.constant([0, zlib.crc32(name.encode())], tf.int64)
        return (self.key if key is None else key) + salt


class Acting(Observed):
    """The inputs for choosing actions.

    All but the observations have defaults, so that a program which imports the saved graph
    need feed only `ph_ob`.
    """

    def __init__(self, config: Config, spaces: Spaces, style: Style) -> None:
        super().__init__(config, spaces, style)
        frames = self.placeholder("frames", spaces.frame, spaces.dtype)
        stacks = stack_frames(frames, self.placeholder("ages", (), np.int64), spaces)
        shape = [None, None, *spaces.observation]
        self.raw_observations = tf.placeholder_with_default(stacks, shape, "ob")
        self.feeds["observations"] = self.raw_observations

    def _new_key(self) -> Tensor:
        bounds = {"minval": tf.constant(0, tf.int64), "maxval": tf.constant(2**62, tf.int64)}
        return tf.placeholder_with_default(tf.raw_ops.RandomUniformInt(shape=[2], **bounds), [2])

    def per_observation(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        if name not in self.feeds:
            zeros = tf.zeros(tf.concat([self.shape, tf.constant(shape, tf.int32)], 0), dtype)
            self.feeds[name] = tf.placeholder_with_default(zeros, [None, None, *shape], name)
        return self.feeds[name]


class Inputs(Observed):
    """T transitions (o_t, a_t, o_{t+1}) of B environments, for rewards and losses.

    A run of the graph sees only a part of a rollout or a minibatch. A loss that is a mean
    over transitions need not know; one that compares them uses `whole_minibatch`.

    Attributes:
        raw_sequence: `[B, T + 1, *observation]`, with the observation that follows.
        raw_actions: `[B, T, *action]`, as the policy drew them.
        actions: The same, as networks read them: `[B, T, A]`.
        shared_key: A key that is the same for all parts of a minibatch.
        positions: `[B, T]`, each transition's row in `whole_minibatch`.
    """

    def __init__(self, config: Config, spaces: Spaces, style: Style) -> None:
        super().__init__(config, spaces, style)
        self.kept_for_rollout: dict[str, Tensor] = {}
        self.gathered: dict[Tensor, Tensor] = {}
        self.shared_key = tf.placeholder(tf.int64, [2], "shared_key")
        self.positions = self.placeholder("positions", (), np.int64)
        self.raw_actions = self.placeholder("actions", spaces.actions.shape, spaces.actions.dtype)
        self.actions = self.encode(self.raw_actions)
        self.shape = tf.shape(self.raw_actions)[:2]
        stacks = stack_frames(self._frames(), self.placeholder("ages", (), np.int64), spaces)
        shape = [None, None, *spaces.observation]
        self.raw_sequence = tf.placeholder_with_default(stacks, shape, "sequence")
        self.feeds["observations"] = self.raw_sequence
        self.raw_observations = self.raw_sequence[:, :-1]

    def _frames(self) -> Tensor:
        """The part's frames: fed, or else picked from a rollout that `upload` put on the device."""
        frame, dtype = self.spaces.frame, self.spaces.dtype
        resident = tf.Variable(
            tf.zeros([0, *frame], dtype),
            trainable=False,
            collections=[tf.GraphKeys.LOCAL_VARIABLES],
            name="resident_frames",
            shape=[None, *frame],
        )
        self.rollout_frames = tf.placeholder(dtype, [None, *frame], "rollout_frames")
        self.upload = resident.assign(self.rollout_frames, read_value=False)
        picked = tf.gather(resident, self.placeholder("frame_rows", (), np.int64))
        self.feeds["frames"] = tf.placeholder_with_default(picked, [None, None, *frame], "frames")
        return self.feeds["frames"]

    @functools.cached_property
    def sequence(self) -> Tensor:
        """o_0 to o_T, normalised: `[B, T + 1, *observation]`."""
        return self.normalise(self.raw_sequence)

    @functools.cached_property
    def view(self) -> View:
        """`sequence`, in the form that `networks.encoder` reads fastest."""
        return self.view_of(self.raw_sequence, self._normalise_some)

    def view_of(self, raw: Tensor, normalise: Normalise) -> View:
        """Other observations `[B, time, …]`, in that form."""
        if self._little_changes:
            return Changes(raw, normalise, CONVOLUTIONS)
        return normalise(tf.cast(raw, tf.float32), linear)

    @property
    def _little_changes(self) -> bool:
        return self.style.for_cpu and self.spaces.is_image and self.spaces.motion < _MOST_MOTION

    @functools.cached_property
    def newest_frames(self) -> Tensor:
        """The newest frame of o_0 to o_T, not normalised: `[B, T + 1, *frame]`."""
        return self.raw_sequence[..., -self.spaces.frame[-1] :]

    def per_observation(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        return self.placeholder(name, shape, dtype)[:, :-1]

    def normal(self, name: str, *shape: int) -> Tensor:
        """Standard normal noise, `[B, T, *shape]`."""
        return self._noise(tf.random.stateless_normal, name, shape)

    def uniform(self, name: str, *shape: int) -> Tensor:
        """Noise in [0, 1), `[B, T, *shape]`."""
        return self._noise(tf.random.stateless_uniform, name, shape)

    def _noise(self, draw: Callable[..., Tensor], name: str, shape: Sequence[int]) -> Tensor:
        full_shape = tf.concat([self.shape, tf.constant(shape, tf.int32)], 0)
        noise = self.feeds[f"noise/{name}"] = draw(full_shape, self.key_for(name))
        noise.set_shape([None, None, *shape])
        return noise

    def per_rollout(self, name: str, tensor: Tensor) -> Tensor:
        """Marks `[B, T or T + 1, …]` values that training cannot change.

        They are computed once, with the rewards, and fed in every epoch.
        """
        self.feeds[name] = self.kept_for_rollout[name] = tf.stop_gradient(tensor)
        return self.feeds[name]

    def whole_minibatch(self, tensor: Tensor) -> Tensor:
        """`[B, T, D]` values of all the minibatch's N transitions: `[N, D]`, without gradient."""
        whole = tf.placeholder(tensor.dtype, [None, *tensor.shape[2:]], "whole_minibatch")
        self.gathered[whole] = tensor
        return whole
