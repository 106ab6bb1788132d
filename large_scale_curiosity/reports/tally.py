"""The log columns about finished episodes."""

import math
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
_LONGEST_LIST = 300  # Characters. Mario's 32 levels take 256.
_FORMULA_STARTS = tuple("=+-@")


def evaluation_columns(episodes: Sequence[Episode]) -> dict[str, float]:
    scores, lengths = [e.score for e in episodes], [e.length for e in episodes]
    values = np.mean(scores), np.median(scores), np.mean(lengths)
    return dict(zip(_EVALUATION, map(float, values), strict=True))


class Tally:
    """Takes the episodes of all ranks, in the order in which they ended."""

    def __init__(self) -> None:
        # The score and length of the latest episodes.
        self._last: tuple[tuple[float, int], ...] = ()
        self._seen: dict[str, _GrowingSet] = {}
        self._columns: dict[str, Any] = dict.fromkeys(_SCORES) | dict.fromkeys(_COUNTS, 0)

    def add(self, episodes: Sequence[Episode], taken: Collection[str] = ()) -> dict[str, Any]:
        """Counts one rollout's episodes. Most columns keep their values if there are none.

        A summary named like one of these columns, or one in `taken`, becomes `env_<name>`.
        """
        scores, columns = [episode.score for episode in episodes], self._columns
        if episodes:
            self._last = (*self._last, *((e.score, e.length) for e in episodes))[-_WINDOW:]
            columns["eprew"], columns["eplen"] = map(_mean, zip(*self._last, strict=True))
            columns["eprew_recent"] = _mean(scores)
            best = columns["best_ext_ret"]
            columns["best_ext_ret"] = max(scores if best is None else [*scores, best])
            columns["epcount"] += len(episodes)
            columns["tcount"] += sum(episode.length for episode in episodes)
            self._add_summaries(episodes, _OURS.union(taken))
        return columns | {_BEST_RECENT: max(scores, default=None)}

    def _add_summaries(self, episodes: Sequence[Episode], taken: frozenset[str]) -> None:
        """Numbers are averaged. Sets are joined, and `<name>_total` counts all members so far."""
        summaries: dict[str, list[Any]] = {}
        for episode in episodes:
            for key, value in episode.summary.items():
                summaries.setdefault(key, []).append(value)
        sets = {key for key, values in summaries.items() if any(map(_is_set, values))}
        taken |= {f"{name}_total" for name in sets.union(self._seen)}
        for key, values in summaries.items():
            name = " ".join(key.splitlines())
            # A spreadsheet would run a header that begins like a formula.
            if name in taken or name.startswith(_FORMULA_STARTS):
                name = f"env_{name}"
            if key in sets:
                joined = set().union(*(value if _is_set(value) else {value} for value in values))
                seen = self._seen.setdefault(name, _GrowingSet())
                joined = (joined & seen.members) | set(map(_comparable, joined - seen.members))
                seen.add(joined)
                self._columns[name] = _cell(joined)
                self._columns[f"{name}_total"] = len(seen.members)
            else:
                self._columns[name] = _mean(values)

    def get_state(self) -> State:
        """Takes no longer for large sets, and later episodes do not change what it returns."""
        chunks = {name: seen.chunks for name, seen in self._seen.items()}
        return {"last": self._last, "chunks": chunks, "columns": dict(self._columns)}

    def set_state(self, state: State) -> None:
        self._last = _comparable(state["last"])
        # Format 1 has each set as one list, in `seen` and in its column.
        chunks = state.get("chunks") or {k: [v] for k, v in state.get("seen", {}).items()}
        self._seen = {name: _GrowingSet() for name in chunks}
        for name, seen in self._seen.items():
            for chunk in chunks[name]:
                seen.add(set(_comparable(chunk)))
        self._columns = {
            name: _cell(_comparable(value)) if isinstance(value, list) else value
            for name, value in state["columns"].items()
        }


class _GrowingSet:
    """A set whose members are also in a few tuples, which a snapshot shares without copying."""

    def __init__(self) -> None:
        self.members: set[Any] = set()
        self.chunks: tuple[tuple[Any, ...], ...] = ()

    def add(self, members: set[Any]) -> None:
        chunks, new = list(self.chunks), tuple(members - self.members)
        if not new:
            return
        self.members.update(new)
        # Each chunk stays over twice as long as the next, so there are at most log₂ n of them.
        while chunks and len(chunks[-1]) <= 2 * len(new):
            new = chunks.pop() + new
        self.chunks = (*chunks, new)


def _mean(values: Sequence[float]) -> float:
    try:
        return statistics.fmean(values)
    except ValueError, OverflowError:  # It refuses inf − inf, and a sum past the largest float.
        return sum(value / len(values) for value in values)


def _is_set(value: Any) -> bool:
    return isinstance(value, set | frozenset)


def _comparable(member: Any) -> Any:
    """Makes tuples of JSON's lists. All NaNs become one object, which a set then holds once."""
    if isinstance(member, list | tuple):
        return tuple(map(_comparable, member))
    return math.nan if member != member else member


def _cell(members: Collection[Any]) -> str:
    """The members in order or, if they are too many for a cell, their number."""
    if len(members) <= _LONGEST_LIST // len("0, "):
        text = str(sorted(members, key=_order))
        if len(text) <= _LONGEST_LIST:
            return text
    return f"set of {len(members)}"


def _order(member: Any) -> tuple[int, Any]:
    """Sorts members of any mix of types: numbers, then text, then tuples, then the rest."""
    if isinstance(member, int | float) and member == member:
        return 0, member
    if isinstance(member, str):
        return 1, member
    if isinstance(member, tuple):
        return 2, tuple(map(_order, member))
    return 3, repr(member)
