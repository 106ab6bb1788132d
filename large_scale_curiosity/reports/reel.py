"""Keeps a video's pictures on the disk until the range of its bonus is known."""

import pickle
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..interfaces import Array


@dataclass(frozen=True)
class Shot:
    panels: dict[str, Array]
    score: float
    bonus: float
    sound: Array | None


class Reel:
    """Its file has no name, so what it unpickles is only what it wrote."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._sizes: list[int] = []
        self.bonuses: list[float] = []

    def add(self, shot: Shot) -> None:
        self._sizes.append(self._file.write(zlib.compress(pickle.dumps(shot), 1)))
        self.bonuses.append(shot.bonus)

    def __iter__(self) -> Iterator[Shot]:
        self._file.seek(0)
        return (pickle.loads(zlib.decompress(self._file.read(size))) for size in self._sizes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
