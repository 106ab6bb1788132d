"""The `curiosity` command: its flags, and how its failures are shown."""

import argparse
import importlib
import io
import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import __version__
from .config import EnvConfig
from .errors import RunError, UsageError, suggestion
from .flags import Parser
from .runtime import devices, mpi

_TABLE_FORMATS = ("markdown", "csv", "latex")


def _count(text: str) -> int:
    """A whole number from 1 up, in any notation."""
    try:
        number = float(text)
    except ValueError:
        number = 0.0
    if not (1 <= number <= 1e15 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(number)


def _add_config_flags(parser: Parser) -> None:
    parser.add_argument("--config", metavar="FILE", help="YAML options, which flags override")
    parser.add_argument(
        "--preset",
        metavar="NAME",
        action="append",
        default=[],
        help="a named overlay, such as quick",
    )


def _train(parser: Parser) -> None:
    """Train an agent."""
    parser.add_argument(
        "--logdir", metavar="DIR", help="the run's folder [OPENAI_LOGDIR, or runs/…]"
    )
    parser.add_argument("--resume", metavar="DIR", help="continue the run in this folder")
    parser.add_argument(
        "--new_episodes", action="store_true", help="with --resume, drop the episodes under way"
    )
    parser.add_argument("--quiet", action="store_true", help="print nothing but errors")
    _add_config_flags(parser)
    parser.add_training_options()


def _evaluate(parser: Parser) -> None:
    """Score a checkpoint over whole episodes."""
    parser.add_argument("path", nargs="?", help="a run folder or checkpoint, ours or a fork's")
    parser.add_argument("--episodes", metavar="N", type=_count, default=32, help="[32]")
    parser.add_argument("--random", action="store_true", help="score the random agent instead")
    parser.add_argument("--greedy", action="store_true", help="take the likeliest action")
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
    parser.add_training_options(shown=[EnvConfig])


def _video(parser: Parser) -> None:
    """Film a checkpoint, as MP4 or GIF."""
    parser.add_argument("path", help="a run folder or checkpoint, ours or a fork's")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help=".mp4 or .gif")
    parser.add_argument("--steps", metavar="N", type=_count, default=4501, help="at most [4501]")
    parser.add_argument("--envs", metavar="N", type=_count, default=1, help="tile this many [1]")
    parser.add_argument(
        "--horizon", metavar="N", type=_count, default=30, help="steps of an imagined rollout [30]"
    )
    parser.add_training_options(shown=[EnvConfig])


def _plot(parser: Parser) -> None:
    """Draw learning curves, and print a table of final scores."""
    parser.add_argument("paths", metavar="DIR", nargs="+", type=Path, help="runs, or their parents")
    parser.add_argument("--out", metavar="FILE", type=Path, help=".png, .pdf or .svg")
    parser.add_argument("--column", default="eprew_recent", help="what to draw [eprew_recent]")
    parser.add_argument("--paper", action="store_true", help="overlay the paper's Figure 2")
    parser.add_argument("--table", choices=_TABLE_FORMATS, default="markdown", help="[markdown]")
    parser.add_argument(
        "--smooth", metavar="X", type=float, default=0.05, help="window, as a share of a run [0.05]"
    )
    parser.add_argument(
        "--last", metavar="N", type=_count, help="updates in a final score [the last 5%%]"
    )
    parser.add_argument("--env", default="", help="the task of runs that record none")
    for flag in ("title", "xlabel", "ylabel"):
        parser.add_argument(f"--{flag}", metavar="TEXT", default="")
    parser.add_argument("--size", metavar=("W", "H"), nargs=2, type=float, help="in inches")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument(
        "--label", metavar=("OLD", "NEW"), nargs=2, help="rename a method or a task", **repeated
    )
    parser.add_argument(
        "--bounds",
        metavar=("TASK", "LOW", "HIGH"),
        nargs=3,
        help="the scores that are normalised to 0 and 1 [the worst and the best run's]",
        **repeated,
    )


def _explore(parser: Parser) -> None:
    """Map where runs have been, and show what surprises an agent."""
    parser.add_argument("paths", metavar="RUN", nargs="+", type=Path, help="runs, or their parents")
    for flag, name, text in (
        ("out", "out", "heat maps and coverage: .png, .pdf or .svg"),
        ("surprises", "sheet", "play one run, and draw its steps with the largest bonus"),
        ("bonuses", "bonuses", "play one run, and save each step's bonus as CSV"),
    ):
        parser.add_argument(f"--{flag}", dest=name, metavar="FILE", type=Path, help=text)
    parser.add_argument("--steps", metavar="N", type=_count, default=2000, help="to play [2000]")
    parser.add_training_options(shown=[EnvConfig])


