"""Draws learning curves, and prints a table of final scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import UsageError, suggestion
from ..reports import figures, tables
from ..reports.curves import Curve
from ..reports.progress_reader import ProgressTable
from ..reports.terminal import note
from ..store.runs import Run, find_runs


def plot(
    paths: Sequence[Path],
    out: Path | None,
    column: str = "eprew_recent",
    paper: bool = False,
    table: str = "markdown",
    smooth: float = 0.05,
    last: int = 20,
    game: str = "",
) -> None:
    if not 0 <= smooth <= 1:
        raise UsageError(f"--smooth must be from 0 to 1, not {smooth}.")
    if paper and column.lower() not in ("eprew", "eprew_recent"):
        raise UsageError(f"--paper has the published scores, so it cannot go with {column}.")
    if out is not None:
        figures.check_figure_path(out)
    curves = _read(find_runs(paths, game), column)
    if out is not None:
        figures.draw(curves, column, smooth, paper, out)
        note(f"Wrote {out}")
    if paper:
        published = {curve.game for curve in figures.paper_curves()}
        for missing in sorted({curve.game for curve in curves} - published):
            note(f"The paper's Figure 2 has no curve for {missing}.")
    print(tables.render(tables.final_scores(curves, last), table))


def _read(runs: list[Run], column: str) -> list[Curve]:
    curves, skipped, names = [], [], set()
    for run in runs:
        progress = ProgressTable(run.progress)
        names |= set(progress.names)
        steps = values = np.empty(0)
        if len(progress) and progress.has(column):
            steps, values = progress.series(column)
        if len(steps):
            frames = run.frames_per_step
            unit = "frames" if frames else "steps"
            updates = np.searchsorted(np.unique(progress.steps), steps)
            curve = Curve(run.game, run.method, steps * (frames or 1), values, unit, updates)
            curves.append((run, curve))
        else:
            skipped.append(run.progress)
    if not curves:
        hint = "" if column.lower() in names else suggestion(column, names)
        raise UsageError(f"No run has any value of {column}.{hint}")
    for path in skipped:
        note(f"Left out {path}, which has no value of {column}.")
    return _without_repeats(curves)


def _without_repeats(curves: list[tuple[Run, Curve]]) -> list[Curve]:
    """A seed that was run again gives the same values, which are no second sample."""
    kept: dict[tuple[str, str, str], list[tuple[Run, Curve]]] = {}
    for run, curve in sorted(curves, key=lambda pair: -len(pair[1].x)):
        seed = str(run.flags.get("seed", run.progress))  # The 2018 program's runs never repeat.
        alike = kept.setdefault((run.game, run.method, seed), [])
        if first := next((earlier for earlier, whole in alike if whole.begins_with(curve)), None):
            note(f"Left out {run.progress}, which repeats the seed and values of {first.progress}.")
        else:
            alike.append((run, curve))
    distinct = {run.progress for alike in kept.values() for run, _ in alike}
    return [curve for run, curve in curves if run.progress in distinct]
