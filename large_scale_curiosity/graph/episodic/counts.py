"""N(s′): the visits to a state in this episode, its first observation and this visit included."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import digests
from ...batch import Batch
from ...config import Config
from ...interfaces import Array
from ...options import option
from ..rewards.base import Method, RewardOps
from .base import DEFAULTS, EpisodicHooks


@dataclass(frozen=True)
class Options:
    count_by: str = option(
        "observation", "what tells states apart: observation, grid, position or an entry of `info`"
    )
    count_memory: int = option(
        30_000, "the latest steps of an episode that are counted", low=1, high=10**6
    )


def info(config: Config) -> list[str]:
    key = config.episodic_options.count_by
    return [] if key.lower() == "observation" else [digests.PREFIX + key]


class Counts(EpisodicHooks):
    """The memory is a digest of each state visited, in order."""

    def __init__(self, config: Config, bonus_of: Callable[[Array], Array]) -> None:
        self._entries, self._bonus_of = info(config), bonus_of
        self._most = config.episodic_options.count_memory

    def states(self, batch: Batch) -> tuple[Array, Array]:
        rows = batch.stacks[:, :-1], batch.next_stacks
        if self._entries:
            of_entry = digests.of_rows(batch.info_tables[self._entries[0]])
            return of_entry[rows[0][..., -1]], of_entry[rows[1][..., -1]]
        of_frame = digests.of_rows(batch.frames)
        return digests.of_sequences(of_frame[rows[0]]), digests.of_sequences(of_frame[rows[1]])

    def begin(self, memory: Array | None, first: Array) -> Array:
        return np.array([first])

    def visit(self, memory: Array, states: Array) -> tuple[Array, Array]:
        counts = _visits(memory, states)
        return self._bonus_of(counts), np.concatenate([memory, states])[-self._most :]


def _visits(earlier: Array, states: Array) -> Array:
    """N of each of `states`, in their order."""
    if len(states) == 1:
        return np.array([np.count_nonzero(earlier == states) + 1])
    old = np.sort(earlier)
    counts = old.searchsorted(states, "right") - old.searchsorted(states)
    # Sorted, equal states stand together in the order of their visits.
    order = states.argsort(kind="stable")
    counts[order] += np.arange(1, len(order) + 1) - states[order].searchsorted(states[order])
    return np.asarray(counts)


def _counting(bonus_of: Callable[[Array], Array]) -> Method:
    return Method(
        lambda inputs, options: RewardOps(hooks=Counts(inputs.config, bonus_of)),
        Options,
        DEFAULTS,
        info=info,
        stepwise=True,
    )


BUILT_IN = {"count": _counting(lambda n: n**-0.5), "first_visit": _counting(lambda n: n == 1)}
