"""Finds run folders, ours and the 2018 program's, and says which are seeds of one experiment."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..envs import games, kinds
from ..errors import UsageError
from ..maths.schedules import horizon_in_use
from ..reports.logs import PROGRESS
from ..settings.migrations import flags_from_format_1
from ..settings.resolve import all_options
from ..settings.yaml_files import ABOUT, is_format_1, read_yaml
from .folder import CONFIG, label

_SEED = re.compile(r"(^|[-_ ])(seed[-_ ]?\d+|(s|run)[-_ ]?\d{1,3})$", re.IGNORECASE)
_NOT_A_SETTING = {"env", "seed", "exp_name", "method", "feat_learning"}
_PAPER_NAMES = {"SuperMarioBros-Nes": "Mario"}


@dataclass(frozen=True)
class Run:
    """A `progress.csv`, and what it is a run of. Only our own runs have `flags`."""

    progress: Path
    game: str
    method: str
    flags: dict[str, Any]

    @property
    def frames_per_step(self) -> int | None:
        return kinds.of_flags(self.flags).frames_per_step


def find_runs(paths: Sequence[Path], game: str = "") -> list[Run]:
    """The runs in or under these folders. `game` is for those that do not record theirs."""
    files: dict[Path, None] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}.")
        found = [path] if path.is_file() else sorted(_logs_under(path))
        if not found:
            raise UsageError(f"There is no progress.csv in or under {path}.")
        files |= dict.fromkeys(file.resolve() for file in found)
    runs = [
        _ours(file) if file.with_name(CONFIG).is_file() else _theirs(file, game) for file in files
    ]
    return _tell_apart(runs)


def _logs_under(root: Path) -> Iterator[Path]:
    """Unlike `Path.rglob`, it follows links to folders, each once."""
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
        elif PROGRESS in names:
            yield Path(folder, PROGRESS)
        visited.add(real)
        subfolders.sort()


def _short(env: str) -> str:
    return games.find_game(env) or _PAPER_NAMES.get(env, env)


def _ours(progress: Path) -> Run:
    saved = read_yaml(progress.with_name(CONFIG))
    flags = saved.get("defaults")
    if not isinstance(flags, dict) or "env" not in flags:
        return _theirs(progress, "")
    if is_format_1(saved.get(ABOUT, {})):
        flags = flags_from_format_1(flags)
    flags["ranks"] = saved.get(ABOUT, {}).get("ranks", 1)
    flags["schedule_steps"] = horizon_in_use(flags)
    name = " ".join(filter(None, [label(flags), str(flags.get("exp_name") or "")]))
    env = str(flags["env"])
    return Run(progress, _short(env) if kinds.of_flags(flags).papers else env, name, flags)


def _theirs(progress: Path, game: str) -> Run:
    """The game is in a monitor file or the folder's name, and the rest of that is the method."""
    folder = progress.parent
    name = _SEED.sub("", folder.name).strip("-_ ") or folder.parent.name
    words = re.split(r"[-_ ]+", name)
    named = [word for word in words if games.find_game(word)]
    game = _monitored_env(folder) or game or (named[0] if named else "unknown game")
    method = "-".join(word for word in words if word not in named)
    return Run(progress, _short(game), f"{method} (2018 program)" if method else "2018 program", {})


def _monitored_env(folder: Path) -> str:
    for monitor in folder.glob("*.monitor.csv"):
        with (
            monitor.open(errors="replace") as stream,
            contextlib.suppress(ValueError, AttributeError),
        ):
            return str(json.loads(stream.readline().lstrip("#")).get("env_id") or "")
    return ""


def _tell_apart(runs: list[Run]) -> list[Run]:
    """Runs that differ in more than their seed are not averaged; their names say how."""
    ignored = _NOT_A_SETTING | {name for name, entry in all_options().items() if entry.incidental}
    values: dict[tuple[str, str, str], set[str]] = {}
    for run in runs:
        for name in run.flags.keys() - ignored:
            values.setdefault((run.game, run.method, name), set()).add(str(run.flags[name]))

    def full_name(run: Run) -> str:
        varied = [
            name for name in run.flags if len(values.get((run.game, run.method, name), ())) > 1
        ]
        return " ".join([run.method, *(f"{name}={run.flags[name]}" for name in varied)])

    return [replace(run, method=full_name(run)) for run in runs]
