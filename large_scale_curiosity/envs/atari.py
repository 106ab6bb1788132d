"""Atari games, with the paper's protocol and pixels."""

import hashlib
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config import MAX_SEED, EnvConfig
from ..interfaces import SAMPLES, Array, State
from . import games, noise
from .emulators import AlePy, AtariPy, Emulator
from .frame_env import FRAMES_PER_STEP, FrameEnv, Step
from .positions import NOWHERE, Position
from .screens import LastScreens, palette_of
from .shrinking import Shrinker
from .sound import SAMPLES_PER_FRAME, sound_features

_NOOP = 0
_MONTEZUMA_PLACE = [3, 42, 43]  # The RAM bytes of the room, x and y.
_MONTEZUMA_FLOORS = (range(3), range(3, 8), range(8, 15), range(15, 24))  # A pyramid of rooms.
_ROOM_WIDTH, _ROOM_HEIGHT = 160, 128


class Atari(FrameEnv):
    """The minimal action set, no-op starts, and four frames a step.

    Nothing presses fire on a reset, and a lost life does not end an episode.
    """

    def __init__(self, config: EnvConfig, seed: int, sound: bool = False) -> None:
        super().__init__(seed)
        self._config = config
        self._game = games.game_of(config.env)
        self._emulator_name = games.choose_emulator(config.emulator, self._game)
        self._rom = games.roms(self._emulator_name)[self._game]
        self._samples = np.zeros((FRAMES_PER_STEP, SAMPLES_PER_FRAME), np.uint8) if sound else None
        self._emulator = self._switch_on(seed)
        self._actions = list(self._emulator.ale.getMinimalActionSet())
        self._screens = LastScreens(self._emulator, palette_of(self._rom))
        self._noisy: Array | None = None
        if config.pixelNoise or config.randomBoxNoise:
            self._noisy = self._screens.rgb()
            self._shrink_noisy = Shrinker(self._emulator.screen_shape)
        self._frame_action = self._step_action = _NOOP
        self._places: set[tuple[int, ...]] = set()
        self._rooms: set[int] = set()
        self._place: tuple[int, ...] = (-1, 0, 0)
        self.action_space = spaces.Discrete(len(self._actions))

    def _switch_on(self, seed: int) -> Emulator:
        if self._emulator_name == "atari-py":
            return AtariPy(self._rom, seed)
        return AlePy(self._rom, seed, sound=self._samples is not None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._emulator = self._switch_on(seed % (MAX_SEED + 1))
        elif self._samples is not None:
            # Neither a reset nor a saved state covers the sound chip's counters. Only a new
            # console makes an episode's sound one that a resumed run can repeat.
            self._emulator = self._switch_on(self.episode_seed())
        ale = self._emulator.ale
        ale.reset_game()
        if self._config.noop_max:
            for _ in range(self.np_random.integers(1, self._config.noop_max + 1)):
                ale.act(self._actions[_NOOP])
                if ale.game_over():
                    ale.reset_game()
        self._frame_action = self._step_action = _NOOP
        self._places, self._rooms = set(), set()
        if self._samples is not None:
            self._samples[:] = 0
        self._screens.read(self._emulator, 0, 1)
        return self._frame(), self._sound_info()

    def step(self, action: int) -> Step:
        config, ale = self._config, self._emulator.ale
        if not (config.sticky_env and self.np_random.random() < 0.5):
            self._step_action = action
        reward, over = 0.0, False
        for frame in range(FRAMES_PER_STEP):
            if not (config.stickyAtari and self.np_random.random() < 0.25):
                self._frame_action = self._step_action
            reward += ale.act(self._actions[self._frame_action])
            over = bool(ale.game_over())
            if self._samples is not None:
                self._samples[frame:] = ale.getAudio()
            if over and frame in (1, 2) and not config.pixelNoise:
                # The screen before this one was not read, so the last stands alone. Pixel noise
                # keeps an older screen, on which the number of its random draws depends.
                self._screens.read(self._emulator, 0, 1)
            elif over or frame >= FRAMES_PER_STEP - 2:
                self._screens.read(self._emulator, frame % 2)
            if over:
                break
        return self._frame(), reward, over, False, self._sound_info() | self._room_info()

    def _frame(self) -> Array:
        if self._noisy is None:
            return self._screens.frame()
        self._noisy = self._screens.rgb()
        if self._config.pixelNoise:
            noise.add_pixel_noise(self._noisy, self.np_random)
        if self._config.randomBoxNoise:
            noise.add_box_noise(self._noisy, self.np_random)
        return self._shrink_noisy(self._noisy)

    def _sound_info(self) -> dict[str, Any]:
        if self._samples is None:
            return {}
        samples = self._samples.flatten()
        return {"sound": sound_features(samples), SAMPLES: samples}

    def _room_info(self) -> dict[str, Any]:
        if self._game != "MontezumaRevenge":
            return {}
        place = tuple(self._emulator.ale.getRAM()[_MONTEZUMA_PLACE].tolist())
        self._places.add(place)
        self._place = place
        self._rooms = self._rooms | {place[0]}
        return {"summary": {"visited_rooms": self._rooms, "pos_count": len(self._places)}}

    def position(self) -> Position:
        room, x, y = self._place
        for floor, rooms in enumerate(_MONTEZUMA_FLOORS):
            if room in rooms:
                return x + _ROOM_WIDTH * (room - rooms[0] - floor), y - _ROOM_HEIGHT * floor
        return NOWHERE

    def picture(self) -> Array:
        return self._screens.rgb() if self._noisy is None else self._noisy.copy()

    def get_carry(self) -> State:
        # `reset_game` leaves some of the console as it was, which varies the next episode.
        return super().get_carry() | {"console": self._emulator.get_state()}

    def set_carry(self, carry: State) -> None:
        super().set_carry(carry)
        self._emulator.set_state(carry["console"])

    def about(self) -> dict[str, str]:
        config, emulator = self._config, self._emulator
        noises = ("stickyAtari", "sticky_env", "pixelNoise", "randomBoxNoise")
        protocol = [
            f"{FRAMES_PER_STEP} frames a step",
            f"up to {config.noop_max} no-ops" if config.noop_max else "no no-ops",
            *([f"--{name}" for name in noises if getattr(config, name)] or ["no sticky actions"]),
            f"step limit {config.max_episode_steps or 'none'}",
        ]
        return {
            "emulator": f"{emulator.name} {emulator.version}",
            "rom_md5": hashlib.md5(self._rom.read_bytes(), usedforsecurity=False).hexdigest(),
            "frames": games.fidelity(emulator.name, emulator.version, self._game),
            "protocol": ", ".join(protocol),
        }
