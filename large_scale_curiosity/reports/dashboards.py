"""Sends a run's columns to TensorBoard and, if asked, to Weights & Biases."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import RunError


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in row.items() if isinstance(value, int | float)}


class TensorBoard:
    """An events file under `tb/`, with steps on its axis."""

    def __init__(self, folder: Path, timesteps: int) -> None:
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.record_writer import RecordWriter

        (folder / "tb").mkdir(exist_ok=True)
        self._event = event_pb2.Event
        name = f"events.out.tfevents.{time.time():.0f}.{os.getpid()}"
        self._records = RecordWriter((folder / "tb" / name).open("ab", buffering=0))
        self._write(file_version="brain.Event:2")
        # This makes TensorBoard drop what an earlier process logged after its last checkpoint.
        self._write(step=timesteps + 1, session_log={"status": event_pb2.SessionLog.START})

    def _write(self, **fields: Any) -> None:
        self._records.write(self._event(wall_time=time.time(), **fields).SerializeToString())

    def log(self, row: Mapping[str, Any]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in _numbers(row).items()]
        self._write(step=row["timesteps"], summary={"value": values})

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
