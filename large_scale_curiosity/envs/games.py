"""Atari games' names, and which emulator plays them. No emulator is loaded here."""

import functools
import importlib.util
import re
from pathlib import Path

from ..config import ATARI_SUFFIX
from ..errors import UsageError, install_hint, require_extra, suggestion

_ROM_FOLDERS = {"atari-py": ("atari_py", "atari_roms"), "ale-py": ("ale_py", "roms")}
_ID_TRIMMINGS = re.compile(r"^ale/|(noframeskip|deterministic)?(-v\d)?$")

SAME_ON_ALE_PY = frozenset(
    "Asterix Breakout CrazyClimber Jamesbond Kangaroo Pong Qbert StarGunner Venture".split()
)
"""The games on which ale-py 0.12.1 gives the frames of atari-py 0.1.1."""


@functools.cache
def roms(emulator: str) -> dict[str, Path]:
    """The ROM files that an emulator ships, by game; none if it is not installed."""
    package, folder = _ROM_FOLDERS[emulator]
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return {}
    files = (Path(spec.origin).parent / folder).glob("*.bin")
    return {"".join(map(str.capitalize, file.stem.split("_"))): file for file in files}


def all_games() -> list[str]:
    return sorted({game for emulator in _ROM_FOLDERS for game in roms(emulator)})


def _bare_name(env_id: str) -> str:
    """`breakout` for `BreakoutNoFrameskip-v4` or `ALE/Breakout-v5`."""
    return re.sub(r"[\W_]", "", _ID_TRIMMINGS.sub("", env_id.strip().lower()))


def find_game(env_id: str) -> str | None:
    """The game that a name means, in any case or spelling, or None."""
    name = _bare_name(env_id)
    return next((game for game in all_games() if game.lower() == name), None)


def game_of(env_id: str) -> str:
    """As `find_game`, but an unknown name is an error."""
    game = find_game(env_id)
    if game is None:
        raise UsageError(f"There is no Atari game {env_id!r}.{nearest_game(env_id)}")
    return game


def other_protocol(env_id: str) -> str:
    """How Gymnasium plays a game's id, if that differs from the paper's way."""
    name = env_id.strip().lower()
    if name.startswith("ale/") or name.endswith(("-v0", "-v5")):
        return "sticky actions"
    if "deterministic" in name:
        return "a fixed frame skip with no maximum over frames"
    if re.search(r"-v\d$", name) and not name.endswith(ATARI_SUFFIX.lower()):
        return "a random frame skip"
    return ""


def nearest_game(env_id: str) -> str:
    """A suggestion for a misspelt name, or nothing."""
    return suggestion(_bare_name(env_id), all_games())


def paper_id(game: str) -> str:
    """The name under which the paper's program knows a game."""
    return game + ATARI_SUFFIX


def choose_emulator(wanted: str, game: str) -> str:
    """Settles `auto`, and checks that the emulator is installed and has the game."""
    if wanted == "auto":
        return "atari-py" if game in roms("atari-py") else "ale-py"
    if wanted == "atari-py":
        require_extra("atari_py", "paper", "--emulator atari-py")
    if game not in roms(wanted):
        raise UsageError(f"{wanted} does not have {game}. Leave out --emulator.")
    return wanted


def fidelity(emulator: str, version: str, game: str) -> str:
    """Says whether this game's frames are the paper's and, if not, how to get them."""
    paper = roms("atari-py")
    if (emulator, version) == ("atari-py", "0.1.1"):
        return "the paper's"
    if (emulator, version) == ("ale-py", "0.12.1") and game in SAME_ON_ALE_PY:
        return "the paper's (ale-py matches atari-py 0.1.1 on this game)"
    if paper and game not in paper:
        return "not the paper's: its emulator does not have this game"
    if paper and emulator == "ale-py":
        return "NOT the paper's. For those, pass --emulator atari-py"
    return f"NOT the paper's, which need atari-py 0.1.1. {install_hint('paper')}"
