"""Draws learning curves, and prints a table of final scores."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..errors import UsageError, suggestion
from ..interfaces import Array
from ..reports import figures, style, tables
from ..reports.curves import Curve
from ..reports.progress_reader import SCORE
from ..reports.terminal import note
from ..store import titles
from ..store.run_curves import read_curves
from ..store.runs import find_runs

type PathLike = str | os.PathLike[str]


@dataclass
class Plot:
    """What `plot` returns. A notebook shows its figure and its table."""

    _scores: tables.Scores
    _draw: Callable[[], Figure]

    @functools.cached_property
    def figure(self) -> Figure:
        """Matplotlib's, to change and save as you like."""
        return self._draw()

    @property
    def scores(self) -> dict[str, dict[str, Array]]:
        """Each run's final score, by task and then by method."""
        return self._scores.final

    def table(self, form: str = "markdown") -> str:
        """As `markdown`, `csv` or `latex`."""
        if form not in tables.FORMATS:
            raise UsageError(f"A table is one of {', '.join(tables.FORMATS)}, not {form!r}.")
        return self._scores.render(form)

    def _ipython_display_(self) -> None:
        from IPython.display import Markdown, display

        display(self.figure, Markdown(self.table()))


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(path).expanduser() for path in several]


def plot(
    paths: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    column: str = SCORE,
    paper: bool = False,
    smooth: float = 0.05,
    last: int | None = None,
    env: str = "",
    title: str = "",
    xlabel: str = "",
    ylabel: str = "",
    size: Sequence[float] | None = None,
    labels: Mapping[str, str] | None = None,
    bounds: Mapping[str, Sequence[float]] | None = None,
) -> Plot:
    """Does what `curiosity plot` does, with its flags as arguments.

    Args:
        paths: Runs, or folders that hold them.
        out: A `.png`, `.pdf` or `.svg` file for the figure.
        column: What to draw.
        paper: Overlay the paper's Figure 2, and average as it does.
        smooth: The window, as a share of a run.
        last: The updates in a final score.
        env: The task of runs that record none.
        title: Above the panels.
        xlabel: In place of "Steps" or "Frames".
        ylabel: In place of the column's name.
        size: Width and height, in inches.
        labels: New names for methods and tasks, by their present ones.
        bounds: For each task, the scores that are normalised to 0 and 1.
    """
    if not 0 <= smooth <= 1:
        raise UsageError(f"--smooth must be from 0 to 1, not {smooth}.")
    if last is not None and last < 1:
        raise UsageError(f"--last must be at least 1, not {last}.")
    if size is not None and (len(size) != 2 or not all(1 <= side <= 100 for side in size)):
        raise UsageError(f"--size must be a width and a height from 1 to 100 inches, not {size}.")
    if paper and column.lower() not in ("eprew", SCORE):
        raise UsageError(f"--paper has the published scores, so it cannot go with {column}.")
    if out is not None:
        style.check_figure_path(Path(out))
    curves = read_curves(find_runs(as_paths(paths), env), column, not paper, note)
    published = figures.paper_curves(titles.FEATURES) if paper else []
    for missing in sorted({c.game for c in curves} - {c.game for c in published}) * paper:
        note(f"The paper's Figure 2 has no curve for {missing}.")
    _check_labels(labels := labels or {}, curves)
    curves, published = _renamed(curves, labels), _renamed(published, labels)
    look = figures.Look(ylabel or titles.of_column(column), xlabel, title, size)
    result = Plot(
        tables.Scores.of(curves, last, paper, bounds or {}),
        functools.partial(figures.draw, curves, smooth, look, published, paper),
    )
    if out is not None:
        style.save(result.figure, Path(out).expanduser())
    return result


def _check_labels(labels: Mapping[str, str], curves: Sequence[Curve]) -> None:
    names = {name for curve in curves for name in (curve.game, curve.method)}
    for name in labels.keys() - names:
        raise UsageError(f"--label: no method or task is called {name!r}.{suggestion(name, names)}")
    groups = [{(c.game, c.method) for c in each} for each in (curves, _renamed(curves, labels))]
    if len(groups[1]) < len(groups[0]):
        raise UsageError("--label gives two experiments one name, which would average them.")


def _renamed(curves: Sequence[Curve], labels: Mapping[str, str]) -> list[Curve]:
    return [
        replace(c, game=labels.get(c.game, c.game), method=labels.get(c.method, c.method))
        for c in curves
    ]


def main(
    table: str = "markdown",
    label: Sequence[Sequence[str]] = (),
    bounds: Sequence[Sequence[str]] = (),
    **arguments: Any,
) -> None:
    try:
        limits = {task: (float(low), float(high)) for task, low, high in bounds}
    except ValueError:
        raise UsageError("--bounds takes a task and two numbers.") from None
    result = plot(labels={old: new for old, new in label}, bounds=limits, **arguments)  # noqa: C416
    if arguments["out"] is not None:
        note(f"Wrote {arguments['out']}")
    print(result.table(table))
