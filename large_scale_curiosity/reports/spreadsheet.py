"""Reads a CSV file of numbers, also when it is half written or a spreadsheet has saved it."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from babel.numbers import parse_decimal

from ..errors import UsageError, suggestion
from ..interfaces import Array

LARGEST_FILE = 2**30
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MISSING = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-"}
_POINT = "en"
_LOCALES = (_POINT, "de")  # They write 1,234.5 and 1.234,5.
_ROWS_SAMPLED = 20


class Table:
    """The rows under the first line that names one of the columns in `keys`.

    Attributes:
        header: The columns as the file spells them. There are none if it is empty.
        names: The same in lower case, with underscores for spaces.
    """

    def __init__(self, path: Path, keys: Sequence[str]) -> None:
        self.path = path
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is over {LARGEST_FILE >> 30} GB.")
        # Release 0.1.0 wrote a whole set into one cell, however large.
        csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE))
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        self.header: list[str] = []
        self._rows: list[tuple[int, list[str]]] = []
        if any(map(str.strip, lines)):
            self._read_rows(lines, *self._find_header(lines, keys))
        self.names = [_tidy(cell) for cell in self.header]

    def _find_header(self, lines: Sequence[str], keys: Sequence[str]) -> tuple[int, str]:
        """Returns the header's line number, from 1, and its separator."""
        for number, line in enumerate(lines[:_LINES_ABOVE_HEADER], 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if set(keys) & set(map(_tidy, cells)):
                    self.header = cells
                    return number, separator
        raise UsageError(f"{self.path} has no header with {' or '.join(keys)}, as UTF-8 text.")

    def _read_rows(self, lines: Sequence[str], start: int, separator: str) -> None:
        body = (_quote_lists(line, separator) for line in lines[start:])
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
        self._rows = [(start + reader.line_num, row) for row in reader if any(row)]
        width = len(self.header)
        # A last line with no end and too few cells is still being written.
        if self._rows and lines[-1] and len(self._rows[-1][1]) < width:
            self._rows.pop()
        for line, row in self._rows:
            if "".join(row[width:]).strip():
                raise UsageError(f"{self.path}, line {line}: it has more cells than the header.")
            row[width:] = [""] * (width - len(row))

    def __len__(self) -> int:
        return len(self._rows)

    def has(self, name: str) -> bool:
        return _tidy(name) in self.names

    def column(self, name: str) -> Array:
        """A column's numbers, with NaN for empty cells."""
        if self.names.count(_tidy(name)) != 1:
            how_many = "two columns" if self.has(name) else "no column"
            hint = "" if self.has(name) else suggestion(name, self.names)
            raise UsageError(f"{self.path} has {how_many} {name}.{hint}")
        place = self.names.index(_tidy(name))
        return np.array([self._number(row[place], line, name) for line, row in self._rows])

    def numbers_or_text(self, name: str) -> Array:
        """A column's numbers or, if any cell is none, its cells as they are."""
        with contextlib.suppress(UsageError):
            return self.column(name)
        return np.array([row[self.header.index(name)] for _, row in self._rows])

    def plain_rows(self) -> Iterator[list[str]]:
        """Each row's cells, with numbers as Python writes them and other text as it is."""
        for _, row in self._rows:
            yield [self._plain(cell) for cell in row]

    def _plain(self, cell: str) -> str:
        if cell.isdigit() or (self._locales == (_POINT,) and "," not in cell):
            return cell
        readings = _readings(cell, self._locales)
        return repr(readings.pop()) if len(readings) == 1 else cell

    @functools.cached_property
    def _locales(self) -> tuple[str, ...]:
        """The locale of the first cell that only one can read, such as 0,125. Else all of them."""
        sample = self._rows[:_ROWS_SAMPLED] + self._rows[-_ROWS_SAMPLED:]
        for cell in itertools.chain.from_iterable(row for _, row in sample):
            able = tuple(locale for locale in _LOCALES if _readings(cell, [locale]))
            if len(able) == 1:
                return able
        return _LOCALES

    def _number(self, cell: str, line: int, name: str) -> float:
        if cell.strip().lower() in _MISSING:
            return np.nan
        if self._locales == (_POINT,):
            with contextlib.suppress(ValueError):
                return float(cell)
        readings = _readings(cell, self._locales)
        if len(readings) == 1:
            return readings.pop()
        where = f"{self.path}, line {line}: {name} is {cell!r}"
        if readings:
            raise UsageError(f"{where}, which may be thousands or a decimal. Save plain numbers.")
        raise UsageError(f"{where}, which is not a number.")


def _readings(cell: str, locales: Sequence[str]) -> set[float]:
    """The numbers that a cell can mean in these locales."""
    # Spaces and apostrophes group thousands in every locale that uses them.
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    readings = set()
    for locale in locales:
        with contextlib.suppress(ValueError, ArithmeticError):
            readings.add(float(parse_decimal(text, locale, strict=True)))
    return readings


def _quote_lists(line: str, separator: str) -> str:
    """The 2018 program leaves its list of rooms unquoted, though it has commas."""
    if "[" not in line:
        return line
    edge = re.escape(separator)
    return re.sub(rf'(?<![^{edge}]) *(\[[^\]"]*\]) *(?![^{edge}])', r'"\1"', line)


def _tidy(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lstrip("#").strip().lower())
