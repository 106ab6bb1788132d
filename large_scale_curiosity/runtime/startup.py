"""Checks a run's request, then brings up its folder, environments and agent."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..envs.scout import RANDOM_STEPS
from ..errors import UsageError, require_extra
from ..graph.model import check_spaces
from ..interfaces import Comm, State
from ..maths import seeding
from ..maths.schedules import horizon_in_use
from ..settings.resolve import resolve, resolve_resumed
from ..settings.yaml_files import refuse_stored_code
from ..store import folder as folders
from ..store.checkpoints import PREFIX, Checkpoints
from ..store.state_files import read_state
from ..store.weights import SavedAgent, read_agent
from . import devices, hardware, restoring
from .agent import Agent
from .arena import Arena, scout_for
from .memory import check_memory
from .mpi import from_root
from .trainer import Trainer

Say = Callable[[str], None]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Plan:
    """What is to run, and where.

    Attributes:
        resumed: The folder already holds this run.
        checkpoint: The run's own checkpoint to go on from, if it has one.
        state: What that checkpoint holds besides variables.
        borrowed: The agent that `--restore` names, if the run starts from it.
        keeps_config: There is nothing to train, so the length that the run aims for stands.
    """

    config: Config
    folder: Path
    resumed: bool = False
    checkpoint: Path | None = None
    state: State | None = None
    borrowed: SavedAgent | None = None
    keeps_config: bool = False


def plan_new(given: Mapping[str, Any], logdir: PathLike | None, comm: Comm, say: Say) -> Plan:
    borrowed = None
    if given.get("restore"):
        borrowed = read_agent(given["restore"], say)
        exact = {"restore": str(borrowed.prefix.resolve())}
        given = restoring.with_inherited(borrowed, given) | exact
    config = resolve(given)
    return Plan(config, from_root(comm, lambda: folders.choose(logdir, config)), borrowed=borrowed)


def plan_resumed(
    given: Mapping[str, Any], folder: Path, comm: Comm, say: Say, cleanup: ExitStack
) -> Plan:
    saved = folders.read_flags(folder)
    refuse_stored_code(saved, given)
    config = resolve_resumed(saved, restoring.with_recorded_source(saved, given))
    if comm.rank == 0:
        cleanup.enter_context(folders.locked(folder))
    if Checkpoints(folder).were_removed():
        raise UsageError(
            f"{folder} has logs, but its checkpoints are gone. To run it again, use "
            f"--config {folder / folders.CONFIG} with a new --logdir."
        )
    checkpoint = from_root(comm, lambda: Checkpoints(folder).newest_intact(say))
    if 0 < (horizon := horizon_in_use(config.flags())) < config.num_timesteps:
        say(f"The schedules end at {horizon:,} steps, and keep their last values from there.")
    if checkpoint is None:
        say("The run stopped before its first checkpoint, so it starts again.")
        borrowed = read_agent(config.restore, say) if config.restore else None
        return Plan(config, folder, True, borrowed=borrowed)
    state, before = read_state(checkpoint), resolve(saved, with_env=False)
    done = state["ranks"][0]["timesteps"]
    if config.save_period and (config.save_freq != before.save_freq or not before.save_period):
        _refuse_renumbering(folder, config.save_freq, done)
    if config.num_timesteps <= done and config.num_timesteps != before.num_timesteps:
        say(f"The run already has {done:,} steps, and --num_timesteps counts from its start.")
        return Plan(config, folder, True, checkpoint, state, keeps_config=True)
    return Plan(config, folder, True, checkpoint, state)


def _refuse_renumbering(folder: Path, save_freq: int, done: int) -> None:
    if (highest := Checkpoints(folder).highest_kept_model()) > done // save_freq:
        raise UsageError(
            f"With --save_freq {save_freq}, the run would write over model_{highest}.ckpt. Keep "
            f"the earlier one, or first move the model_<n> files out of {folder}."
        )


def start(
    plan: Plan, share: hardware.Share, comm: Comm, say: Say, cleanup: ExitStack
) -> tuple[Trainer, Arena]:
    """Workers make the environments and play at random while TensorFlow loads."""
    config, root = plan.config, comm.rank == 0
    scout = cleanup.enter_context(scout_for(config))
    arena, spaces = Arena.from_scout(config, scout, share.cores), scout.survey.spaces
    devices.check(config, say, comm)
    _check(plan, arena, share)
    estimating = (
        root and not plan.checkpoint and restoring.start_estimate(scout, plan.borrowed, say)
    )
    # The update's number keeps episodes new if the rank count changes and none can be replayed.
    updates = plan.state["ranks"][0]["updates"] if plan.state else 0
    rng = seeding.stream(config.seed, comm.rank, "environments", updates)
    first_number = comm.rank * config.envs_per_process
    pool = cleanup.enter_context(arena.pool(config.envs_per_process, rng, first_number))

    cleanup.enter_context(hardware.keeping_freed_memory())
    agent = Agent(config, spaces, share.cores, comm)
    saved = read_agent(plan.checkpoint / PREFIX, say) if plan.checkpoint else plan.borrowed
    if saved is not None:
        saved.check_fits(spaces, config.env)
        restoring.load_weights(agent, saved)
    if root:
        _claim_folder(plan, arena, agent, say, cleanup)
    if estimating:
        say(f"Estimating the observation statistics from {RANDOM_STEPS:,} random steps.")
        agent.session.set_values(restoring.finish_estimate(scout))
    scout.close()
    if comm.size > 1:
        agent.session.set_values(from_root(comm, agent.session.get_values))
    pool.wait_until_ready()
    trainer = Trainer(agent, pool)
    if plan.state:
        say(f"Resuming after update {updates:,}: replaying the episodes under way.")
        trainer.set_state(plan.state["ranks"], say)
    return trainer, arena


def _check(plan: Plan, arena: Arena, share: hardware.Share) -> None:
    config, spaces = plan.config, arena.survey.spaces
    check_spaces(config, spaces)
    check_memory(config, spaces, share.memory)
    if plan.borrowed is not None:
        plan.borrowed.check_fits(spaces, config.env)
    if config.wandb != "off":
        require_extra("wandb", "wandb", "--wandb")
    is_new = not plan.resumed and plan.borrowed is None
    if is_new and config.vector_key != Config.vector_key and not spaces.vector:
        raise UsageError(
            f"--vector_key {config.vector_key} needs --aux_input, and that entry in the `info` of "
            f"{config.env}."
        )
    if config.video_every and config.env_kind == "gym":
        filmed = Arena.surveyed(config, share.cores, pictures=True)
        if filmed.survey.picture is None and not spaces.is_image:
            raise UsageError(f"--video_every: {config.env} has no pictures to film.")


def _claim_folder(plan: Plan, arena: Arena, agent: Agent, say: Say, cleanup: ExitStack) -> None:
    """Comes after every check, so that a refused run leaves nothing behind."""
    if not plan.resumed:
        cleanup.enter_context(folders.locked(plan.folder))
        folders.refuse_occupied(plan.folder)
    if plan.checkpoint:
        Checkpoints(plan.folder).rewind_to(plan.checkpoint)
    config, spaces, ranks = plan.config, arena.survey.spaces, agent.comm.size
    shape = "×".join(map(str, spaces.observation))
    cores = f"{arena.cores} core{'s' * (arena.cores > 1)}"
    about = {
        "environment": f"{config.env}, observations {shape}, {spaces.actions}",
        **arena.survey.about,
        "method": f"{config.method}, features {config.feat_learning}, policy {config.policy}",
        "rollout": f"{ranks * config.envs_per_process} environments × {config.rollout_steps} steps"
        + f" on {ranks} ranks" * (ranks > 1),
        "device": f"{agent.session.device.name}, {cores}, {config.precision}",
    }
    if not plan.keeps_config:
        folders.write_config(plan.folder, config, about | {"ranks": ranks})
    Checkpoints(plan.folder).begin()
    for name, fact in (about | {"folder": plan.folder}).items():
        say(f"{name:<12} {fact}")
