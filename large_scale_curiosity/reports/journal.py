"""Everything that rank 0 reports of a run, behind one call for each update."""

import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config import Config
from ..interfaces import Episode, State
from . import terminal
from .dashboards import TensorBoard, WeightsAndBiases
from .logs import Logs
from .tally import Tally


class Journal:
    """Opens the logs where `state` left them, or anew."""

    def __init__(
        self, folder: Path, config: Config, ranks: int, timesteps: int, state: State | None
    ) -> None:
        envs = ranks * config.envs_per_process
        self._per_update = envs * config.rollout_steps
        self._logs = Logs(folder, config.env, envs, state and state["logs"], timesteps)
        for remark in self._logs.remarks:
            terminal.say(remark)
            self.note(remark)
        self._tally = Tally()
        self._seconds, self._id = 0.0, uuid.uuid4().hex[:12]
        if state:
            self._tally.set_state(state["tally"])
            self._seconds, self._id = state["seconds"], state["id"]
        self._tensorboard = TensorBoard(
            folder, timesteps, self._logs.started, state and state.get("tensorboard")
        )
        self._wandb = None if config.wandb == "off" else WeightsAndBiases(folder, config, self._id)
        self.progress = terminal.ProgressBar(config.num_timesteps, timesteps, self._per_update)
        self._last = time.monotonic()

    def note(self, message: str) -> None:
        self._logs.note(message)

    def write(
        self,
        ranks: Sequence[Mapping[str, Any]],
        episodes: Sequence[Episode],
        extra: Mapping[str, Any],
    ) -> dict[str, Any]:
        """Logs an update, from each rank's columns and all their episodes. Returns its row."""
        now = time.monotonic()
        spent, self._last = now - self._last, now
        self._seconds += spent
        common = {"tps": self._per_update / spent, "ups": 1 / spent, "total_secs": self._seconds}
        common |= self._tally.add(episodes, taken={*ranks[0], *common}) | dict(extra)
        rows = [{**columns, **common, **columns} for columns in ranks]
        self._logs.write(rows, episodes)
        self._tensorboard.log(rows[0], time.time())
        if self._wandb:
            self._wandb.log(rows[0])
        self.progress.after_update(rows[0])
        return dict(rows[0])

    def add_video(self, path: Path, timesteps: int) -> None:
        if self._wandb:
            self._wandb.log_video(path, timesteps)

    def get_state(self) -> State:
        """A quick snapshot, which later writes do not change. Call `sync` before saving it."""
        return {
            "logs": self._logs.get_state(),
            "tally": self._tally.get_state(),
            "tensorboard": self._tensorboard.get_state(),
            "seconds": self._seconds,
            "id": self._id,
        }

    def sync(self) -> None:
        """Makes all that was written so far durable. Another thread may call it at any time."""
        self._logs.sync()

    def close(self) -> None:
        self.progress.close()
        self._tensorboard.close()
        if self._wandb:
            self._wandb.close()
        self._logs.close()
