"""Works out, from a request and what is on the disk, which run is to go on and from where."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import UsageError
from ..interfaces import Comm, State
from ..maths.schedules import horizon_in_use
from ..settings.resolve import resolve
from ..settings.resuming import resolve_resumed
from ..settings.yaml_files import refuse_stored_code
from ..store import folder as folders
from ..store.checkpoints import PREFIX, Checkpoints
from ..store.weights import SavedAgent, read_agent
from . import restoring
from .mpi import from_root

Say = Callable[[str], None]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Plan:
    """What is to run, and where.

    Attributes:
        given: A new run's options. Its `config` is final only once the spaces are known.
        resumed: The folder already holds this run.
        checkpoint: The run's own checkpoint to go on from, if it has one.
        state: What that checkpoint holds besides variables.
        borrowed: The agent that `--restore` names, if the run starts from it.
        keeps_config: There is nothing to train, so `config.yaml` keeps its greater length.
        restarted_after: The update after which each `--new_episodes` came, this one included.
    """

    config: Config
    folder: Path
    given: Mapping[str, Any] = field(default_factory=dict)
    resumed: bool = False
    checkpoint: Path | None = None
    state: State | None = None
    borrowed: SavedAgent | None = None
    keeps_config: bool = False
    restarted_after: tuple[int, ...] = ()

    @property
    def updates(self) -> int:
        """Those that are done."""
        return self.state["ranks"][0]["updates"] if self.state else 0

    @property
    def new_episodes(self) -> bool:
        """Those under way are dropped: again, if the run stopped before its next checkpoint."""
        return self.updates in self.restarted_after

    @property
    def restarts(self) -> int:
        """It enters the environments' seeds, so that each `--new_episodes` gives others."""
        return len(self.restarted_after)


def plan_new(given: Mapping[str, Any], logdir: PathLike | None, comm: Comm, say: Say) -> Plan:
    borrowed = None
    if given.get("restore"):
        borrowed = read_agent(given["restore"], say)
        exact = {"restore": str(borrowed.prefix.resolve())}
        given = restoring.with_inherited(borrowed, given) | exact
    config = resolve(given)
    folder = from_root(comm, lambda: folders.choose(logdir, config))
    return Plan(config, folder, given, borrowed=borrowed)


def plan_resumed(
    given: Mapping[str, Any],
    folder: Path,
    new_episodes: bool,
    comm: Comm,
    say: Say,
    cleanup: ExitStack,
) -> Plan:
    written, checkpoints = folders.read_flags(folder), Checkpoints(folder)
    if comm.rank == 0:
        cleanup.enter_context(folders.locked(folder))
    if checkpoints.were_removed():
        raise UsageError(
            f"{folder} has logs, but its checkpoints are gone. To run it again, use "
            f"--config {folder / folders.CONFIG} with a new --logdir."
        )
    checkpoint = from_root(comm, lambda: checkpoints.newest_intact(say))
    state = checkpoints.read(checkpoint) if checkpoint else None
    trained_with = written
    if checkpoint and state:  # Format 1 has the flags that matter in its Saver files alone.
        trained_with = state.get("flags") or written | read_agent(checkpoint / PREFIX, say).flags
    refuse_stored_code(trained_with | written, given)
    given = restoring.with_recorded_source(trained_with, given)
    config = resolve_resumed(trained_with, given, written)
    if 0 < (horizon := horizon_in_use(config.flags())) < config.num_timesteps:
        say(f"The schedules end at {horizon:,} steps, and keep their last values from there.")

    plan = Plan(config, folder, resumed=True, checkpoint=checkpoint, state=state)
    restarted = folders.read_restarts(folder) + ((plan.updates,) if new_episodes else ())
    plan = replace(plan, restarted_after=restarted)
    if state is None:
        say("The run stopped before its first checkpoint, so it starts again.")
        return replace(plan, borrowed=read_agent(config.restore, say) if config.restore else None)
    before, done = resolve(trained_with, with_env=False), state["ranks"][0]["timesteps"]
    if config.save_period and (config.save_freq != before.save_freq or not before.save_period):
        _refuse_renumbering(folder, config.save_freq, done)
    if config.num_timesteps <= done and config.num_timesteps != before.num_timesteps:
        say(f"The run already has {done:,} steps, and --num_timesteps counts from its start.")
        return replace(plan, keeps_config=True)
    return plan


def _refuse_renumbering(folder: Path, save_freq: int, done: int) -> None:
    if (highest := Checkpoints(folder).highest_kept_model()) > done // save_freq:
        raise UsageError(
            f"With --save_freq {save_freq}, the run would write over model_{highest}.ckpt. Keep "
            f"the earlier one, or first move the model_<n> files out of {folder}."
        )
