"""Running moments that are kept in variables, so that a checkpoint's weights bring them along."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from ..maths.moments import Moments
from .framework import Tensor, tf
from .runner import Runner


class MomentVariables:
    """The float64 variables `<scope>/mean`, `/variance` and `/count`."""

    def __init__(self, scope: str, shape: Sequence[int]) -> None:
        prior = Moments()
        start = Moments(np.full(shape, prior.mean), np.full(shape, prior.variance), prior.count)
        self._variables = {
            name: tf.Variable(np.float64(value), trainable=False, name=f"{scope}/{name}")
            for name, value in asdict(start).items()
        }

    def tensors(self) -> tuple[Tensor, Tensor]:
        """The mean and the variance, in float32."""
        mean, variance = (tf.cast(self._variables[k], tf.float32) for k in ("mean", "variance"))
        return mean, variance

    def set(self, runner: Runner, moments: Moments) -> None:
        runner.assign({v.op.name: getattr(moments, name) for name, v in self._variables.items()})

    def add(self, runner: Runner, seen: Moments, never_narrower: bool = False) -> Moments:
        """Takes in what every rank has seen, and returns the new moments."""
        before = Moments(**runner.run(self._variables))
        merged = before.merge(seen.over_ranks(runner.comm))
        if never_narrower:
            merged = replace(merged, variance=np.maximum(merged.variance, before.variance))
        self.set(runner, merged)
        return merged
