"""A grid of runs: a configuration file with a `grid` block, whose lists are multiplied out."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import UsageError
from .resolve import resolve, tidy_names
from .yaml_files import GRID, layer, read_blocks, read_yaml, refuse_stored_code

MOST_RUNS = 10_000
_PRESET = "preset"


@dataclass(frozen=True)
class Task:
    """One run: its place on each axis, the options to pass, and what they come to."""

    point: dict[str, Any]
    given: dict[str, Any]
    config: Config


def expand(
    file: Path,
    axes: Mapping[str, list[Any]],
    flags: Mapping[str, Any],
    configure: Callable[[dict[str, Any]], Config] = resolve,
) -> list[Task]:
    """`axes` replace the file's of the same name, and a flag fixes its option for all runs."""
    blocks, flags = read_blocks(file), tidy_names(flags)
    stored = _read_axes(file)
    for env in stored.get("env", ()):
        refuse_stored_code({"env": env}, {**flags, **axes})
    grid = stored | dict(axes)
    grid |= {name: [value] for name, value in flags.items() if name in grid}
    if (count := math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise UsageError(f"This grid has {count:,} runs; the limit is {MOST_RUNS:,}.")
    tasks = []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        presets = [str(point[_PRESET])] if _PRESET in point else []
        given = layer(blocks, presets, {k: v for k, v in point.items() if k != _PRESET} | flags)
        tasks.append(Task(point, given, configure(given)))
    return tasks


def _read_axes(file: Path) -> dict[str, list[Any]]:
    block = {str(key).strip().lower(): value for key, value in read_yaml(file).items()}.get(GRID)
    if not isinstance(block, dict) or not block:
        raise UsageError(f"{file} needs a `grid` block, with lines such as `seed: [0, 1, 2]`.")
    presets = [block.pop(key) for key in list(block) if str(key).lower() == _PRESET]
    axes = ({_PRESET: presets[0]} if presets else {}) | tidy_names(block)
    for name, values in axes.items():
        if values in ([], None):
            raise UsageError(f"{file}: the grid has no values for {name}.")
    return {name: values if isinstance(values, list) else [values] for name, values in axes.items()}
