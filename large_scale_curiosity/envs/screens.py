"""An Atari's last two screens, kept as palette indices: a third of the bytes of RGB."""

import functools
from pathlib import Path

import numpy as np

from ..interfaces import Array
from .emulators import Emulator
from .pictures import grey
from .shrinking import RowResizer


class Palette:
    """A console's colours. ale-py does not give them, so we note each as it first appears.

    Attributes:
        rgb: `[256, 3]`.
        greys: `[256 × 256]`, the grey of the maximum of each pair of colours.
        known: The indices seen so far.
    """

    def __init__(self) -> None:
        self.rgb = np.zeros((256, 3), np.uint8)
        self.greys = np.zeros(256 * 256)
        self.known = b""

    def learn(self, emulator: Emulator, indices: Array) -> None:
        """Notes the colours of the present screen, whose indices these are."""
        screen = np.empty(emulator.screen_shape, np.uint8)
        emulator.read_screen(screen)
        self.rgb[indices] = screen
        self.greys[:] = grey(np.maximum(self.rgb[:, None], self.rgb)).ravel()
        self.known = bytes(set(self.known) | set(indices.tobytes()))


@functools.cache
def palette_of(rom: Path) -> Palette:
    """One for all of a process's consoles that have this file, which is one emulator's."""
    return Palette()


@functools.cache
def _row_of_word(rows: int, columns: int) -> Array:
    return np.arange(rows).repeat(columns // 8)


class LastScreens:
    """Two screens, whose maximum is what the agent sees."""

    def __init__(self, emulator: Emulator, palette: Palette) -> None:
        rows, columns, _ = emulator.screen_shape
        self._palette = palette
        self._resize = RowResizer(rows, columns)
        self._new = np.empty((rows, columns), np.uint8)
        emulator.read_indices(self._new)
        self._check_colours(emulator, self._new)
        self._screens = np.stack([self._new, self._new])
        # Comparing eight pixels at a time is quicker.
        self._new_words = self._new.view(np.uint64).ravel()
        self._words = list(self._screens.view(np.uint64).reshape(2, -1))
        self._row_of_word = _row_of_word(rows, columns)
        self._changed = np.ones(rows, bool)

    def _check_colours(self, emulator: Emulator, pixels: Array) -> None:
        if pixels.tobytes().translate(None, delete=self._palette.known):
            self._palette.learn(emulator, self._new)

    def read(self, emulator: Emulator, *slots: int) -> None:
        """Puts the present screen in place of screen 0, screen 1 or both."""
        emulator.read_indices(self._new)
        for slot in slots:
            changed = (self._new_words != self._words[slot]).nonzero()[0]
            self._words[slot][changed] = pixels = self._new_words[changed]
            self._check_colours(emulator, pixels)
            self._changed[self._row_of_word[changed]] = True

    def frame(self) -> Array:
        """Their maximum, made grey and resized: uint8 `[84, 84, 1]`."""
        rows = self._screens.compress(self._changed, 1)
        pairs = rows[0].astype(np.uint16)
        pairs <<= 8
        pairs += rows[1]
        frame = self._resize(self._changed, self._palette.greys.take(pairs.T))
        self._changed.fill(False)
        return frame

    def rgb(self) -> Array:
        """Their maximum, `[height, width, 3]`."""
        first, second = self._palette.rgb.take(self._screens, 0)
        return np.maximum(first, second)
