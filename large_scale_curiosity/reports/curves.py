"""Learning curves, and the statistics of several seeds' curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal, stats

from ..interfaces import Array

_GRID_POINTS = 500
_RESAMPLES = 10_000
_ENOUGH_EPISODES = 100
_PAPERS_LAST = 20


@dataclass(frozen=True)
class Curve:
    """One run's values of a column, against `unit`: frames, or steps where there are no frames.

    Attributes:
        updates: The update of each value, from 0, since a column such as `eval_mean` skips most.
        episodes: The number of which each value is the mean, if it is such a mean.
    """

    game: str
    method: str
    x: Array
    y: Array
    updates: Array
    unit: str = "frames"
    episodes: Array | None = None

    def final_score(self, last: int | None, paper: bool = False) -> float:
        """The mean over the `last` updates that end with the latest value.

        By default those are a twentieth of the run, or a tenth if that leaves few episodes.
        """
        count = self.updates[-1] + 1
        within = self.updates >= count - (last or (_PAPERS_LAST if paper else count / 20))
        if self.episodes is None or paper:
            return float(self.y[within].mean() if within.any() else self.y[-1])
        if not last and self.episodes[within].sum() < _ENOUGH_EPISODES:
            within = self.updates >= count - math.ceil(count / 10)
        return float(np.average(self.y[within], weights=self.episodes[within]))

    def smoothed(self, share: float, paper: bool = False) -> Array:
        """A moving mean over `share` of the run, in which each episode counts the same.

        A window with few episodes widens, to a fifth of the run at most. The paper's way is a
        cubic Savitzky–Golay filter. Neither leaves the range of the values.
        """
        if paper:
            window = min(int(len(self.y) * share) | 1, len(self.y))
            found = signal.savgol_filter(self.y, window, 3) if window > 4 else self.y
        else:
            found = self._moving_mean(share) if share else self.y
        return np.clip(found, self.y.min(), self.y.max())

    def _moving_mean(self, share: float) -> Array:
        weights = np.ones(len(self.y)) if self.episodes is None else self.episodes
        totals = np.cumsum([[0, *weights], [0, *(weights * self.y)]], 1)
        count = self.updates[-1] + 1

        def sums(reach: Array) -> Array:
            ends = self.updates.searchsorted(self.updates + reach, "right")
            return totals[:, ends] - totals[:, self.updates.searchsorted(self.updates - reach)]

        reach = np.full(len(self.y), int(share * count / 2))
        while self.episodes is not None:
            few = (sums(reach)[0] < _ENOUGH_EPISODES) & (reach < count // 10)
            if not few.any():
                break
            reach[few] = np.minimum(reach[few] + 1 + reach[few] // 8, count // 10)
        counted, summed = sums(reach)
        return np.asarray(summed / counted)

    def begins_with(self, other: Curve) -> bool:
        count = len(other.x)
        return np.array_equal(self.x[:count], other.x) and np.array_equal(self.y[:count], other.y)


def grouped(curves: Sequence[Curve]) -> dict[str, dict[str, list[Curve]]]:
    """By game, then by method."""
    groups: dict[str, dict[str, list[Curve]]] = {}
    for curve in sorted(curves, key=lambda curve: (curve.game, curve.method)):
        groups.setdefault(curve.game, {}).setdefault(curve.method, []).append(curve)
    return groups


def band(seeds: Sequence[Curve], smooth: float, paper: bool = False) -> tuple[Array, Array, Array]:
    """x, the mean and its standard error, as far as the shortest seed goes."""
    end = min(seed.x[-1] for seed in seeds)
    x = np.linspace(min(max(seed.x[0] for seed in seeds), end), end, _GRID_POINTS)
    ys = np.array([np.interp(x, seed.x, seed.smoothed(smooth, paper)) for seed in seeds])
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


def across_tasks(tasks: Sequence[Array]) -> tuple[float, float, float]:
    """The interquartile mean of all runs' scores, and its 95% stratified bootstrap interval.

    Each task's runs are drawn apart (Agarwal et al., 2021). A task with fewer has each repeated,
    so that all tasks count the same.
    """
    rng, common = np.random.default_rng(0), math.lcm(*map(len, tasks))

    def statistic(drawn: Sequence[Array]) -> Array:
        repeated = [runs.repeat(common // runs.shape[-1], -1) for runs in drawn]
        return interquartile_mean(np.concatenate(repeated, -1))

    resampled = [
        statistic([rng.choice(runs, (_RESAMPLES // 100, len(runs))) for runs in tasks])
        for _ in range(100)
    ]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(statistic(tasks)), float(low), float(high)
