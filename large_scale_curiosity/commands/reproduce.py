"""Runs a grid of experiments, here or as a Slurm array, and ends with its plot and table."""

import math
import os
import shlex
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from .. import files
from ..config import Config
from ..envs import kinds
from ..errors import RunError, UsageError
from ..interfaces import Comm
from ..maths.schedules import horizon_in_use, schedule
from ..reports.logs import PROGRESS
from ..reports.progress_reader import ProgressTable
from ..runtime import hardware
from ..runtime.restoring import with_recorded_source
from ..settings.grids import Task, expand
from ..settings.resuming import resolve_resumed
from ..store import folder as folders
from ..store.checkpoints import Checkpoints
from ..store.run_curves import NoValues
from . import plot
from .launch import as_flags, configurer, training_command

# The grids in data/grids, with the arguments of their plots.
_NAMED: dict[str, dict[str, Any]] = {
    "figure2": {"paper": True},
    **dict.fromkeys(("multiroom", "keycorridor", "television", "lbs"), {}),  # noqa: RUF024
    "coverage": {"column": "cells_total", "last": 1, "smooth": 0},
}
_FEATURE_NAMES = {"rf": "none", "random": "none", "vae": "vaesph", "pixels": "pix2pix"}
# Steps a second on one idle core of a Zen 5, roughly.
_CORE_RATES = {"none": 500, "idf": 400, "vaesph": 50, "vaenonsph": 50, "pix2pix": 70}
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SLURM = """\
#!/bin/bash
#SBATCH --job-name=curiosity
#SBATCH --array=0-{last}
#SBATCH --cpus-per-task=8
#SBATCH --mem=8G
{gpu}\
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --signal=B:TERM@600
# Submit this again until all have finished: each task resumes its run.
cd {folder}
exec {command} --task "$SLURM_ARRAY_TASK_ID"{device}
"""
_IF_GIVEN_A_GPU = " ${SLURM_JOB_GPUS:+--device gpu}"  # As by `sbatch --gres=gpu:1`.


@dataclass(frozen=True)
class _Job:
    task: Task
    folder: Path

    @property
    def started(self) -> bool:
        return folders.holds_our_run(self.folder)

    def steps_left(self) -> int:
        wanted = self.task.config.num_timesteps
        if not self.started:
            return wanted
        self._refuse_other_settings()
        if Checkpoints(self.folder).were_removed():  # As people do with finished runs.
            progress = ProgressTable(self.folder / PROGRESS)
            return max(wanted - int(progress.steps.max() if len(progress) else 0), 0)
        checkpoint = Checkpoints(self.folder).newest_intact(print)
        return max(
            wanted - (Checkpoints.read(checkpoint)["ranks"][0]["timesteps"] if checkpoint else 0), 0
        )

    def _refuse_other_settings(self) -> None:
        saved, asked = folders.read_flags(self.folder), self.task.config.flags()
        # A run of an earlier release keeps the defaults that it was trained with.
        same = self.task.given if folders.is_of_earlier_format(self.folder) else asked
        fixed = {name: value for name, value in same.items() if name != "num_timesteps"}
        resolve_resumed(saved, with_recorded_source(saved, _without_horizon(fixed)))
        if (horizon := horizon_in_use(saved)) != horizon_in_use(asked):
            goes_on = schedule(saved["lr_schedule"], horizon)(horizon) > 0
            keep = f", or keep that run's with --schedule_steps {horizon}" if goes_on else ""
            raise UsageError(
                f"The schedules of {self.folder} run over {horizon:,} steps, and the grid's over "
                f"{horizon_in_use(asked):,}. Choose another --out{keep}."
            )

    def command(self) -> list[str]:
        if not self.started:
            return training_command(self.task.given | {"logdir": self.folder})
        # Even the default length is passed, or the run would keep that of an earlier trial.
        going_on = {"resume": self.folder, "num_timesteps": self.task.config.num_timesteps}
        return training_command(_without_horizon(self.task.given) | going_on)


def _without_horizon(flags: dict[str, Any]) -> dict[str, Any]:
    """A run keeps its own, which it records once it is extended."""
    return {name: value for name, value in flags.items() if name != "schedule_steps"}


def reproduce(
    grid: str,
    out: Path | None,
    games: list[str] | None,
    features: list[str] | None,
    seeds: list[str] | None,
    dry_run: bool,
    slurm: Path | None,
    task: int | None,
    **flags: Any,
) -> None:
    narrowed = {"games": games, "features": features, "seeds": seeds}
    features = features and [_FEATURE_NAMES.get(name.lower(), name) for name in features]
    axes = {"env": games, "feat_learning": features, "seed": seeds}
    out = out or Path("runs", folders.safe_name(Path(grid).stem))
    jobs = _jobs(grid, {name: values for name, values in axes.items() if values}, flags, out)
    if task is not None and not dry_run:
        _become(jobs, task)
        return
    left = [job.steps_left() for job in jobs]
    _show(jobs, left)
    if slurm is not None:
        words = [word for k, values in narrowed.items() if values for word in (f"--{k}", *values)]
        _write_slurm(slurm, jobs, [grid, *words, *as_flags(flags | {"out": out})])
    elif not dry_run:
        for job in (job for job, steps in zip(jobs, left, strict=True) if steps):
            _run(job)
        _report([job.folder for job in jobs], out, _NAMED.get(grid, {}))


