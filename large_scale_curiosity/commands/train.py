"""Trains an agent: collect, score, update, log, save."""

import contextlib
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import RunError, UsageError
from ..interfaces import Comm
from ..maths import seeding
from ..reports import terminal
from ..reports.journal import Journal
from ..reports.tally import evaluation_columns
from ..runtime import hardware, mpi, startup
from ..runtime.arena import Arena
from ..runtime.evaluation import play_episodes
from ..runtime.filming import film
from ..runtime.signals import StopRequest
from ..runtime.startup import PathLike, Plan
from ..runtime.trained_agent import TrainedAgent
from ..runtime.trainer import Trainer, Update, check_weights
from ..settings.yaml_files import layered
from ..store.checkpoints import Checkpoints

_UPDATES_BETWEEN_CHECKS = 20
_VIDEO_STEPS = 2000


class Trained(NamedTuple):
    agent: TrainedAgent
    folder: Path


def train(
    env: str | Callable[..., Any] | None = None,
    *,
    logdir: PathLike | None = None,
    resume: PathLike | None = None,
    config: PathLike | None = None,
    preset: str | Sequence[str] = (),
    **flags: Any,
) -> Trained:
    """Trains as `curiosity train` does, and returns the agent and its folder.

    On SIGINT or SIGTERM it saves, then raises `KeyboardInterrupt` or `SystemExit`.

    Args:
        env: Anything that `--env` takes, or a function that returns an environment.
        logdir: The folder for a new run.
        resume: The folder of a run to continue.
        config: A YAML file of options.
        preset: Named overlays, from that file or built in.
        **flags: Any option of the command line. Write `lambda` as `lambda_`.
    """
    presets = [preset] if isinstance(preset, str) else preset
    flags |= {} if env is None else {"env": env}
    given = layered(Path(config) if config else None, presets, flags)
    if resume and logdir and Path(resume).resolve() != Path(logdir).resolve():
        raise UsageError("--resume continues a run in its own folder, so leave out --logdir.")
    comm = mpi.connect()
    share = hardware.claim_share(comm)
    notes: list[str] = []

    def say(message: str) -> None:
        if comm.rank == 0:
            notes.append(message)
            terminal.say(message)

    with contextlib.ExitStack() as cleanup:
        if resume:
            plan = startup.plan_resumed(given, Path(resume).expanduser(), comm, say, cleanup)
        else:
            plan = startup.plan_new(given, logdir, comm, say)
        trainer, arena = startup.start(plan, share, comm, say, cleanup)
        if not plan.state and trainer.agent.model.reward.hooks.warm_up_steps:
            say("Warming up on random steps.")
            trainer.warm_up()
        try:
            stopped_by = _Loop(plan, trainer, arena, comm).run(notes, cleanup)
        except OSError as error:
            raise RunError(
                f"Cannot write to {plan.folder}: {error.strerror or error}. Its last checkpoint is "
                "intact, and --resume goes on from there."
            ) from None
    ending = "Stopped and saved" if stopped_by else "Finished"
    say(f"{ending} at {trainer.timesteps:,} steps, in {plan.folder}")
    if stopped_by:
        # Among ranks, an exception would count as a failure.
        alone = stopped_by == signal.SIGINT and comm.size == 1
        raise KeyboardInterrupt if alone else SystemExit(128 + stopped_by)
    return Trained(TrainedAgent(trainer.agent), plan.folder)


