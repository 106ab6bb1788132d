"""A run's updates, with all that goes on round them: logs, evaluations, videos, saves, stops."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..maths import seeding
from ..maths.visits import Visits
from ..reports.journal import Journal
from ..reports.tally import evaluation_columns
from ..store.state_files import Frozen
from .agent import Agent
from .environments import EnvFactory
from .evaluation import play_episodes
from .filming import film
from .planning import Plan
from .snapshots import Keeper, Snapshot, Unreported, checked_values, writing_to
from .stopping import Stopped, StopSignals
from .trainer import Trainer, Update

_VIDEO_STEPS = 2000

type Callback = Callable[[dict[str, Any]], object]
"""Hears each update's row on rank 0, and ends the run by returning False."""


class Loop:
    """Rank 0 alone has a journal and writes files.

    Attributes:
        finished_steps: Those of the updates that a stop would keep.
    """

    def __init__(
        self, plan: Plan, trainer: Trainer, factory: EnvFactory, callback: Callback | None = None
    ) -> None:
        self._callback, self._has_had_enough = callback, False
        self._visits = Visits(**(plan.state or {}).get("visits", {}))
        self._plan, self._trainer, self._factory = plan, trainer, factory
        self._config, self._comm = plan.config, trainer.agent.comm
        self._journal: Journal | None = None
        self.finished_steps = trainer.timesteps
        self._keeper = Keeper(plan.folder, trainer.agent, trainer.updates, self._sync_logs)
        self._signals = StopSignals(self._keeper.save, announce=self._comm.rank == 0)
        trainer.on_progress, trainer.agent.after_part = self._on_progress, self._signals.check
        # The first update also prepares the graph, so trace the second, if there is one.
        has_second = trainer.timesteps + trainer.steps_per_update < plan.config.num_timesteps
        self._update_to_trace = trainer.updates + has_second if plan.config.profile else None

    def run(self, notes: list[str], cleanup: contextlib.ExitStack) -> int:
        """Trains to the end and returns 0, or until a signal and returns its number.

        However it ends, the last finished update is saved.
        """
        cleanup.enter_context(self._signals)
        try:
            if self._comm.rank == 0:
                self._open_journal(notes, cleanup)
            while (
                self._trainer.timesteps < self._config.num_timesteps and not self._is_called_off()
            ):
                self._finish(self._update())
            self._keeper.save()
            self._comm.all_gather(None)  # No rank may exit, and so end the job, before the save.
        except (Stopped, Exception, SystemExit) as reason:
            return self._end_early(reason)
        finally:
            self._trainer.agent.after_part = lambda: None
        return 0

    def _is_called_off(self) -> bool:
        return self._callback is not None and self._comm.broadcast(self._has_had_enough)

    def _end_early(self, reason: BaseException) -> int:
        try:
            self._keeper.save()
        finally:
            # A failure that comes with a signal is its doing: it ended a simulator or ffmpeg.
            number = self._signals.number or (reason.number if isinstance(reason, Stopped) else 0)
            self._comm.stop_all(number)
        if number:
            return number
        if isinstance(reason, Stopped):  # The rank that failed says why.
            raise SystemExit(1)
        raise reason

    def _open_journal(self, notes: list[str], cleanup: contextlib.ExitStack) -> None:
        plan, trainer, state = self._plan, self._trainer, self._plan.state or {}
        owed = Unreported.from_state(state["unreported"]) if state.get("unreported") else None
        logged = trainer.timesteps - (owed.steps if owed and owed.columns else 0)
        with writing_to(plan.folder):
            journal = Journal(
                plan.folder, plan.config, self._comm.size, logged, state.get("journal")
            )
            cleanup.callback(self._close_journal, journal)
            for note in notes:
                journal.note(note)
        self._journal = journal
        if owed:
            self._report(journal, owed)

    def _close_journal(self, journal: Journal) -> None:
        with writing_to(self._plan.folder):
            journal.close()

    def _sync_logs(self) -> None:
        if self._journal is not None:
            self._journal.sync()

    def _on_progress(self, fraction: float) -> None:
        self._signals.check()
        if self._journal is not None:
            self._journal.progress.within_update(fraction)

    def _update(self) -> Update:
        if self._journal is None or self._trainer.updates != self._update_to_trace:
            return self._trainer.update()
        with self._trainer.agent.stopwatch.tracing(self._plan.folder / "trace.json"):
            return self._trainer.update()

    def _crossed(self, period: int) -> bool:
        """Whether the last update passed a multiple of `period` steps."""
        now = self._trainer.timesteps
        return bool(period) and now // period > (now - self._trainer.steps_per_update) // period

    def _finish(self, update: Update) -> None:
        """Makes an update safe to stop after, reports it, and saves it if that is due."""
        config, trainer, keeper = self._config, self._trainer, self._keeper
        values = checked_values(trainer.agent)
        gathered = self._comm.gather((update, trainer.get_state()))
        if self._journal is None:
            return
        updates, ranks = zip(*gathered, strict=True)
        ended = sorted((p for u in updates for p in u.episodes), key=lambda p: (p[0], p[1].env))
        owed = Unreported(
            steps=trainer.steps_per_update,
            columns=[each.columns for each in updates],
            episodes=[episode for _, episode in ended],
            evaluation=self._crossed(config.eval_every),
            video=self._crossed(config.video_every),
        )
        finished, names = trainer.timesteps >= config.num_timesteps, []
        if config.save_period and self._crossed(config.save_freq):
            names.append(f"model_{trainer.timesteps // config.save_freq}")
        if config.save_period and finished:
            names.append("model_last")
        if update.positions is not None:
            positions = np.concatenate([each.positions for each in updates]).reshape(-1, 2)
            self._visits = self._visits.added(positions, trainer.timesteps)
        logs, visits = self._journal.get_state(), self._visits.get_state()
        keeper.keep(Snapshot(values, list(ranks), logs, owed, names, visits))
        self.finished_steps = trainer.timesteps
        self._report(self._journal, owed)
        if finished or names or time.monotonic() - keeper.saved_at >= 60 * config.save_minutes:
            keeper.save()

    def _report(self, journal: Journal, owed: Unreported) -> None:
        """A resume that turns evaluations or videos off is let off those that it owes."""
        config, row = self._config, None
        if owed.columns:
            extra = self._evaluate() if owed.evaluation and config.eval_every else {}
            with writing_to(self._plan.folder):
                row = journal.write(owed.columns, owed.episodes, extra)
        if owed.video and config.video_every:
            self._keeper.reported(journal.get_state(), replace(owed, columns=[], episodes=[]))
            journal.add_video(self._film(), self._trainer.timesteps)
        self._keeper.reported(journal.get_state(), None)
        if row and self._callback is not None:
            answer = self._callback(row)
            self._has_had_enough = answer is False or answer is np.False_

    def _rng(self, purpose: str) -> np.random.Generator:
        counters = [self._trainer.updates, *([self._plan.restarts] if self._plan.restarts else [])]
        return seeding.stream(self._config.seed, 0, purpose, *counters)

    def _evaluate(self) -> dict[str, float]:
        actor, count, rng = (
            self._trainer.agent.actor,
            self._config.eval_episodes,
            self._rng("evaluation"),
        )
        played = play_episodes(
            self._factory, actor, actor.state_size, count, rng, self._signals.check
        )
        return evaluation_columns(played)

    @functools.cached_property
    def _twin(self) -> Agent:
        """Videos score with hooks of their own, so nothing that those keep can reach training."""
        return Agent(self._config, self._factory.spaces, self._factory.cores)

    def _film(self) -> Path:
        agent, twin = self._trainer.agent, self._twin
        twin.assign(agent.session.get_values())
        twin.hooks.set_state(Frozen(agent.hooks.get_state()).thaw())
        twin.after_part = self._signals.check
        path = self._plan.folder / "videos" / f"step-{self._trainer.timesteps:012d}.mp4"
        factory = EnvFactory.probed(self._config, self._factory.cores, for_video=True)
        film(twin, factory, path, self._rng("video"), _VIDEO_STEPS)
        return path
