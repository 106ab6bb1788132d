"""Console games through stable-retro: the paper's Mario and two-player Pong, and any other."""

import io
import itertools
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import stable_retro
from gymnasium import spaces
from PIL import Image

from ..config import EnvConfig
from ..errors import UsageError, suggestion
from ..interfaces import Array
from . import games
from .frame_env import FRAMES_PER_STEP, FrameEnv, Step
from .pictures import SIDE
from .positions import Position
from .shrinking import Shrinker

_ARROWS = [("UP",), ("DOWN",), ("LEFT",), ("RIGHT",)]
_LARGEST_ROM = 2**25  # stable-retro's own limit.
_ALL = stable_retro.data.Integrations.ALL


class Retro(FrameEnv):
    """Four frames an action, with no maximum over them, and the game's own score.

    stable-retro allows one of these in a process.
    """

    players = 1
    resized_height, top = SIDE, 0

    def __init__(self, config: EnvConfig, seed: int) -> None:
        super().__init__(seed)
        self._game = _find_game(config.env)
        self._folder = tempfile.TemporaryDirectory(prefix="curiosity-rom-")
        level = (
            _find_level(self._game, config.level) if config.level else stable_retro.State.DEFAULT
        )
        self._rom_note = _copy_rom(self._game, self._rom(config), Path(self._folder.name))
        stable_retro.data.Integrations.add_custom_path(self._folder.name)
        try:
            self._env = stable_retro.RetroEnv(
                self._game, level, players=self.players, inttype=_ALL, render_mode="rgb_array"
            )
        except RuntimeError as error:
            raise UsageError(f"stable-retro cannot run {self._game}: {error}") from None
        finally:
            stable_retro.data.Integrations.clear_custom_paths()
        self._masks = [
            [np.isin(np.array(self._env.buttons, str), held).astype(np.uint8) for held in action]
            for action in self._actions()
        ]
        self._shrinkers: dict[tuple[int, ...], Shrinker] = {}
        self._screen = self._env.get_screen(apply_rotation=True)
        self._picture_shape = self._screen.shape
        self.action_space = spaces.Discrete(len(self._masks))

    def _rom(self, config: EnvConfig) -> str:
        return config.rom

    def _actions(self) -> list[tuple[tuple[str, ...], ...]]:
        """What each player holds: nothing, an arrow, buttons, or left or right with buttons."""
        names = [name for name in ("B", "A", "BUTTON") if name in self._env.buttons]
        buttons = [(name,) for name in names] + list(itertools.combinations(names, 2))
        running = [arrow + held for arrow in _ARROWS[2:] for held in buttons]
        return [(held,) for held in [(), *_ARROWS, *buttons, *running]]

    def _frame_reward(self) -> float:
        return float(self._env.data.current_reward())

    def _info(self) -> dict[str, Any]:
        return {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.reset()
        return self._frame(), {}

    def step(self, action: int) -> Step:
        for player, mask in enumerate(self._masks[action]):
            self._env.em.set_button_mask(mask, player)
        reward, over = 0.0, False
        for _ in range(FRAMES_PER_STEP):
            self._env.em.step()
            self._env.data.update_ram()
            reward += self._frame_reward()
            if over := bool(self._env.data.is_done()):
                break
        return self._frame(), reward, over, False, self._info()

    def _frame(self) -> Array:
        self._screen = self._env.get_screen(apply_rotation=True)
        shape = self._screen.shape  # Some consoles change it during a game.
        if shape not in self._shrinkers:
            self._shrinkers[shape] = Shrinker(shape, self.resized_height)
        return self._shrinkers[shape](self._screen)[self.top : self.top + SIDE]

    def picture(self) -> Array:
        height, width, _ = self._picture_shape
        return np.asarray(Image.fromarray(self._screen).resize((width, height)))

    def about(self) -> dict[str, str]:
        return {
            "emulator": f"stable-retro {stable_retro.__version__.strip()}",
            "rom_sha1": self._rom_note,
            "protocol": f"{FRAMES_PER_STEP} frames a step, from {self._env.statename}",
        }

    def close(self) -> None:
        self._env.close()
        self._folder.cleanup()


class Mario(Retro):
    """The score is the gain in furthest scroll position, which restarts on a new level."""

    resized_height, top = 110, 18

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        result = super().reset(seed=seed)
        self._level, self._furthest = self._where()[0], 0
        self._levels = {self._level}
        return result

    def _where(self) -> tuple[str, int]:
        read = self._env.data.lookup_value
        level = f"{read('levelHi') + 1}-{read('levelLo') + 1}"
        return level, 256 * read("xscrollHi") + read("xscrollLo")

    def _frame_reward(self) -> float:
        level, scroll = self._where()
        if level != self._level:
            self._level, self._furthest = level, 0
            self._levels.add(level)
            return 0.0
        gain = max(scroll - self._furthest, 0)
        self._furthest += gain
        return float(gain)

    def _info(self) -> dict[str, Any]:
        return {"summary": {"levels": set(self._levels)}}

    def position(self) -> Position:
        """The scroll position, in a row for each level."""
        level, scroll = self._where()
        world, stage = map(int, level.split("-", 1))
        return scroll, -4 * (world - 1) - (stage - 1)


class TwoPlayerPong(Retro):
    """One agent has both paddles. There is no score; long episodes mean long rallies."""

    players = 2

    def _rom(self, config: EnvConfig) -> str:
        return config.rom or str(games.roms("ale-py")["Pong"])

    def _actions(self) -> list[tuple[tuple[str, ...], ...]]:
        return list(itertools.product([(), ("BUTTON",), *_ARROWS], repeat=2))

    def _frame_reward(self) -> float:
        return 0.0


def make_retro(config: EnvConfig, seed: int) -> Retro:
    kinds = {"mario": Mario, "retro_multi": TwoPlayerPong, "retro": Retro}
    return kinds[config.env_kind](config, seed)


def _find_game(name: str) -> str:
    known = stable_retro.data.list_games(_ALL)
    for game in known:
        if name.lower() in (game.lower(), re.sub(r"-v\d+$", "", game.lower())):
            return str(game)
    raise UsageError(f"stable-retro has no game {name!r}.{suggestion(name, known)}")


def _find_level(game: str, level: str) -> str:
    known = stable_retro.data.list_states(game, _ALL)
    for state in known:
        if state.lower() in (level.lower(), f"level{level.lower()}"):
            return str(state)
    raise UsageError(f"{game} has no level {level!r}. It has: {', '.join(known)}.")


def _copy_rom(game: str, rom: str, folder: Path) -> str:
    """Lays the ROM out as stable-retro wants it. Returns its hash, and whether that is right."""
    if not rom:
        try:
            rom = stable_retro.data.get_romfile_path(game, _ALL)
        except FileNotFoundError:
            raise UsageError(
                f"{game} needs a ROM, which we cannot ship. Pass --rom FILE."
            ) from None
    path = Path(rom).expanduser()
    if not path.is_file() or not 0 < path.stat().st_size <= _LARGEST_ROM:
        raise UsageError(f"--rom {rom} is not a ROM file of up to {_LARGEST_ROM >> 20} MB.")
    system = re.sub(r"-v\d+$", "", game).rpartition("-")[2]
    suffix = "." + stable_retro.get_system_info(system)["ext"][0]
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04") or (suffix == ".nes" and not content.startswith(b"NES")):
        raise UsageError(f"--rom {rom} is not a {suffix} ROM. If it is an archive, unpack it.")
    kind = ".smd" if path.suffix.lower() == ".smd" else suffix
    content, sha1 = stable_retro.data.groom_rom(kind, io.BytesIO(content))
    (folder / game).mkdir()
    (folder / game / f"rom{suffix}").write_bytes(content)
    expected = Path(stable_retro.data.get_file_path(game, "rom.sha", _ALL)).read_text().split()
    return str(sha1) + ", NOT the ROM that stable-retro expects" * (sha1 not in expected)
