"""A run's folder: its name, its lock and its configuration."""

import errno
import fcntl
import importlib.metadata
import os
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .. import __version__, files
from ..config import FORMAT_VERSION, Config
from ..errors import UsageError
from ..reports.logs import PROGRESS
from ..settings.yaml_files import ABOUT, is_format_1, read_blocks, read_yaml, to_yaml
from .lease import leased

CONFIG = "config.yaml"
_LOCK, _LEASE = ".lock", ".lease"
_RESTARTS = "new_episodes_after"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_FILES_OF_A_RUN = (
    CONFIG,
    PROGRESS,
    "log.txt",
    "logs.record",
    "checkpoint",
    "checkpoints",
    "*.monitor.csv",
)
_LIBRARIES = "tensorflow tensorflow-probability numpy pillow gymnasium ale-py atari-py mpi4py"


def safe_name(text: str) -> str:
    """Text as one harmless part of a path."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:60]


def label(flags: Mapping[str, Any]) -> str:
    """The method, or for the paper's method its features: `idf`, `rf`, `db`, …."""
    method, features = flags.get("method", "prediction"), flags.get("feat_learning", "none")
    if method == "prediction":
        return "rf" if features == "none" else str(features)
    return str(method) if features == "none" else f"{method}-{features}"


def choose(logdir: str | os.PathLike[str] | None, config: Config) -> Path:
    """`logdir`, else `OPENAI_LOGDIR`, else a new folder under `runs/`. It must hold no run."""
    if named := logdir or os.environ.get("OPENAI_LOGDIR"):
        folder = Path(named).expanduser()
        refuse_occupied(folder)
        return folder
    words = [config.exp_name, config.short_env, label(config.flags()), f"seed{config.seed}"]
    # The process number keeps apart the runs that a script starts in the same second.
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    return Path("runs", "-".join([*filter(None, map(safe_name, words)), stamp]))


def holds_our_run(folder: Path) -> bool:
    """A `config.yaml` alone does not show it: users write their own, or start from a copy."""
    has_trained = any((folder / name).exists() for name in (_LOCK, PROGRESS, "checkpoints"))
    return has_trained and (folder / CONFIG).is_file() and ABOUT in read_yaml(folder / CONFIG)


def refuse_occupied(folder: Path) -> None:
    if holds_our_run(folder):
        raise UsageError(
            f"{folder} already holds a run. Continue it with --resume, or choose another --logdir."
        )
    for pattern in _FILES_OF_A_RUN:
        for file in folder.glob(pattern):
            raise UsageError(f"A run would write over {file}. Choose another --logdir.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder and keeps other runs out. The lock ends with the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / _LOCK).open("w")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    with lock, ExitStack() as held:
        try:
            if not _flock(lock.fileno()):
                held.enter_context(leased(folder / _LEASE))
        except BlockingIOError:
            raise UsageError(f"A live run is writing to {folder}.") from None
        yield


def _flock(descriptor: int) -> bool:
    """False where the filesystem has no locks, as on Lustre mounted with `noflock`."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return False
        raise
    return True


def versions() -> dict[str, str]:
    found = {"large-scale-curiosity": __version__, "python": platform.python_version()}
    for library in _LIBRARIES.split():
        with suppress(importlib.metadata.PackageNotFoundError):
            found[library] = importlib.metadata.version(library)
    return found


def write_config(
    folder: Path, config: Config, about: Mapping[str, Any], restarted_after: Sequence[int] = ()
) -> None:
    about = {**about, "format": FORMAT_VERSION, "versions": versions()}
    about |= {_RESTARTS: list(restarted_after)} if restarted_after else {}
    files.replace(folder / CONFIG, to_yaml(config.flags(), about))


def read_restarts(folder: Path) -> tuple[int, ...]:
    """The update after which each `--new_episodes` came."""
    return tuple(read_yaml(folder / CONFIG)[ABOUT].get(_RESTARTS, ()))


def is_of_earlier_format(folder: Path) -> bool:
    return is_format_1(read_yaml(folder / CONFIG)[ABOUT])


def read_flags(folder: Path) -> dict[str, Any]:
    if not holds_our_run(folder):
        raise UsageError(f"{folder} holds no run of ours to resume: none wrote a {CONFIG} there.")
    return read_blocks(folder / CONFIG)["defaults"]
