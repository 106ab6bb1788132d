"""The errors that the command line shows as a message, with no traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class UsageError(ValueError):
    """A flag, file or environment that we cannot work with."""


class RunError(RuntimeError):
    """A failure after the work began, such as a dead worker or a non-finite loss."""


class EnvError(RunError):
    """An environment raised an exception, gave a bad value, hung or died."""


class Diverged(RunError):
    """A loss or a weight is no longer finite."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns " Did you mean X?" for the nearest known word, or nothing if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def install_hint(extra: str) -> str:
    """The command that installs one of our extras."""
    return f"In the project's folder, run: pip install '.[{extra}]'"


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuses `purpose` unless `module` is installed."""
    if importlib.util.find_spec(module) is None:
        raise UsageError(f"{purpose} needs {module}, which is not installed. {install_hint(extra)}")
