"""A pool whose workers each step whole batches. Their episodes cannot be saved."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..interfaces import SCREEN, Episode, Spaces, State
from .batches import Batched
from .buffers import Buffers, layout_of, write_info
from .make import EnvSpec
from .pool import Pool
from .process import Worker
from .serial import refuse_sharing, seed_globals
from .shared import Heartbeat, map_arrays
from .summaries import summary_of


class _Block:
    """A batch, and the run of the pool's rows that its first members fill."""

    def __init__(
        self, spec: EnvSpec, out: Buffers, start: int, number: int, seeds: Sequence[int]
    ) -> None:
        self.number, self._spec, self._out = number, spec, out
        self._rows, self._count = slice(start, start + len(seeds)), len(seeds)
        seed_globals(seeds[0])
        self.batch: Batched = spec.adapt_batch(spec.create())
        self.batch.seed(seeds)
        self.begin_episodes()

    def begin_episodes(self) -> None:
        self.batch.reset()
        self._scores = np.zeros(self.batch.size)
        self._show()

    def step(self) -> list[Episode]:
        batch, out, rows, count = self.batch, self._out, self._rows, self._count
        actions = out.actions[rows]
        if count < batch.size:  # The members that we have no rows for must act too.
            actions = np.resize(actions, (batch.size, *actions.shape[1:]))
        batch.step(actions)
        self._scores += batch.rewards
        out.rewards[rows], out.terminated[rows] = batch.rewards[:count], batch.terminated[:count]
        out.truncated[rows] = (batch.ended & ~batch.terminated)[:count]
        if out.spaces.has_positions:
            positions = batch.positions()
            out.positions[rows] = np.nan if positions is None else positions[:count]
        self._show()
        episodes = []
        for member, (frame, info) in batch.finals.items():
            score, length = float(self._scores[member]), int(batch.lengths[member])
            self._scores[member] = 0
            if member < count:
                out.final.frames[rows.start + member] = frame
                write_info(out.final, rows.start + member, functools.partial(self._entry, info))
                number = self.number + member
                episodes.append(Episode(number, score, length, time.time(), summary_of(info)))
        return episodes

    def _entry(self, info: dict[str, Any], name: str) -> Any:
        return info.get(self._spec.key_of(name))

    def _show(self) -> None:
        batch, seen = self.batch, self._out.seen
        seen.frames[self._rows] = batch.frames[: self._count]
        pictures = batch.pictures() if SCREEN in seen.info else None
        for member in range(self._count if seen.info else 0):
            screen = {} if pictures is None else {SCREEN: pictures[member][..., :3]}
            entry = functools.partial(self._entry, batch.info(member) | screen)
            write_info(seen, self._rows.start + member, entry)


class Blocks:
    """One worker's share, as `SerialEnvs` is of single environments."""

    def __init__(
        self,
        heartbeat: Heartbeat,
        spec: EnvSpec,
        memory: int,
        spaces: Spaces,
        size: int,
        first: int,
        seeds: dict[int, int],
    ) -> None:
        self._beat, self._blocks = heartbeat.beat, []
        out, each = Buffers(spaces, map_arrays(memory, layout_of(spaces, size))), spaces.batch
        for start in list(seeds)[::each]:
            self._beat(first + start)
            own = [seeds[row] for row in range(start, min(start + each, size))]
            self._blocks.append(_Block(spec, out, start, first + start, own))
        refuse_sharing(spec, [block.batch.env.unwrapped for block in self._blocks])

    def step(self) -> list[Episode]:
        episodes = []
        for block in self._blocks:
            self._beat(block.number)
            episodes += block.step()
        return episodes

    def begin_episodes(self) -> None:
        for block in self._blocks:
            self._beat(block.number)
            block.begin_episodes()

    def close(self) -> None:
        for block in self._blocks:
            block.batch.close()


class BatchPool(Pool):
    """Has as many copies of a batch of `spaces.batch` as cover its rows.

    A batch steps all at once, so a step begins when every row has its action.
    """

    service: type = Blocks
    _started = 0
    _is_stepping = False
    _episodes: Sequence[Episode] = ()

    def _shares(self, rows: slice) -> list[tuple[Worker, slice]]:
        each, count = self.spaces.batch, len(self.workers)
        batches = -(-self.size // each)
        edges = [each * (batches * worker // count) for worker in range(count + 1)]
        shares = map(slice, edges[:-1], edges[1:], strict=True)
        return list(zip(self.workers, shares, strict=True))

    def start_step(self, rows: slice, actions: Any) -> None:
        self.wait_until_ready()
        self.actions[rows] = actions
        self._started += len(range(self.size)[rows])
        if self._started == self.size:
            self._started, self._is_stepping = 0, True
            for worker in self.workers:
                worker.send("step")

    def finish_step(self, rows: slice) -> list[Episode]:
        if self._is_stepping:
            self._is_stepping = False
            self._episodes = [episode for worker in self.workers for episode in worker.receive()]
        wanted = range(self.size)[rows]
        own = [episode for episode in self._episodes if episode.env - self._first in wanted]
        return sorted(own, key=lambda episode: episode.env)

    def prepare_state(self) -> None:
        pass

    def get_state(self) -> list[State] | None:
        return None

    def set_state(self, state: list[State] | None) -> list[int]:
        return super().set_state(None)
