"""Trains an agent. The algorithm is `Trainer.update`, in `runtime/trainer.py`."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Diverged, EnvError, UsageError
from ..reports import terminal
from ..runtime import hardware, mpi, planning, startup
from ..runtime.loop import Callback, Loop
from ..runtime.planning import PathLike
from ..runtime.trained_agent import TrainedAgent
from ..settings.yaml_files import layered
from ..store.checkpoints import Checkpoints
from ..store.folder import holds_our_run


class Trained(NamedTuple):
    agent: TrainedAgent
    folder: Path


def train(
    env: str | Callable[..., Any] | None = None,
    *,
    logdir: PathLike | None = None,
    resume: PathLike | None = None,
    new_episodes: bool = False,
    config: PathLike | None = None,
    preset: str | Sequence[str] = (),
    callback: Callback | None = None,
    quiet: bool = False,
    **flags: Any,
) -> Trained:
    """Trains as `curiosity train` does, and returns the agent and its folder.

    On a signal or a failure it saves the last finished update. After SIGINT it then raises
    `KeyboardInterrupt`, and after SIGTERM, SIGHUP or SIGUSR1 `SystemExit`.

    Args:
        env: Anything that `--env` takes, or a function that returns an environment.
        logdir: The folder for a new run.
        resume: The folder of a run to continue.
        new_episodes: With `resume`, drop the episodes under way.
        config: A YAML file of options.
        preset: Named overlays, from that file or built in.
        callback: Gets each update's row of the log. If it returns False, the run saves and ends.
        quiet: Print nothing. `log.txt` still has it all.
        **flags: Any option of the command line. Write `lambda` as `lambda_`.
    """
    presets = [preset] if isinstance(preset, str) else preset
    flags |= {} if env is None else {"env": env}
    given = layered(Path(config) if config else None, presets, flags)
    if resume and logdir and Path(resume).resolve() != Path(logdir).resolve():
        raise UsageError("--resume continues a run in its own folder, so leave out --logdir.")
    if new_episodes and not resume:
        raise UsageError("--new_episodes is for --resume.")
    if callback is not None and not callable(callback):
        raise UsageError(f"callback must be a function, not {callback!r}.")
    comm = mpi.connect()
    share = hardware.claim_share(comm)
    notes: list[str] = []

    def say(message: str) -> None:
        if comm.rank == 0:
            notes.append(message)
            if not quiet:
                terminal.say(message)

    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(terminal.QUIET.set(quiet))
        if resume:
            folder = Path(resume).expanduser()
            plan = planning.plan_resumed(given, folder, new_episodes, comm, say, cleanup)
        else:
            plan = planning.plan_new(given, logdir, comm, say)
        cleanup.enter_context(_naming_the_way_on(plan.folder))
        plan, trainer, factory = startup.start(plan, share, comm, say, cleanup)
        loop = Loop(plan, trainer, factory, callback)
        stopped_by = loop.run(notes, cleanup)
        if stopped_by:  # At once, since a launcher may kill us before the environments close.
            say(f"Stopped and saved at {loop.finished_steps:,} steps, in {plan.folder}")
    if stopped_by:
        # Among ranks, an exception would count as a failure.
        alone = stopped_by == signal.SIGINT and comm.size == 1
        raise KeyboardInterrupt if alone else SystemExit(128 + stopped_by)
    verb = "Finished" if trainer.timesteps >= plan.config.num_timesteps else "Stopped and saved"
    say(f"{verb} at {trainer.timesteps:,} steps, in {plan.folder}")
    return Trained(TrainedAgent(trainer.agent), plan.folder)


@contextlib.contextmanager
def _naming_the_way_on(folder: Path) -> Iterator[None]:
    """Resuming is exact, so it would meet the same failure at the same step."""
    try:
        yield
    except (EnvError, Diverged) as failure:
        if not holds_our_run(folder):
            raise
        saved = Checkpoints(folder).exist()
        text = (
            f"{str(failure).rstrip()}\n"
            f"{'Every finished update is saved' if saved else 'No update was finished'}. "
            f"--resume {folder} repeats the run exactly, so if the failure comes back, add "
            "--new_episodes to pass it."
        )
        if isinstance(failure, Diverged):
            source = f"--restore {folder} and " if saved else ""
            text += f" If that does not help, start a new run with {source}a lower --lr."
        raise type(failure)(text) from None
