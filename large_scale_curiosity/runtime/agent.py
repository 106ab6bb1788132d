"""The graph as functions of batches: score one, or take a gradient step on it."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..batch import Batch
from ..config import Config
from ..errors import Diverged, UsageError
from ..graph.components import is_stepwise
from ..graph.descent import Descent
from ..graph.framework import Tensor
from ..graph.rewards import METHODS
from ..interfaces import Array, Comm, Spaces
from ..maths import seeding
from ..maths.moments import Moments
from ..parts import Draws, Part
from ..reports.timing import Stopwatch
from .actor import Actor
from .feeding import Feeder
from .session import Feed, Session


class Agent:
    """Owns the Session. It is also the `Runner` that a method's hooks are given.

    Attributes:
        rng: The randomness of the method's hooks.
        after_part: Called after each part of a batch. It may raise, to drop the work.
    """

    def __init__(
        self,
        config: Config,
        spaces: Spaces,
        cores: int,
        comm: Comm | None = None,
        with_policy: bool = True,
    ) -> None:
        self.config = config
        self.comm = comm or Comm()
        self.stopwatch = Stopwatch()
        self.session = Session(config, spaces, cores, self.stopwatch, with_policy)
        self.model = self.session.model
        self.hooks = self.model.reward.hooks
        self.feeder = Feeder(self.session)
        self.rng = seeding.stream(config.seed, self.comm.rank, "method")
        self.after_part: Callable[[], None] = lambda: None
        self._whole_segments = not is_stepwise(config)

    @functools.cached_property
    def actor(self) -> Actor:
        return Actor(self.session, self.feeder.part_size, self.feeder.smallest_part)

    def run(self, fetches: Any, feed: Feed | None = None) -> Any:
        return self.session.run(fetches, feed)

    def assign(self, values: Mapping[str, Any]) -> None:
        self.session.set_values(values)

    def score(self, batch: Batch, memory: Any, rng: np.random.Generator) -> tuple[Array, Any]:
        """The bonus `[B, T]`, and the method's memory after this batch. It trains nothing.

        What training will reuse, such as random features, is added to the batch.
        """
        ops, shape = self.model.reward, (batch.envs, batch.steps)
        tensors = {} if ops.reward is None else {"the reward": ops.reward}
        found = self.evaluate(batch, tensors | self.model.inputs.kept_for_rollout, rng)
        reward = found.pop("the reward") if tensors else np.zeros(shape, np.float32)
        batch.extras |= found
        bonus, memory = self.hooks.score(batch, reward, memory)
        if np.shape(bonus) != shape:
            raise UsageError(
                f"--method {self.config.method}: the bonus must have the shape [B, T], which is "
                f"{list(shape)} here, but has {list(np.shape(bonus))}."
            )
        return np.asarray(bonus, np.float32), memory

    def evaluate(
        self, batch: Batch, tensors: Mapping[str, Tensor], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """`[B, T, …]` tensors of the method's graph, over a whole batch."""
        if not tensors:
            return {}
        keep_time = self.model.reward.looks_ahead or not METHODS.of(self.config).stepwise
        parts = self.feeder.cut(Part.whole(batch, Draws.of(batch, rng or self.rng)), keep_time)
        results = self.feeder.run(list(tensors.values()), parts, [{}] * len(parts))
        found: dict[str, Array] = {}
        for part, values in zip(parts, results, strict=True):
            for name, value in zip(tensors, values, strict=True):
                if value.shape[:2] != (wanted := (len(part.envs), part.length)):
                    raise UsageError(
                        f"--method {self.config.method}: {name} must have the shape [B, T, …], "
                        f"with {list(wanted)} here, but has {list(value.shape)}."
                    )
                if name not in found:
                    found[name] = np.empty((batch.envs, batch.steps, *value.shape[2:]), value.dtype)
                found[name][part.index] = value
            self.after_part()
        return found

    def _cut(self, minibatch: Part, settings: Feed) -> tuple[list[Part], list[float], Feed]:
        """A minibatch's parts, each one's share of it, and what they are all fed."""
        parts = self.feeder.cut(minibatch, self._whole_segments)
        if gathered := self.model.inputs.gathered:
            results = self.feeder.run(list(gathered.values()), parts, [{}] * len(parts))
            wholes = [np.concatenate([*map(np.concatenate, v)]) for v in zip(*results, strict=True)]
            settings = {**settings, **dict(zip(gathered, wholes, strict=True))}
        return parts, [part.size / minibatch.size for part in parts], settings

    def measure(self, minibatch: Part, scalars: Mapping[str, Tensor]) -> dict[str, float]:
        """The means of scalars over a minibatch."""
        parts, shares, feed = self._cut(minibatch, {})
        results = list(self.feeder.run(list(scalars.values()), parts, [feed] * len(parts)))
        return dict(zip(scalars, np.dot(shares, results).tolist(), strict=True))

    def step(self, descent: Descent, minibatch: Part, settings: Feed) -> dict[str, float]:
        """One Adam step on a minibatch. Returns the log columns, as they were before it."""
        gradients, log = self.gradient(descent, minibatch, settings, apply=self.comm.size == 1)
        for name, value in log.items():
            if not math.isfinite(value):
                raise Diverged(f"Training diverged: opt_{name} is {value}.")
        if gradients is not None:
            feed = dict(zip(descent.gradients, gradients, strict=True))
            self.session.call([descent.apply], [*feed, *settings])(*gradients, *settings.values())
        return log

    def gradient(
        self, descent: Descent, minibatch: Part, settings: Feed, apply: bool = False
    ) -> tuple[list[Array] | None, dict[str, float]]:
        """The gradient of a minibatch's loss, averaged over ranks, and its log columns.

        With `apply`, a gradient that the last part completes on the device stays there: that
        run takes the step too, and None comes back.
        """
        parts, shares, common = self._cut(minibatch, settings)
        feeds = [{**common, descent.share: share / self.comm.size} for share in shares]
        logs, total = [], None

        def run(wanted: Sequence[Any], which: slice) -> None:
            nonlocal total
            for found in self.feeder.run([*wanted, *descent.logged], parts[which], feeds[which]):
                logs.append(found[len(wanted) :])
                if wanted is descent.gradients and total is None:
                    total = [np.asarray(gradient) for gradient in found[: len(wanted)]]
                elif wanted is descent.gradients:
                    for running, gradient in zip(total or (), found, strict=False):
                        running += gradient
                self.after_part()

        if descent.accumulate is None and len(parts) > 1:  # Threads, whose results add up here.
            run(descent.gradients, slice(None))
        else:
            if len(parts) > 1:
                run([descent.accumulate], slice(-1))
            run([descent.apply] if apply else descent.gradients, slice(-1, None))
        if total is not None:
            with self.stopwatch("exchange"):
                self.comm.sum_in_place(total)
        return total, self._join_logs(logs, shares) if descent.logged else {}

    def _join_logs(self, logs: list[list[Array]], shares: list[float]) -> dict[str, float]:
        means, extremes, *moments = zip(*logs, strict=True)
        joined = dict(zip(self.model.means, (shares @ np.array(means)).tolist(), strict=True))
        for name, values in zip(self.model.extremes, zip(*extremes, strict=True), strict=True):
            joined[name] = float(min(values) if name.endswith("_min") else max(values))
        if moments:
            each = (
                Moments(mean.astype(float), variance.astype(float), share)
                for mean, variance, share in zip(*moments, shares, strict=True)
            )
            joined["feat_var"] = float(functools.reduce(Moments.merge, each).variance.mean())
        return joined

    def descend(self, descent: Descent, feed: Feed) -> None:
        """One step of a method's own optimiser, on a small batch that it feeds."""
        feed = {**feed, descent.share: 1 / self.comm.size}
        if self.comm.size > 1:
            gradients = [np.asarray(gradient) for gradient in self.run(descent.gradients, feed)]
            self.comm.sum_in_place(gradients)
            feed |= dict(zip(descent.gradients, gradients, strict=True))
        self.run(descent.apply, feed)
