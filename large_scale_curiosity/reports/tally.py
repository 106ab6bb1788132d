"""The log columns about finished episodes."""

import statistics
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..interfaces import Episode, State

_WINDOW = 100
_COUNTS = ("epcount", "tcount")
_SCORES = ("eprew", "eplen", "eprew_recent", "best_ext_ret")
_BEST_RECENT = "recent_best_ext_ret"
_EVALUATION = ("eval_mean", "eval_median", "eval_eplen")
_OURS = frozenset({*_COUNTS, *_SCORES, _BEST_RECENT, *_EVALUATION})


def evaluation_columns(episodes: Sequence[Episode]) -> dict[str, float]:
    scores, lengths = [e.score for e in episodes], [e.length for e in episodes]
    values = np.mean(scores), np.median(scores), np.mean(lengths)
    return dict(zip(_EVALUATION, map(float, values), strict=True))


class Tally:
    """Takes the episodes of all ranks, in the order in which they ended."""

    def __init__(self) -> None:
        self._last: list[list[float]] = []  # The score and length of the latest episodes.
        self._seen: dict[str, list[Any]] = {}
        self._columns: dict[str, Any] = dict.fromkeys(_SCORES) | dict.fromkeys(_COUNTS, 0)

    def add(self, episodes: Sequence[Episode], taken: Collection[str] = ()) -> dict[str, Any]:
        """Counts one rollout's episodes. Most columns keep their values if there are none.

        A summary named like one of these columns, or one in `taken`, becomes `env_<name>`.
        """
        scores, columns = [episode.score for episode in episodes], self._columns
        if episodes:
            self._last = (self._last + [[e.score, e.length] for e in episodes])[-_WINDOW:]
            columns["eprew"], columns["eplen"] = map(
                statistics.fmean, zip(*self._last, strict=True)
            )
            columns["eprew_recent"] = statistics.fmean(scores)
            best = columns["best_ext_ret"]
            columns["best_ext_ret"] = max(scores if best is None else [*scores, best])
            columns["epcount"] += len(episodes)
            columns["tcount"] += sum(episode.length for episode in episodes)
            self._add_summaries(episodes, _OURS.union(taken))
        return columns | {_BEST_RECENT: max(scores, default=None)}

    def _add_summaries(self, episodes: Sequence[Episode], taken: Collection[str]) -> None:
        """Numbers are averaged. Sets are joined, and `<name>_total` counts all members so far."""
        for key in dict.fromkeys(key for episode in episodes for key in episode.summary):
            values = [episode.summary[key] for episode in episodes if key in episode.summary]
            name = f"env_{key}" if key in taken else key
            if isinstance(values[0], set):
                self._columns[name] = sorted(set().union(*values))
                self._seen[name] = sorted({*self._seen.get(name, ()), *self._columns[name]})
                self._columns[f"{name}_total"] = len(self._seen[name])
            else:
                self._columns[name] = statistics.fmean(values)

    def get_state(self) -> State:
        return {"last": self._last, "seen": self._seen, "columns": self._columns}

    def set_state(self, state: State) -> None:
        self._last = state["last"]
        # JSON has made lists of any tuples in the sets.
        self._seen = {name: list(_tupled(members)) for name, members in state["seen"].items()}
        self._columns = {
            name: list(_tupled(value)) if isinstance(value, list) else value
            for name, value in state["columns"].items()
        }


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value
