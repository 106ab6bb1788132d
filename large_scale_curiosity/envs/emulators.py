"""atari-py and ale-py behind one face."""

import abc
import ctypes
import importlib.metadata
from pathlib import Path
from typing import Any

import numpy as np

from ..config import MAX_SEED
from ..interfaces import Array


class Emulator(abc.ABC):
    """A console with a game loaded. `ale` has the calls on which both libraries agree."""

    name: str
    ale: Any
    screen_shape: tuple[int, int, int]

    @property
    def version(self) -> str:
        return importlib.metadata.version(self.name)

    def _load(self, rom: Path, seed: int) -> None:
        self.ale.setInt("random_seed", seed)
        # Sticky actions are ours to apply: a saved state leaves out the previous action.
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.loadROM(str(rom))

    def read_indices(self, out: Array) -> None:
        """Fills `out`, `[height, width]`, with the screen as numbers in the console's palette."""
        self.ale.getScreen(out)

    @abc.abstractmethod
    def read_screen(self, out: Array) -> None:
        """Fills `out` with the RGB screen."""

    @abc.abstractmethod
    def get_state(self) -> bytes:
        """The console's state. It is whole only if a reset follows: see `envs.episodes`."""

    @abc.abstractmethod
    def set_state(self, state: bytes) -> None: ...


class AtariPy(Emulator):
    """The paper's emulator."""

    name = "atari-py"

    def __init__(self, rom: Path, seed: int) -> None:
        import atari_py

        self.ale = atari_py.ALEInterface()
        self._get_screen = atari_py.ale_python_interface.ale_lib.getScreen
        # It takes seed 0 to mean the clock, so 0 gets a number that no other seed has.
        self._load(rom, seed or MAX_SEED + 1)
        width, height = self.ale.getScreenDims()
        self.screen_shape = (height, width, 3)

    def read_indices(self, out: Array) -> None:
        # The library's own wrapper takes longer to convert the array than to fill it.
        self._get_screen(self.ale.obj, ctypes.byref(ctypes.c_char.from_buffer(out.data)))

    def read_screen(self, out: Array) -> None:
        self.ale.getScreenRGB2(out)

    def get_state(self) -> bytes:
        handle = self.ale.cloneSystemState()
        state: bytes = self.ale.encodeState(handle).tobytes()
        self.ale.deleteState(handle)
        return state

    def set_state(self, state: bytes) -> None:
        handle = self.ale.decodeState(np.frombuffer(state, np.uint8).copy())
        self.ale.restoreSystemState(handle)
        self.ale.deleteState(handle)


class AlePy(Emulator):
    """The maintained emulator, which also has sound."""

    name = "ale-py"

    def __init__(self, rom: Path, seed: int, sound: bool) -> None:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale_py.ALEInterface()
        self.ale.setBool("sound_obs", sound)
        self._load(rom, seed)
        height, width = self.ale.getScreenDims()
        self.screen_shape = (height, width, 3)

    def read_screen(self, out: Array) -> None:
        self.ale.getScreenRGB(out)

    def get_state(self) -> bytes:
        return bytes(self.ale.cloneState(include_rng=True).serialize())

    def set_state(self, state: bytes) -> None:
        import ale_py

        self.ale.restoreState(ale_py.ALEState(state))
