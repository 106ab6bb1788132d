"""Checks a planned run, then brings up its folder, environments and agent."""

from contextlib import ExitStack
from dataclasses import replace

from .. import digests
from ..config import Config
from ..envs import kinds
from ..envs import probe as probing
from ..envs.identity import function_of
from ..errors import UsageError, require_extra
from ..graph.components import bonus_info, check_spaces
from ..interfaces import SCREEN, VECTOR, Comm
from ..maths import seeding
from ..settings.resolve import resolve
from ..store import folder as folders
from ..store.checkpoints import PREFIX, Checkpoints
from ..store.weights import read_agent
from . import devices, hardware, restoring
from .agent import Agent
from .environments import EnvFactory, probe
from .memory import check_memory
from .mpi import from_root
from .planning import Plan, Say
from .snapshots import writing_to
from .trainer import Trainer


def start(
    plan: Plan, share: hardware.Share, comm: Comm, say: Say, cleanup: ExitStack
) -> tuple[Plan, Trainer, EnvFactory]:
    """Workers make the environments and play at random while TensorFlow loads."""
    # With a checkpoint there is no random play to get past, and other seeds might only fail.
    trial = cleanup.enter_context(probe(plan.config, restarts=0 if plan.state else plan.restarts))
    if not plan.resumed:
        plan = replace(plan, config=resolve(plan.given, spaces=trial.spaces))
    config, root, spaces = plan.config, comm.rank == 0, trial.spaces
    factory = EnvFactory.of(config, trial, share.cores)
    devices.check(config, say, comm)
    _check(plan, factory, share)
    estimating = (
        root and not plan.checkpoint and restoring.start_estimate(trial, plan.borrowed, say)
    )
    # With these counters, episodes that cannot be replayed are new ones.
    counters = [plan.updates, *([plan.restarts] if plan.restarts else [])]
    rng = seeding.stream(config.seed, comm.rank, "environments", *counters)
    first_number = comm.rank * config.envs_per_process
    envs = cleanup.enter_context(factory.make(config.envs_per_process, rng, first_number))

    cleanup.enter_context(hardware.keeping_freed_memory())
    agent = Agent(config, spaces, share.cores, comm)
    for flag in () if plan.resumed else agent.model.idle_weights():
        raise UsageError(f"--{flag} weighs no loss of this run, so it would have no effect.")
    saved = read_agent(plan.checkpoint / PREFIX, say) if plan.checkpoint else plan.borrowed
    if saved is not None:
        saved.check_fits(spaces, config.env)
        restoring.load_weights(agent, saved)
    if root:
        _claim_folder(plan, factory, agent, say, cleanup)
    if estimating:
        say(f"Estimating the observation statistics from {probing.RANDOM_STEPS:,} random steps.")
        restoring.finish_estimate(trial, agent)
    trial.close()
    if comm.size > 1:
        agent.assign(from_root(comm, agent.session.get_values))
    envs.wait_until_ready()
    trainer = Trainer(agent, envs)
    if plan.state:
        trainer.set_state(plan.state["ranks"], plan.new_episodes, say)
    elif agent.hooks.warm_up_steps:
        say("Warming up on random steps.")
        trainer.warm_up()
    return plan, trainer, factory


def _check(plan: Plan, factory: EnvFactory, share: hardware.Share) -> None:
    config, spaces = plan.config, factory.spaces
    check_spaces(config, spaces)
    check_memory(config, spaces, share.memory)
    if plan.borrowed is not None:
        plan.borrowed.check_fits(spaces, config.env)
    if config.wandb != "off":
        require_extra("wandb", "wandb", "--wandb")
    is_new = not plan.resumed and plan.borrowed is None
    if is_new and config.vector_key != Config.vector_key and VECTOR not in spaces.info:
        raise UsageError(
            f"--vector_key {config.vector_key} needs --aux_input, and that entry in the `info` of "
            f"{config.env}."
        )
    if config.video_every and not (kinds.of(config).has_screen or spaces.is_image):
        filmed = EnvFactory.probed(config, share.cores, for_video=True)
        if SCREEN not in filmed.spaces.info:
            raise UsageError(f"--video_every: {config.env} has no pictures to film.")


def _claim_folder(
    plan: Plan, factory: EnvFactory, agent: Agent, say: Say, cleanup: ExitStack
) -> None:
    """Comes after every check, so that a refused run leaves nothing behind."""
    if not plan.resumed:
        cleanup.enter_context(folders.locked(plan.folder))
        folders.refuse_occupied(plan.folder)
    about = _describe(factory, agent)
    with writing_to(plan.folder):
        if plan.checkpoint:
            Checkpoints(plan.folder).rewind_to(plan.checkpoint)
        if not plan.keeps_config:
            facts = about | {"ranks": agent.comm.size}
            folders.write_config(plan.folder, plan.config, facts, plan.restarted_after)
        Checkpoints(plan.folder).begin()
    for name, fact in (about | {"folder": plan.folder}).items():
        say(f"{name:<12} {fact}")


def _describe(factory: EnvFactory, agent: Agent) -> dict[str, object]:
    config, spaces, ranks, cores = agent.config, factory.spaces, agent.comm.size, factory.cores
    rollout = f"{ranks * config.envs_per_process} environments × {config.rollout_steps} steps"
    if ranks > 1:
        rollout += f" on {ranks} ranks"
    if config.minibatches_of == "paper" and config.nminibatches > config.segments:
        rollout += (
            f"; {config.segments} minibatches and not {config.nminibatches}, since the paper's "
            "are whole segments (--minibatches_of steps splits them)"
        )
    shape = "×".join(map(str, spaces.observation))
    method = config.method
    if config.episodic != Config.episodic:
        method += f", episodic {config.episodic}"
    keys = ", ".join(f"info[{name.removeprefix(digests.PREFIX)!r}]" for name in bonus_info(config))
    return {
        "environment": f"{config.env}, observations {shape}, {spaces.actions}",
        **factory.about,
        **({"function": function_of(config.factory)} if config.factory else {}),
        "method": f"{method}, features {config.feat_learning}, policy {config.policy}",
        "rewards": _rewards(config),
        **({"privileged": f"the bonus reads {keys}, which the policy never sees"} if keys else {}),
        "rollout": rollout,
        "device": f"{agent.session.device.name}, {cores} {'core' if cores == 1 else 'cores'}, "
        f"{config.precision}",
    }


def _rewards(config: Config) -> str:
    treated = {"clip": "clipped to ±1", "sign": "by its sign", "raw": "as it is"}[config.ext_reward]
    task = f"{config.ext_coeff:g} × the task's reward, {treated}"
    bonus = f"{config.int_coeff:g} × the bonus"
    if not config.ext_coeff:
        return f"{bonus}; the task's reward is ignored (--ext_coeff 0)"
    return f"{bonus} + {task}" if config.int_coeff else task
