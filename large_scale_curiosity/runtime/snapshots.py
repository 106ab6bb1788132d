"""The last finished update, kept ready so that any thread can write it at any moment."""

import contextlib
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import Diverged, RunError
from ..interfaces import Array, Episode, State
from ..store.checkpoints import Checkpoints
from .agent import Agent


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Goes round our own writes, and nothing else."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write to {folder}: {error.strerror or error}. Any checkpoint there is intact, "
            "and --resume goes on from it."
        ) from None


@dataclass(frozen=True)
class Unreported:
    """What a finished update still owes the logs. A resume pays it first.

    Attributes:
        steps: Those that it took.
        columns: Each rank's, if its row is not written yet.
        episodes: Those that ended in it, in order.
        evaluation: Its row needs one.
        video: Its video is not made yet.
    """

    steps: int
    columns: list[dict[str, float]]
    episodes: list[Episode]
    evaluation: bool
    video: bool

    @classmethod
    def from_state(cls, state: State) -> Unreported:
        return replace(cls(**state), episodes=[Episode(**each) for each in state["episodes"]])


@dataclass(frozen=True)
class Snapshot:
    """Attributes:
    values: Of the variables.
    ranks: Each rank's `Trainer.get_state`.
    model_names: The kept models that this update makes.
    """

    values: dict[str, Array]
    ranks: list[State]
    journal: State
    unreported: Unreported | None
    model_names: list[str]
    visits: State

    @property
    def update(self) -> int:
        return int(self.ranks[0]["updates"])


def checked_values(agent: Agent) -> dict[str, Array]:
    """The variables' values. The weights must be finite, and the same on every rank."""
    values = agent.session.get_values()
    for name in agent.model.trainable:
        if not np.isfinite(values[name]).all():
            raise Diverged(f"Training diverged: {name} is no longer finite.")
    if agent.comm.size > 1:
        sums = agent.comm.all_gather(
            [zlib.crc32(values[k].tobytes()) for k in agent.model.trainable]
        )
        for rank in (rank for rank, theirs in enumerate(sums) if theirs != sums[0]):
            raise RunError(
                f"Rank {rank}'s weights no longer equal rank 0's. All ranks need the same kind "
                "of processor or GPU, and the same library versions."
            )
    return values


class Keeper:
    """Holds rank 0's newest snapshot, and writes it as a checkpoint when asked.

    Attributes:
        saved_at: When the last checkpoint was written, by `time.monotonic`.
    """

    def __init__(self, folder: Path, agent: Agent, saved: int, sync: Callable[[], None]) -> None:
        """`saved` is the update that is on the disk already, and `sync` puts the logs there."""
        self._folder, self._agent, self._saved, self._sync = folder, agent, saved, sync
        self._latest: Snapshot | None = None
        self._lock = threading.Lock()
        self.saved_at = time.monotonic()

    def keep(self, snapshot: Snapshot) -> None:
        if self._latest is None:
            _ = self._agent.session.meta_graph  # Made now, so that a stop need not wait for it.
            snapshot.ranks[0]["method"].check()
        self._latest = snapshot

    def reported(self, journal: State, left: Unreported | None) -> None:
        if self._latest is not None:
            self._latest = replace(self._latest, journal=journal, unreported=left)

    def save(self) -> None:
        with self._lock, writing_to(self._folder):
            snapshot, agent = self._latest, self._agent
            if snapshot is None or snapshot.update == self._saved:
                return
            self._sync()
            state = {
                "flags": agent.config.flags(),
                "ranks": snapshot.ranks,
                "journal": snapshot.journal,
                "visits": snapshot.visits,
                "unreported": snapshot.unreported and asdict(snapshot.unreported),
            }
            Checkpoints(self._folder).save(
                snapshot.update,
                state,
                lambda prefix: agent.session.save(snapshot.values, prefix),
                agent.config.keep_checkpoints,
                snapshot.model_names,
            )
            self._saved, self.saved_at = snapshot.update, time.monotonic()
