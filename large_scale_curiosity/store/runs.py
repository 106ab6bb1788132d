"""Finds run folders, ours and other programs', and says which are seeds of one experiment."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium

from ..envs import games, kinds
from ..envs.names import PYTHON_FACTORY, is_atari
from ..errors import UsageError
from ..graph.rewards import METHODS
from ..maths.schedules import horizon_in_use
from ..reports.logs import PROGRESS
from ..reports.progress_reader import monitor_header
from ..settings.migrations import flags_from_format_1
from ..settings.resolve import all_options
from ..settings.yaml_files import ABOUT, is_format_1, read_yaml
from . import titles
from .folder import CONFIG

_SEED = re.compile(r"(^|[-_ ])(seed[-_ ]?\d+|(s|run)[-_ ]?\d{1,3})$", re.IGNORECASE)
_NOT_A_SETTING = {"env", "seed", "exp_name", "method", "feat_learning", "episodic"}
_PAPER_NAMES = {"SuperMarioBros-Nes": "Mario"}
_MONITORS = "*monitor.csv"
_UNKNOWN = "unknown task"


@dataclass(frozen=True)
class Run:
    """A log, and what it is a run of. Only our own runs have `flags`.

    Attributes:
        progress: Its `progress.csv` or, if it has none, the first of its `monitors`.
        method: For another program's run, the words of its folder's name.
        frames_per_step: None where there are no frames to count.
        function: What tells apart the functions that made its environment.
        place: For another program's run, the folders above it, less their seeds.
    """

    progress: Path
    game: str
    method: str
    frames_per_step: int | None
    flags: dict[str, Any] = field(default_factory=dict)
    monitors: Sequence[Path] = ()
    function: str = ""
    place: tuple[str, ...] = ()


def find_runs(paths: Sequence[Path], game: str = "") -> list[Run]:
    """The runs in or under these folders. `game` is for those that do not record theirs."""
    files: dict[Path, None] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}.")
        found = [path] if path.is_file() else sorted(_logs_under(path))
        if not found:
            raise UsageError(f"There is no progress.csv or monitor file in or under {path}.")
        files |= dict.fromkeys(file.resolve() for file in found)
    return _tell_apart(_tell_sources_apart([_ours(f) or _theirs(f, game) for f in files]))


def _logs_under(root: Path) -> Iterator[Path]:
    """Unlike `Path.rglob`, it follows links to folders, each once."""
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
        elif PROGRESS in names:
            yield Path(folder, PROGRESS)
        elif Path(folder).name != "set-aside":
            yield from sorted(Path(folder).glob(_MONITORS))[:1]
        visited.add(real)
        subfolders.sort()


def _short(env: str) -> str:
    return games.find_game(env) or _PAPER_NAMES.get(env, env)


def _ours(progress: Path) -> Run | None:
    try:
        saved = read_yaml(file) if (file := progress.with_name(CONFIG)).is_file() else {}
    except UsageError:
        if progress.with_name("checkpoints").is_dir() and progress.with_name(".lock").exists():
            raise
        return None  # Other programs have files of that name too.
    flags, about = saved.get("defaults"), saved.get(ABOUT, {})
    if not isinstance(flags, dict) or "env" not in flags:
        return None
    if is_format_1(about):
        flags = flags_from_format_1(flags)
    flags["ranks"] = about.get("ranks", 1)
    flags["schedule_steps"] = horizon_in_use(flags)
    own = METHODS.built_in_defaults(str(flags.get("method")))
    name = " ".join(filter(None, [titles.of_method(flags, own), str(flags.get("exp_name") or "")]))
    env, kind, function = str(flags["env"]), kinds.of_flags(flags), ""
    if env == PYTHON_FACTORY:  # Release 0.1.0 recorded only its spaces.
        env = str(about.get("task", env))
        function = str(about.get("function", about.get("environment", "").partition(", ")[2]))
    game, monitors = _short(env) if kind.papers else env, sorted(progress.parent.glob(_MONITORS))
    return Run(progress, game, name, kind.frames_per_step, flags, monitors, function)


def _theirs(progress: Path, game: str) -> Run:
    """The game is in a monitor file or a folder's name, and the rest of the name is the method."""
    folder, monitors = progress.parent, sorted(progress.parent.glob(_MONITORS))
    names = [name for each in [*reversed(folder.parents), folder] if (name := _unseeded(each))]
    name, ids = "".join(names[-1:]), _gymnasium_ids(names[-3:])
    words = re.findall(r"[^-_ ]+", name.replace(ids[0], "") if ids else name)
    named = [word for word in words if games.find_game(word)]
    recorded = (str(monitor_header(file).get("env_id") or "") for file in monitors)
    env = next((x for x in recorded if x not in ("", "None")), game or (*ids, *named, _UNKNOWN)[0])
    frames = 4 if is_atari(env) or "mario" in env.lower() else None
    method = "-".join(word for word in words if word not in named)
    game = _short(env) if frames else env
    return Run(progress, game, method, frames, monitors=monitors, place=tuple(names[:-1]))


def _unseeded(folder: Path) -> str:
    """Stable-Baselines3 numbers its runs `_1`, `_2`, …. Another number may be a setting."""
    stem, _, number = folder.name.rpartition("_")
    is_counted = number.isdigit() and any(folder.with_name(f"{stem}_{n}").exists() for n in "01")
    return stem if is_counted else _SEED.sub("", folder.name).strip("-_ ")


def _gymnasium_ids(names: Sequence[str]) -> list[str]:
    """Those in these names, the last name's first. Of `PPO-CartPole-v1` it takes the known end."""
    ids = [x for name in reversed(names) for x in re.findall(r"[A-Z][A-Za-z0-9-]*-v\d+", name)]
    return [next((k for k in gymnasium.registry if x.endswith(f"-{k}")), x) for x in ids]


def _tell_sources_apart(runs: list[Run]) -> list[Run]:
    """Different functions make different tasks, and different folders hold different methods."""
    functions: dict[str, set[str]] = {}
    places: dict[tuple[str, str], set[tuple[str, ...]]] = {}
    for run in runs:
        functions.setdefault(run.game, set()).add(run.function)
        places.setdefault((run.game, run.method), set()).update([] if run.flags else [run.place])

    def renamed(run: Run) -> Run:
        if run.function and len(functions[run.game]) > 1:
            return replace(run, game=f"{run.game} ({run.function})")
        levels = zip(*places[run.game, run.method], strict=False)
        shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
        return replace(run, method="/".join(filter(None, [*run.place[shared:], run.method])))

    return list(map(renamed, runs))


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
