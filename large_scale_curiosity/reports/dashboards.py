"""Sends a run's columns to TensorBoard and, if asked, to Weights & Biases."""

import contextlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import RunError, UsageError
from ..interfaces import State
from .log_files import PROGRESS
from .progress_reader import ProgressTable


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in row.items() if isinstance(value, int | float)}


class TensorBoard:
    """An events file under `tb/` for each process of the run, with steps on its axis.

    Its state is the size of each file. If one has since been lost or cut short, all the rows of
    `progress.csv` are logged again. Format 1 has no such state.
    """

    def __init__(self, folder: Path, timesteps: int, started: float, state: State | None) -> None:
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.record_writer import RecordWriter

        (folder / "tb").mkdir(exist_ok=True)
        found = {path.name: path.stat().st_size for path in folder.glob("tb/events.*")}
        sizes = state or found
        intact = bool(sizes) and all(found.get(name, 0) >= size for name, size in sizes.items())
        self._earlier = dict(sizes) if intact else {}
        self._event = event_pb2.Event
        self._name, self._size = f"events.out.tfevents.{time.time():.6f}.{os.getpid()}", 0
        self._file = (folder / "tb" / self._name).open("ab", buffering=0)
        self._records = RecordWriter(self._file)
        self._write(self._event(wall_time=time.time(), file_version="brain.Event:2"))
        # This makes TensorBoard drop what an earlier process logged from this step on.
        first_step, start = timesteps + 1 if intact else 1, {"status": event_pb2.SessionLog.START}
        self._write(self._event(wall_time=time.time(), step=first_step, session_log=start))
        if timesteps and not intact:
            # A file too large to read must not keep the run from resuming.
            with contextlib.suppress(UsageError):
                self._log_again(folder / PROGRESS, started)

    def _log_again(self, progress: Path, started: float) -> None:
        table = ProgressTable(progress)
        for cells in table.plain_rows():
            row = {}
            for name, cell in zip(table.header, cells, strict=True):
                with contextlib.suppress(ValueError):
                    row[name] = float(cell)
            self.log(row, started + row.get("total_secs", 0))

    def _write(self, event: Any) -> None:
        self._records.write(event.SerializeToString())
        self._size = self._file.tell()

    def log(self, row: Mapping[str, Any], wall_time: float) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in _numbers(row).items()]
        step = int(row["timesteps"])
        self._write(self._event(wall_time=wall_time, step=step, summary={"value": values}))

    def get_state(self) -> State:
        return self._earlier | {self._name: self._size}

    def close(self) -> None:
        self._records.close()


class WeightsAndBiases:
    """Metrics, configuration and videos. In offline mode nothing leaves the machine."""

    def __init__(self, folder: Path, config: Config, run_id: str) -> None:
        if config.wandb == "offline":
            os.environ["WANDB_ERROR_REPORTING"] = "false"
        import wandb

        self._video = wandb.Video
        mode: Any = config.wandb
        try:
            self._run = wandb.init(
                dir=folder,
                project=config.wandb_project,
                name=config.exp_name or folder.resolve().name,
                id=run_id,
                resume="allow" if mode == "online" else None,
                mode=mode,
                config=config.flags(),
                settings=wandb.Settings(silent=True, console="off"),
            )
        except wandb.Error as error:
            raise RunError(f"Weights & Biases would not start: {error}") from None
        self._run.define_metric("*", step_metric="timesteps")

    def log(self, row: Mapping[str, Any]) -> None:
        self._run.log(_numbers(row))

    def log_video(self, path: Path, timesteps: int) -> None:
        self._run.log({"video": self._video(str(path), format="mp4"), "timesteps": timesteps})

    def close(self) -> None:
        self._run.finish()
