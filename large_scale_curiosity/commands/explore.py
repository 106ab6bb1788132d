"""Shows where runs have been, and what surprises a trained agent."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import files
from ..errors import UsageError
from ..interfaces import SCREEN, Array
from ..maths import seeding
from ..maths.visits import Visits
from ..reports import maps, style
from ..reports.terminal import note
from ..runtime.filming import check_pictures, scored_steps
from ..store.checkpoints import Checkpoints
from ..store.runs import Run, find_runs
from .playback import load_with_env
from .plot import PathLike, as_paths

_MOST_RUNS = 24
_MOST_STEPS = 10**6
_MOMENTS = 12
_APART = 10  # Steps between two moments, or one event would fill the sheet.


def explore(paths: PathLike | Sequence[PathLike], out: PathLike | None = None) -> Figure:
    """Heat maps of where runs on one task went as they trained, and their coverage.

    Args:
        paths: Runs, or folders that hold them.
        out: A `.png`, `.pdf` or `.svg` file for the figure.
    """
    if out is not None:
        style.check_figure_path(Path(out))
    runs = [run for run in find_runs(as_paths(paths)) if run.flags]
    if len(tasks := sorted({run.game for run in runs})) != 1:
        found = ", ".join(tasks) or "none"
        raise UsageError(f"One map needs runs of ours on one task, and these have {found}.")
    if len(runs) > _MOST_RUNS:
        raise UsageError(f"These are {len(runs)} runs; a figure holds {_MOST_RUNS}.")
    travellers = [maps.Traveller(run.method, run.flags["seed"], _visits(run)) for run in runs]
    figure = maps.draw_visits(tasks[0], travellers)
    if out is not None:
        style.save(figure, Path(out).expanduser())
    return figure


def _visits(run: Run) -> Visits:
    folder = run.progress.parent
    if not (checkpoint := Checkpoints(folder).newest_intact(note)):
        raise UsageError(f"{folder} has no checkpoint, which is where a run keeps its visits.")
    visits = Visits(**Checkpoints.read(checkpoint).get("visits") or {})
    if not len(visits.settled().rows):
        raise UsageError(
            f"{folder} recorded no positions. Give them as info['position'], and train or resume."
        )
    return visits


def surprises(
    path: PathLike,
    out: PathLike | None = None,
    *,
    steps: int = 2000,
    bonuses: PathLike | None = None,
    **flags: Any,
) -> dict[str, Array]:
    """Plays a checkpoint, and returns each step's episode, action, reward, position and bonus.

    Args:
        path: A run folder or a checkpoint.
        out: A figure's file, for a sheet of the steps with the largest bonus.
        steps: How long to play.
        bonuses: A CSV file, for what is returned.
        **flags: Options that override the checkpoint's, such as `env` and `seed`.
    """
    if out is not None:
        style.check_figure_path(Path(out))
    if not 1 <= steps <= _MOST_STEPS:
        raise UsageError(f"--steps must be from 1 to {_MOST_STEPS:,}.")
    rows, moments, episode = [], list[maps.Moment](), 0
    with load_with_env(path, flags, for_video=out is not None) as (agent, factory):
        if not agent.model.reward.has_bonus:
            raise UsageError(f"{path} was trained with no bonus.")
        if out is not None:
            check_pictures(factory)
        rng = seeding.stream(agent.config.seed, 0, "video")
        with scored_steps(agent, factory, rng, 1) as played:
            for step, (batch, t, bonus) in enumerate(itertools.islice(played, steps)):
                assert batch.task_rewards is not None
                action, positions = batch.actions[0, t], batch.known_positions()
                row = {"step": step, "episode": episode, "bonus": bonus}
                row["task_reward"] = batch.task_rewards[0, t]
                row |= {f"action{n or ''}": x for n, x in enumerate(np.ravel(action))}
                rows.append(
                    row
                    | dict(zip("xy", () if positions is None else positions[0, t], strict=False))
                )
                episode += batch.ends[0, t]
                if out is not None:
                    pair = batch.stacks[0, t, -1], batch.next_stacks[0, t, -1]
                    before, after = batch.info_tables.get(SCREEN, batch.frames)[list(pair)]
                    text = np.array2string(action, precision=2, threshold=4, edgeitems=1)
                    moments = _best(moments, maps.Moment(step, bonus, text, before, after))
    if out is not None:
        style.save(maps.draw_moments(agent.config.short_env, moments), Path(out).expanduser())
    if bonuses is not None:
        writer = csv.writer(table := io.StringIO(), lineterminator="\n")
        writer.writerows([rows[0], *(row.values() for row in rows)])
        (file := Path(bonuses).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        files.replace(file, table.getvalue())
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _best(moments: list[maps.Moment], new: maps.Moment) -> list[maps.Moment]:
    near = [moment for moment in moments if new.step - moment.step < _APART]
    if any(moment.bonus >= new.bonus for moment in near):
        return moments
    kept = [moment for moment in moments if new.step - moment.step >= _APART]
    return sorted([*kept, new], key=lambda moment: -moment.bonus)[:_MOMENTS]


def main(
    paths: list[Path],
    out: Path | None,
    sheet: Path | None,
    bonuses: Path | None,
    steps: int,
    **flags: Any,
) -> None:
    plays = sheet is not None or bonuses is not None
    if not (out or plays):
        raise UsageError("Name a file to write, with --out, --surprises or --bonuses.")
    if plays and len(paths) > 1:
        raise UsageError("--surprises and --bonuses play one run, so name only one.")
    if flags and not plays:
        raise UsageError(f"--{next(iter(flags))} is for playing, with --surprises or --bonuses.")
    if out is not None:
        explore(paths, out)
    if plays:
        surprises(paths[0], sheet, steps=steps, bonuses=bonuses, **flags)
    print("Wrote", ", ".join(str(file) for file in (out, sheet, bonuses) if file))
