"""Learning curves, and the statistics of several seeds' curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal, stats

from ..interfaces import Array

_GRID_POINTS = 500
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Curve:
    """One run's values of a column, against `unit`: frames, or steps where there are no frames.

    `updates` gives the update of each value, since a column such as `eval_mean` skips most.
    """

    game: str
    method: str
    x: Array
    y: Array
    unit: str = "frames"
    updates: Array | None = None

    def final_score(self, last: int) -> float:
        """The mean over the `last` updates that end with the latest value."""
        updates = np.arange(len(self.y)) if self.updates is None else self.updates
        return float(self.y[updates > updates[-1] - last].mean())

    def begins_with(self, other: Curve) -> bool:
        count = len(other.x)
        return np.array_equal(self.x[:count], other.x) and np.array_equal(self.y[:count], other.y)


def grouped(curves: Sequence[Curve]) -> dict[str, dict[str, list[Curve]]]:
    """By game, then by method."""
    groups: dict[str, dict[str, list[Curve]]] = {}
    for curve in sorted(curves, key=lambda curve: (curve.game, curve.method)):
        groups.setdefault(curve.game, {}).setdefault(curve.method, []).append(curve)
    return groups


def smoothed(values: Array, share: float) -> Array:
    """The paper's cubic Savitzky–Golay filter, with a window of `share` of the values."""
    window = min(int(len(values) * share) | 1, len(values))
    return np.asarray(signal.savgol_filter(values, window, 3)) if window > 4 else values


def band(seeds: Sequence[Curve], smooth: float) -> tuple[Array, Array, Array]:
    """x, the mean and its standard error, as far as the shortest seed goes."""
    end = min(seed.x[-1] for seed in seeds)
    x = np.linspace(min(max(seed.x[0] for seed in seeds), end), end, _GRID_POINTS)
    ys = np.array([np.interp(x, seed.x, smoothed(seed.y, smooth)) for seed in seeds])
    return x, ys.mean(0), stats.sem(ys) if len(seeds) > 1 else np.zeros_like(x)


def interquartile_mean(scores: Array, axis: int = -1) -> Array:
    return np.asarray(stats.trim_mean(scores, 0.25, axis))


def bootstrap_interval(scores: Array, statistic: object = np.mean) -> tuple[float, float]:
    """The 95% percentile interval of a statistic, the same every time. It needs two scores."""
    if np.ptp(scores) == 0:
        return float(scores[0]), float(scores[0])
    low, high = stats.bootstrap(
        (scores,), statistic, n_resamples=_RESAMPLES, batch=500, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)