def _report(runs: list[Path], out: Path, arguments: dict[str, Any]) -> None:
    try:
        plot.main(paths=runs, out=out / "curves.png", **arguments)
    except NoValues:
        print("The runs have finished, but are too short to have a score to plot.")


def _jobs(grid: str, axes: dict[str, list[str]], flags: dict[str, Any], out: Path) -> list[_Job]:
    file = files.DATA / "grids" / f"{grid}.yaml" if grid in _NAMED else Path(grid)
    jobs = [
        _Job(task, out / _folder_name(task)) for task in expand(file, axes, flags, configurer())
    ]
    for name, count in Counter(job.folder for job in jobs).items():
        if count > 1:
            raise UsageError(f"Two runs of the grid would share the folder {name}.")
    return jobs


def _folder_name(task: Task) -> str:
    """The same however the grid is narrowed, so that narrowed runs count towards the whole."""
    flags = task.config.flags()
    words = [task.config.short_env, folders.label(flags)]
    named = ("env", "method", "feat_learning", "seed")
    words += [f"{k}_{flags.get(k, v)}" for k, v in sorted(task.point.items()) if k not in named]
    return "-".join(map(folders.safe_name, [*words, f"seed{flags['seed']}"]))


def _show(jobs: list[_Job], left: list[int]) -> None:
    cores = hardware.claim_share(Comm()).cores
    rows, total, estimated = [], 0.0, 0
    for number, (job, steps) in enumerate(zip(jobs, left, strict=True)):
        rate = _core_rate(job.task.config)
        hours = steps / (cores * rate) / 3600 if rate else 0.0
        status = "finished" if not steps else "to resume" if job.started else "new"
        rows.append([number, job.folder, status, f"{steps:,}", _rough(hours) if rate else ""])
        total, estimated = total + hours, estimated + bool(rate)
    print(tabulate(rows, ["task", "folder", "state", "steps left", "time"], disable_numparse=True))
    estimate = (
        f": about {_rough(total)} on {cores} core{'s' * (cores > 1)}. That is an estimate;"
        if estimated == len(jobs)
        else "."
    )
    print(
        f"\n{sum(map(bool, left))} of {len(jobs)} runs to do{estimate} "
        "`curiosity bench` measures this machine.",
        flush=True,
    )


def _core_rate(config: Config) -> int | None:
    """Known only for the paper's networks on the paper's environments."""
    is_known = kinds.of(config).papers and config.encoder == Config.encoder
    return _CORE_RATES.get(config.feat_learning) if is_known else None


def _rough(hours: float) -> str:
    if hours >= 48:
        return f"{hours / 24:,.0f} days"
    return f"{hours:.1f} h" if hours >= 1 else f"{math.ceil(60 * hours)} min"


def _write_slurm(script: Path, jobs: list[_Job], words: list[str]) -> None:
    command = shlex.join([sys.executable, "-m", "large_scale_curiosity", "reproduce", *words])
    script.parent.mkdir(parents=True, exist_ok=True)
    wanted = {job.task.config.device for job in jobs}
    text = _SLURM.format(
        last=len(jobs) - 1,
        gpu="#SBATCH --gres=gpu:1\n" if "gpu" in wanted else "",
        folder=shlex.quote(str(Path.cwd())),
        command=command,
        device=_IF_GIVEN_A_GPU if wanted == {"auto"} else "",
    )
    files.replace(script, text)
    print(f"Wrote {script}. Submit it with sbatch, then run this again without --slurm to plot.")


def _become(jobs: list[_Job], number: int) -> None:
    """Turns this process into one run, so that the scheduler's signals reach it."""
    if not 0 <= number < len(jobs):
        raise UsageError(f"--task must be from 0 to {len(jobs) - 1}, not {number}.")
    if jobs[number].steps_left():
        command = jobs[number].command()
        os.execv(command[0], command)
    print(f"{jobs[number].folder} has finished.")


def _run(job: _Job) -> None:
    """Passes signals on, and waits while the run saves."""
    print(f"\n== {job.folder}", flush=True)
    process = subprocess.Popen(job.command(), stdin=subprocess.DEVNULL, process_group=0)
    came: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        came.append(number)
        process.send_signal(signal.SIGTERM if number == signal.SIGHUP else number)

    before = {number: signal.signal(number, pass_on) for number in _STOPPING}
    status = process.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    if came:
        raise SystemExit(128 + came[0])
    if status:
        raise RunError(f"The run in {job.folder} failed. Run this again to go on from there.")