def _reproduce(parser: Parser) -> None:
    """Run a grid of experiments: the paper's Figure 2, or your own."""
    parser.add_argument(
        "grid", help="figure2, multiroom, keycorridor, television, coverage, lbs, or a YAML file"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="[runs/<grid>]")
    for flag, what in (("games", "env"), ("features", "feat_learning"), ("seeds", "seed")):
        parser.add_argument(
            f"--{flag}", nargs="+", metavar="X", help=f"only these values of --{what}"
        )
    parser.add_argument("--dry_run", action="store_true", help="show the list and stop")
    parser.add_argument("--slurm", metavar="FILE", type=Path, help="write a Slurm array and stop")
    parser.add_argument("--task", metavar="N", type=int, help="run only this one, counted from 0")
    parser.add_training_options(shown=[])


def _bench(parser: Parser) -> None:
    """Time training on this machine. Takes the flags of `train`."""
    parser.add_argument(
        "--updates", metavar="N", type=_count, default=2, help="after the first [2]"
    )
    parser.add_argument("--ranks", metavar="N", type=_count, default=1, help="through mpiexec [1]")
    parser.add_argument(
        "--against", metavar="COMMAND", help="a program that writes progress.csv to OPENAI_LOGDIR"
    )
    parser.add_argument("--rounds", metavar="N", type=_count, default=1, help="turns for each [1]")
    parser.add_argument("--brief", action="store_true", help="leave out the phases and limits")
    parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
    _add_config_flags(parser)
    parser.add_training_options(shown=[])


def _check(parser: Parser) -> None:
    """Test this machine's GPU, emulator and MPI, with one real update."""
    parser.add_argument(
        "--device", choices=("auto", "cpu", "gpu"), default="auto", help="as for train [auto]"
    )


_COMMANDS: dict[str, Callable[[Parser], None]] = {
    declare.__name__[1:]: declare
    for declare in (_train, _evaluate, _video, _plot, _explore, _reproduce, _bench, _check)
}


_EXAMPLES = """\
train --env BreakoutNoFrameskip-v4 --feat_learning idf
train --env MiniGrid-DoorKey-8x8-v0 --preset minigrid --method noveld --logdir runs/door
train --resume runs/door
evaluate runs/door --episodes 100
video runs/door --out door.mp4
plot runs --out curves.pdf --table latex
explore runs/door --out visits.png --surprises surprises.png
reproduce multiroom --dry_run
bench --feat_learning idf
check"""


def _examples(command: str) -> str:
    lines = [f"  curiosity {line}" for line in _EXAMPLES.splitlines() if line.startswith(command)]
    return "\n".join(["examples:", *lines])


def _dispatch(words: list[str]) -> None:
    name = words[0] if words else "--help"
    if name in ("-h", "--help"):
        print(f"usage: curiosity COMMAND [flags]\n\n{_examples('')}\n\ncommands:")
        print("\n".join(f"  {name:<11}{declare.__doc__}" for name, declare in _COMMANDS.items()))
    elif name == "--version":
        print(__version__)
    elif name not in _COMMANDS:
        hint = suggestion(name, _COMMANDS)
        raise UsageError(f"There is no command {name!r}; there are {', '.join(_COMMANDS)}.{hint}")
    else:
        declare = _COMMANDS[name]
        parser = Parser(
            prog=f"curiosity {name}", description=f"{declare.__doc__}\n\n{_examples(name)}"
        )
        declare(parser)
        parser.set_short_usage()
        arguments: dict[str, Any] = parser.parse(words[1:])
        module = importlib.import_module(f".commands.{name}", __package__)
        (getattr(module, "main", None) or getattr(module, name))(**arguments)


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command. The status is 2 for a refused request, and 1 for a failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A cluster's locale may be ASCII.
    devices.process.is_ours = True
    words = list(sys.argv[1:] if words is None else words)
    try:
        _dispatch(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("", 130)
    except BrokenPipeError:  # As in `curiosity train --help | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _fail("", 141)
    except UsageError as error:
        if mpi.launcher()[2]:
            time.sleep(3)  # Rank 0 usually has the same to say, and then ends us all.
        return _fail(f"error: {error}\n", 2)
    except RunError as error:
        return _fail(f"error: {error}\n", 1)
    except OSError as error:
        if words[:1] == ["train"]:  # It reports its own writes, so this is from a plug-in.
            return _fail(traceback.format_exc(), 1)
        where = f": {error.filename}" if error.filename else ""
        return _fail(f"error: {error.strerror or error}{where}\n", 1)
    except Exception:
        return _fail(traceback.format_exc(), 1)
    return 0


def _fail(message: str, status: int) -> int:
    sys.stderr.write(message)
    mpi.abort_all(status)
    return status
