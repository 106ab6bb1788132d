"""The table of final scores."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import EngFormatter
from scipy import stats
from tabulate import tabulate

from ..errors import UsageError, suggestion
from ..interfaces import Array
from . import style
from .curves import Curve, across_tasks, bootstrap_interval, grouped, interquartile_mean

FORMATS = ("markdown", "csv", "latex")
ENOUGH_RUNS = 4
"""The fewest runs for one task's interquartile mean. With fewer, it would equal the plain mean."""

_CSV = ("game", "method", "runs", "shortest", "longest", "mean", "stderr", "IQM", "low", "high")
_ACROSS = "Normalised IQM"
Bounds = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Scores:
    """Attributes:
    final: Each run's score, by task and then by method.
    curves: Those runs.
    across: For each method that ran on all of several tasks, `across_tasks` of its scores.
    """

    final: dict[str, dict[str, Array]]
    curves: dict[str, dict[str, list[Curve]]]
    across: dict[str, tuple[float, float, float]]

    @classmethod
    def of(cls, curves: Sequence[Curve], last: int | None, paper: bool, bounds: Bounds) -> Scores:
        groups = grouped(curves)
        final = {
            task: {k: np.array([c.final_score(last, paper) for c in v]) for k, v in methods.items()}
            for task, methods in groups.items()
        }
        return cls(final, groups, _across(final, bounds))

    def render(self, form: str) -> str:
        """As `markdown`, `csv` or `latex`. Names stay text in each."""
        if form == "csv":
            return self._as_csv()
        methods = list(style.lines_of(name for each in self.final.values() for name in each))
        rows = [
            [task, self._length(task), *(_summary(found.get(name)) for name in methods)]
            for task, found in self.final.items()
        ]
        if self.across:
            cells = {k: "{:.2f} [{:.2f}, {:.2f}]".format(*v) for k, v in self.across.items()}
            rows.append([_ACROSS, "", *(cells.get(name, "") for name in methods)])
        header = [_text(name, form) for name in ["Task", "Length", *methods]]
        rows = [[_text(task, form), *others] for task, *others in rows]
        layout = {"markdown": "pipe", "latex": "latex_booktabs"}[form]
        align = ["left"] + ["right"] * (len(header) - 1)
        text = str(tabulate(rows, header, layout, disable_numparse=True, colalign=align))
        return text.replace("±", r"$\pm$").replace("×", r"$\times$") if form == "latex" else text

    def _length(self, task: str) -> str:
        runs = [curve for seeds in self.curves[task].values() for curve in seeds]
        ends = sorted(float(f"{curve.x[-1]:.3g}") for curve in runs)
        words = dict.fromkeys(map(EngFormatter(sep=""), (ends[0], ends[-1])))
        return f"{' to '.join(words)} {runs[0].unit}"

    def _as_csv(self) -> str:
        """A row for each task and method, for programs."""
        rows: list[list[object]] = []
        for task, methods in self.final.items():
            for method, scores in methods.items():
                lengths = [int(curve.x[-1]) for curve in self.curves[task][method]]
                numbers = [scores.mean(), stats.sem(scores) if len(scores) > 1 else None]
                if len(scores) >= ENOUGH_RUNS:
                    numbers.append(interquartile_mean(scores))
                    numbers += bootstrap_interval(scores, interquartile_mean)
                row = [_text(task, "csv"), _text(method, "csv"), len(scores)]
                rows.append([*row, min(lengths), max(lengths), *map(_plain, numbers)])
        for method, found in self.across.items():
            rows.append([_ACROSS, _text(method, "csv"), *[""] * 5, *map(_plain, found)])
        width, text = max(map(len, rows)), io.StringIO()
        padded = [row + [""] * (width - len(row)) for row in rows]
        csv.writer(text, lineterminator="\n").writerows([_CSV[:width], *padded])
        return text.getvalue().rstrip("\n")


def _across(
    final: Mapping[str, Mapping[str, Array]], bounds: Bounds
) -> dict[str, tuple[float, float, float]]:
    """A task's `bounds` become 0 and 1. By default they are its worst and best runs' scores."""
    for task, (low, high) in bounds.items():
        if task not in final:
            raise UsageError(f"--bounds: no run is of {task!r}.{suggestion(task, final)}")
        if not -np.inf < low < high < np.inf:
            raise UsageError(f"--bounds of {task} must be a low score and then a higher one.")
    shared = set.intersection(*map(set, final.values()))
    if len(final) < 2 or (len(shared) < 2 and len(bounds) < len(final)):
        return {}  # One method's own best and worst would say nothing of it.
    normalised: dict[str, list[Array]] = {method: [] for method in sorted(shared)}
    for task, methods in final.items():
        every = np.concatenate(list(methods.values()))
        low, high = bounds.get(task, (every.min(), every.max()))
        for method, tasks in normalised.items():
            tasks.append((methods[method] - low) / (high - low or 1))
    return {method: across_tasks(tasks) for method, tasks in normalised.items()}


def _summary(scores: Array | None) -> str:
    """Mean ± standard error (runs), to three figures of the larger."""
    if scores is None:
        return ""
    mean, error = scores.mean(), stats.sem(scores) if len(scores) > 1 else 0.0
    places = max(2 - int(np.floor(np.log10(max(abs(mean), error) or 1))), 0)
    spread = f" ± {error:,.{places}f}" if len(scores) > 1 else ""
    return f"{mean:,.{places}f}{spread} ({len(scores)})"


def _plain(number: object) -> str:
    return "" if number is None else f"{number:.6g}"


def _text(name: str, form: str) -> str:
    text = " ".join(name.split())
    if form == "markdown":
        return re.sub(r"([\\|`*<>\[\]])", r"\\\1", text)
    return "'" + text if form == "csv" and text.startswith(tuple("=+-@")) else text