class _Loop:
    """The updates of one process. Rank 0 alone has a journal and writes files."""

    def __init__(self, plan: Plan, trainer: Trainer, arena: Arena, comm: Comm) -> None:
        self._plan, self._trainer, self._arena, self._comm = plan, trainer, arena, comm
        self._config = plan.config
        self._checkpoints = Checkpoints(plan.folder)
        self._journal: Journal | None = None
        self._saved_at = time.monotonic()
        # The first update also prepares the graph, so trace the second, if there is one.
        has_second = trainer.timesteps + trainer.steps_per_update < plan.config.num_timesteps
        self._update_to_trace = trainer.updates + has_second if plan.config.profile else None

    def run(self, notes: list[str], cleanup: contextlib.ExitStack) -> int:
        """Trains to the end and returns 0, or until a signal and returns its number."""
        config, trainer, comm = self._config, self._trainer, self._comm
        stop = cleanup.enter_context(StopRequest(announce=comm.rank == 0))
        if comm.rank == 0:
            self._open_journal(notes, cleanup)
        while trainer.timesteps < config.num_timesteps:
            self._report(comm.gather(self._update()))
            # All ranks must agree, though their clocks and signals differ.
            overdue = time.monotonic() - self._saved_at >= 60 * config.save_minutes
            stopped_by, overdue = np.max(comm.all_gather((stop.signal, overdue)), 0).tolist()
            finished = trainer.timesteps >= config.num_timesteps
            milestone = config.save_period and self._crossed(config.save_freq)
            if stopped_by or overdue or finished or milestone:
                self._save(milestone, finished)
            elif comm.size > 1 and trainer.updates % _UPDATES_BETWEEN_CHECKS == 0:
                check_weights(trainer.agent)
            if stopped_by and not finished:
                return int(stopped_by)
        return 0

    def _open_journal(self, notes: list[str], cleanup: contextlib.ExitStack) -> None:
        plan, state = self._plan, self._plan.state and self._plan.state["journal"]
        self._journal = Journal(
            plan.folder, plan.config, self._comm.size, self._trainer.timesteps, state
        )
        cleanup.callback(self._journal.close)
        for note in notes:
            self._journal.note(note)

    def _update(self) -> Update:
        if self._journal is None:
            return self._trainer.update(lambda fraction: None)
        traced = self._trainer.updates == self._update_to_trace
        trace = self._trainer.agent.stopwatch.tracing(self._plan.folder / "trace.json")
        with trace if traced else contextlib.nullcontext():
            return self._trainer.update(self._journal.progress.within_update)

    def _crossed(self, period: int) -> bool:
        """Whether the last update passed a multiple of `period` steps."""
        now = self._trainer.timesteps
        return bool(period) and now // period > (now - self._trainer.steps_per_update) // period

    def _report(self, ranks: list[Update]) -> None:
        if self._journal is None:
            return
        ended = [pair for rank in ranks for pair in rank.episodes]
        episodes = [episode for _, episode in sorted(ended, key=lambda p: (p[0], p[1].env))]
        extra = self._evaluate() if self._crossed(self._config.eval_every) else {}
        self._journal.write([rank.columns for rank in ranks], episodes, extra)
        if self._crossed(self._config.video_every):
            self._journal.add_video(self._film(), self._trainer.timesteps)

    def _evaluate(self) -> dict[str, float]:
        config, trainer = self._config, self._trainer
        rng = seeding.stream(config.seed, 0, "evaluation", trainer.updates)
        episodes = play_episodes(self._arena, trainer.agent.act, config.eval_episodes, rng)
        return evaluation_columns(episodes)

    def _film(self) -> Path:
        config, trainer = self._config, self._trainer
        path = self._plan.folder / "videos" / f"step-{trainer.timesteps:012d}.mp4"
        arena = Arena.surveyed(config, self._arena.cores, pictures=True)
        rng = seeding.stream(config.seed, 0, "video", trainer.updates)
        film(trainer.agent, arena, path, rng, _VIDEO_STEPS)
        return path

    def _save(self, milestone: bool, finished: bool) -> None:
        config, trainer = self._config, self._trainer
        check_weights(trainer.agent)
        ranks = self._comm.gather(trainer.get_state())
        if self._journal is not None:
            names = [f"model_{trainer.timesteps // config.save_freq}"] * milestone
            names += ["model_last"] * (finished and config.save_period)
            self._journal.sync()
            state = {"ranks": ranks, "journal": self._journal.get_state()}
            save_weights = trainer.agent.session.save
            self._checkpoints.save(
                trainer.updates, state, save_weights, config.keep_checkpoints, names
            )
        self._comm.broadcast(None)  # No rank may exit, and so end the job, before it is written.
        self._saved_at = time.monotonic()
