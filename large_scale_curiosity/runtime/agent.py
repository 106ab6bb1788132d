"""The graph as functions of arrays: act, score, and take a gradient step."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..config import Config
from ..errors import RunError
from ..graph.descent import Descent
from ..graph.framework import Tensor
from ..interfaces import Array, Batch, Comm, Spaces
from ..maths import seeding
from ..maths.moments import Moments
from ..reports.timing import Stopwatch
from . import parts
from .parts import Stretches
from .session import Feed, Session

_LARGEST_UPLOAD = 2**31  # Bytes of frames that we keep on a GPU.
_SMALLEST_ACTING_PART = 8


def part_size(config: Config, spaces: Spaces, on_gpu: bool) -> int:
    """Transitions in one run of the graph: enough to fill the device, few enough to fit it."""
    if on_gpu or not spaces.is_image:
        return 512 if config.decodes_pixels else 2048
    if config.decodes_pixels:
        return 32
    # An LSTM reads its weights again at every step, so it wants many segments at once.
    return 1024 if config.recurrent else 256


class Agent:
    """Owns the Session. It is also the `Runner` that a method's hooks are given.

    Attributes:
        rng: The randomness of learning. Acting and scoring are handed their own, so that
            an evaluation in the middle of a run leaves the run as it was.
    """

    def __init__(
        self,
        config: Config,
        spaces: Spaces,
        cores: int,
        comm: Comm | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.config = config
        self.comm = comm or Comm()
        self.stopwatch = stopwatch or Stopwatch()
        self.session = Session(config, spaces, cores, self.stopwatch)
        self.model = self.session.model
        self.rng = seeding.stream(config.seed, self.comm.rank, "learning")
        self.part_size = part_size(config, spaces, self.session.on_gpu)

    def run(self, fetches: Any, feed: Feed | None = None) -> Any:
        return self.session.run(fetches, feed)

    def act(self, observed: Mapping[str, Array], rng: np.random.Generator) -> dict[str, Array]:
        """The actor's outputs for named `[B, …]` arrays."""
        inputs, outputs = self.model.actor.inputs, self.model.actor.outputs
        fed = {
            inputs.feeds[name]: array for name, array in observed.items() if name in inputs.feeds
        }
        envs = len(next(iter(fed.values())))
        count = max(1, min(self.session.lanes, envs // _SMALLEST_ACTING_PART))
        size = min(math.ceil(envs / count), self.part_size)
        feeds = [
            {tensor: array[first : first + size] for tensor, array in fed.items()}
            | {inputs.key: seeding.graph_key(rng)}
            for first in range(0, envs, size)
        ]
        if len(feeds) == 1:  # Handing it to a lane would take as long as running it.
            found: dict[str, Array] = self.session.run(outputs, feeds[0], in_lane=True)
            return found
        results = list(self.session.run_each(outputs, feeds))
        return {name: np.concatenate([result[name] for result in results]) for name in outputs}

    def upload(self, batch: Batch) -> None:
        """Sends a rollout's frames to the device once, if they fit, for all runs to pick from."""
        frames, inputs = batch.arrays["frames"], self.model.inputs
        if frames.nbytes <= _LARGEST_UPLOAD:
            self.run(inputs.upload, {inputs.rollout_frames: frames.reshape(-1, *frames.shape[2:])})
            rows = np.arange(frames.shape[0] * frames.shape[1])
            batch.arrays["frame_rows"] = rows.reshape(frames.shape[:2])

    def score(self, batch: Batch, rng: np.random.Generator) -> Array:
        """The intrinsic reward, `[B, T]`. It trains nothing.

        What training will reuse, such as random features, is added to the batch.
        """
        reward = self.model.reward
        tensors = {"reward": reward.reward, **self.model.inputs.kept_for_rollout}
        found = self.evaluate(batch, tensors, rng)
        rewards = reward.combine(found.pop("reward"))
        batch.arrays |= found
        return rewards

    def evaluate(
        self, batch: Batch, tensors: Mapping[str, Tensor], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """`[B, T, …]` or `[B, T + 1, …]` tensors of the reward's graph, over a whole batch."""
        keep_time = self.model.reward.looks_ahead
        pieces = parts.cut(parts.whole(batch), self.part_size, self.session.lanes, keep_time)
        feeds = self._feeds(batch, pieces, _Keys(rng or self.rng, len(pieces)))
        found: dict[str, Array] = {}
        for piece, result in zip(pieces, self.session.run_each(dict(tensors), feeds), strict=True):
            for name, value in result.items():
                extra = value.shape[1] - piece.length
                if name not in found:
                    shape = (batch.envs, batch.steps + extra, *value.shape[2:])
                    found[name] = np.empty(shape, value.dtype)
                found[name][piece.index(extra)] = value
        return found

    def _feeds(
        self, batch: Batch, pieces: list[Stretches], keys: "_Keys"
    ) -> Iterator[dict[Tensor, Any]]:
        inputs, position = self.model.inputs, 0
        names = inputs.feeds.keys() & batch.arrays.keys()
        names -= {"frames"} if "frame_rows" in names else set()
        for piece, key in zip(pieces, keys.parts, strict=True):
            feed = {inputs.feeds[name]: piece.take(batch, name) for name in sorted(names)}
            if batch.states is not None:
                segment = piece.times // self.config.nsteps_per_seg
                feed[inputs.feeds["state"]] = batch.states[piece.envs, segment]
            positions = np.arange(position, position + piece.size).reshape(-1, piece.length)
            position += piece.size
            yield feed | {
                inputs.positions: positions,
                inputs.key: key,
                inputs.shared_key: keys.shared,
            }

    def _minibatch_feeds(
        self, batch: Batch, minibatch: Stretches, settings: Feed
    ) -> tuple[list[float], Iterator[dict[Tensor, Any]]]:
        """Each part's share of the minibatch, and its feed."""
        pieces = parts.cut(minibatch, self.part_size, self.session.lanes, self.config.recurrent)
        keys, common = _Keys(self.rng, len(pieces)), dict(settings)
        if gathered := self.model.inputs.gathered:
            results = list(
                self.session.run_each(list(gathered.values()), self._feeds(batch, pieces, keys))
            )
            for whole, values in zip(gathered, zip(*results, strict=True), strict=True):
                common[whole] = np.concatenate([v.reshape(-1, *v.shape[2:]) for v in values])
        shares = [piece.size / minibatch.size for piece in pieces]
        return shares, (feed | common for feed in self._feeds(batch, pieces, keys))

    def measure(
        self, batch: Batch, minibatch: Stretches, scalars: Mapping[str, Tensor]
    ) -> dict[str, float]:
        """The means of scalars over a minibatch."""
        shares, feeds = self._minibatch_feeds(batch, minibatch, {})
        return _weighted_means(list(self.session.run_each(dict(scalars), feeds)), shares)

    def gradient(
        self, descent: Descent, batch: Batch, minibatch: Stretches, settings: Feed
    ) -> tuple[list[Array] | None, dict[str, float]]:
        """The gradient of a minibatch's loss, averaged over ranks, and its log columns.

        On a GPU with nothing to add up, the gradient stays there: the step is taken at once,
        and None comes back.
        """
        model = self.model
        shares, feeds = self._minibatch_feeds(batch, minibatch, settings)
        at_once = self.session.on_gpu and len(shares) == 1 and self.comm.size == 1
        logged = (model.means, model.extremes, model.feature_moments)
        fetches = (
            descent.apply if at_once else descent.gradients,
            logged if descent is model.descent else (),
        )
        weighted = (
            feed | {descent.share: share / self.comm.size}
            for feed, share in zip(feeds, shares, strict=True)
        )
        total, logs = None, []
        for gradients, log in self.session.run_each(fetches, weighted):
            logs.append(log)
            if total is None:
                total = gradients and [np.asarray(gradient) for gradient in gradients]
            else:
                for running, gradient in zip(total, gradients, strict=True):
                    running += gradient
        if total is not None:
            with self.stopwatch("exchange"):
                self.comm.sum_in_place(total)
        return total, _join_logs(logs, shares) if logs[0] else {}

    def step(
        self, descent: Descent, batch: Batch, minibatch: Stretches, settings: Feed
    ) -> dict[str, float]:
        """One Adam step on a minibatch. Returns the log columns, as they were before it."""
        gradients, log = self.gradient(descent, batch, minibatch, settings)
        for name, value in log.items():
            if not math.isfinite(value):
                raise RunError(f"Training diverged: opt_{name} is {value}. Try a lower --lr.")
        if gradients is not None:
            self.run(
                descent.apply, dict(zip(descent.gradients, gradients, strict=True)) | {**settings}
            )
        return log

    def descend(self, descent: Descent, feed: Feed) -> None:
        """One step of a method's own optimiser, on a small batch that it feeds."""
        feed = {**feed, descent.share: 1 / self.comm.size}
        if self.comm.size > 1:
            gradients = self.session.run(descent.gradients, feed, in_lane=True)
            self.comm.sum_in_place(gradients)
            feed = dict(zip(descent.gradients, gradients, strict=True))
        self.session.run(descent.apply, feed, in_lane=True)


class _Keys:
    """The random keys of one pass: one for each part, and one that they share."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.shared = seeding.graph_key(rng)
        self.parts = [seeding.graph_key(rng) for _ in range(count)]


def _weighted_means(results: list[dict[str, Any]], shares: list[float]) -> dict[str, float]:
    return {name: float(np.dot([part[name] for part in results], shares)) for name in results[0]}


def _join_logs(logs: list[Any], shares: list[float]) -> dict[str, float]:
    means, extremes, moments = zip(*logs, strict=True)
    joined = _weighted_means(list(means), shares)
    for name in extremes[0]:
        joined[name] = float(
            (min if name.endswith("_min") else max)(part[name] for part in extremes)
        )
    if moments[0]:
        each = (
            Moments(mean.astype(float), variance.astype(float), share)
            for (mean, variance), share in zip(moments, shares, strict=True)
        )
        joined["feat_var"] = float(functools.reduce(Moments.merge, each).variance.mean())
    return joined
