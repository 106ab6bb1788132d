"""Reads a `progress.csv`: ours, the 2018 program's, half written, or saved by a spreadsheet."""

import contextlib
import csv
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import UsageError, suggestion
from ..interfaces import Array

LARGEST_FILE = 2**30
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MISSING = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-"}
_LIST = re.compile(r'"?\[[^\]\n]*\]"?')
_SPACES = re.compile(r"[\s']")


class Progress:
    """The rows of one file.

    Attributes:
        names: The columns, in lower case. There are none if the file is empty.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is over {LARGEST_FILE >> 30} GB.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        self.names: list[str] = []
        self._rows: list[tuple[int, list[str]]] = []
        if not text.strip():
            return
        if "[" in text:  # The 2018 program leaves its list of rooms unquoted.
            text = _LIST.sub("list", text)
        lines = text.split("\n")
        header, separator = self._find_header(lines)
        reader = csv.reader(lines[header + 1 :], delimiter=separator, skipinitialspace=True)
        try:
            self._rows = [(header + 1 + reader.line_num, row) for row in reader if any(row)]
        except csv.Error as error:
            raise UsageError(f"{path}, line {header + 1 + reader.line_num}: {error}.") from None
        # A last line with no end and too few cells is still being written.
        if self._rows and lines[-1] and len(self._rows[-1][1]) < len(self.names):
            self._rows.pop()
        width = len(self.names)
        for line, row in self._rows:
            if len(row) > width and "".join(row[width:]).strip():
                raise UsageError(f"{path}, line {line}: it has more cells than the header.")

    def _find_header(self, lines: Sequence[str]) -> tuple[int, str]:
        for number, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
            separator = max(_SEPARATORS, key=line.count)
            cells = next(
                csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []
            )
            names = [_tidy(cell) for cell in cells]
            if {"timesteps", "n_updates"} & set(names):
                self.names = names
                return number, separator
        raise UsageError(f"{self._path} has no header with timesteps or n_updates, as UTF-8 text.")

    def __len__(self) -> int:
        return len(self._rows)

    def has(self, name: str) -> bool:
        return _tidy(name) in self.names

    def column(self, name: str) -> Array:
        """A column's numbers, with NaN for empty cells."""
        if self.names.count(_tidy(name)) != 1:
            how_many = "two columns" if self.has(name) else "no column"
            hint = "" if self.has(name) else suggestion(name, self.names)
            raise UsageError(f"{self._path} has {how_many} {name}.{hint}")
        place = self.names.index(_tidy(name))
        cells = [row[place] if place < len(row) else "" for _, row in self._rows]
        mark = self._decimal_mark()
        if mark == ".":
            with contextlib.suppress(ValueError):
                return np.array([float(cell or "nan") for cell in cells])
        lines = [line for line, _ in self._rows]
        return np.array(
            [self._number(*pair, name, mark) for pair in zip(cells, lines, strict=True)]
        )

    def _decimal_mark(self) -> str:
        """Found from cells that cannot be thousands, such as 0,125 or 1.5; nothing if unclear."""
        sample = "\n".join("\n".join(row) for _, row in self._rows[:20] + self._rows[-20:])
        marks = [
            mark
            for mark in ".,"
            if re.search(
                rf"(?m)^\s*-?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))(e.*)?\s*$", sample, re.I
            )
        ]
        return marks[0] if len(marks) == 1 else ""

    def _number(self, cell: str, line: int, name: str, mark: str) -> float:
        text = _SPACES.sub("", cell).replace("−", "-").lower()
        if text in _MISSING:
            return np.nan
        where = f"{self._path}, line {line}: {name} is {cell!r}"
        if not mark and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text):
            raise UsageError(f"{where}, which may be thousands or a decimal. Save plain numbers.")
        mark = mark or ("," if text.count(",") == 1 and text.rfind(",") > text.rfind(".") else ".")
        thousands = "," if mark == "." else "."
        if re.fullmatch(rf"-?\d{{1,3}}([{thousands}]\d{{3}})+([{mark}]\d*)?", text):
            text = text.replace(thousands, "")
        try:
            return float(text.replace(mark, "."))
        except ValueError:
            raise UsageError(f"{where}, which is not a number.") from None

    @functools.cached_property
    def steps(self) -> Array:
        """The steps taken by each row. The 2018 program does not log them, but they follow."""
        if self.has("timesteps"):
            return self.column("timesteps")
        per_update = np.round(np.nanmedian(self.column("tps") / self.column("ups")))
        steps: Array = self.column("n_updates") * per_update
        return steps

    def series(self, name: str) -> tuple[Array, Array]:
        """The steps and values of the rows that have both, in order."""
        steps, values = self.steps, self.column(name)
        known = np.flatnonzero(np.isfinite(steps) & np.isfinite(values))
        # Rows that were pasted twice count once.
        pairs = np.unique(np.stack([steps[known], values[known]], 1), axis=0)
        repeats = pairs[1:, 0][np.diff(pairs[:, 0]) == 0]
        if len(repeats):
            raise UsageError(f"{self._path} has two values of {name} at step {repeats[0]:,.0f}.")
        return pairs[:, 0], pairs[:, 1]


def _tidy(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lstrip("#").strip().lower())
