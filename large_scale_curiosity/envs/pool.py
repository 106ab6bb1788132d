"""Many environments, stepped by a few worker processes over shared memory."""

import os
from collections.abc import Sequence

from ..interfaces import Array, Episode, Spaces, State, VectorEnv
from .buffers import Buffers, layout_of
from .episodes import updated_state
from .make import EnvSpec
from .process import Worker
from .serial import SerialEnvs
from .shared import map_arrays, new_memory


class Pool(Buffers, VectorEnv):
    """Each environment has its own seed, so the number of workers changes no result."""

    service: type = SerialEnvs

    def __init__(
        self,
        spec: EnvSpec,
        spaces: Spaces,
        seeds: Sequence[int],
        workers: int,
        timeout: float,
        first_number: int = 0,
    ) -> None:
        memory = new_memory()
        super().__init__(spaces, map_arrays(memory, layout_of(spaces, len(seeds))))
        self._states: list[State] = [{}] * self.size
        self._first = first_number
        self._ready = self._is_reporting = False
        self.workers: list[Worker] = []
        try:
            for _ in range(workers):
                self.workers.append(Worker(timeout, memory))
            for worker, rows in self._shares(slice(None)):
                own = {row: seeds[row] for row in range(self.size)[rows]}
                worker.start(self.service, spec, memory, spaces, self.size, first_number, own)
        except BaseException:
            self.close()
            raise
        finally:
            os.close(memory)

    def _shares(self, rows: slice) -> list[tuple[Worker, slice]]:
        """Deals rows out in turn, so that any run of them keeps all the workers busy."""
        wanted, count = range(self.size)[rows], len(self.workers)
        return [
            (self.workers[row % count], slice(row, wanted.stop, count)) for row in wanted[:count]
        ]

    def wait_until_ready(self) -> None:
        """Takes the answers that the workers owe."""
        if not self._ready:
            answers = [worker.receive() for worker in self.workers]
            for reports in answers if self._is_reporting else ():
                for row, report in reports.items():
                    self._states[row] = updated_state(self._states[row], *report)
            self._ready, self._is_reporting = True, False

    def start_step(self, rows: slice, actions: Array) -> None:
        self.wait_until_ready()
        self.actions[rows] = actions
        for worker, share in self._shares(rows):
            worker.send("step", share)

    def finish_step(self, rows: slice) -> list[Episode]:
        episodes = [episode for worker, _ in self._shares(rows) for episode in worker.receive()]
        return sorted(episodes, key=lambda episode: episode.env)

    def _tell_all(self, command: str) -> None:
        self.wait_until_ready()
        for worker in self.workers:
            worker.send(command)
        self._ready = False

    def begin_episodes(self) -> None:
        self._tell_all("begin_episodes")
        self.wait_until_ready()

    def prepare_state(self) -> None:
        self._tell_all("report")
        self._is_reporting = True

    def get_state(self) -> list[State] | None:
        if not self._is_reporting:
            self.prepare_state()
        self.wait_until_ready()
        return list(self._states)

    def set_state(self, state: list[State] | None) -> list[int]:
        self.wait_until_ready()
        if state is None:
            return list(range(self.size))
        for worker, rows in self._shares(slice(None)):
            worker.send("set_states", {row: state[row] for row in range(self.size)[rows]})
        return sorted(row for worker in self.workers for row in worker.receive())

    def close(self) -> None:
        for worker in self.workers:
            worker.hang_up()
        for worker in self.workers:
            worker.close()
