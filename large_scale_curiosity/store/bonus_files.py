"""The file of a bonus on its own: a NumPy archive with its state as JSON, and no pickle."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from ..config import FORMAT_VERSION
from ..errors import UsageError
from ..interfaces import State
from .checkpoints import check_format
from .state_files import decoded, encoded

_STATE = "bonus"


def write_bonus(path: Path, state: State) -> None:
    if path.exists() and not is_bonus_file(path):
        raise UsageError(f"{path} is no saved bonus, so we will not write over it.")
    # The state comes first, so that a file which was cut short is still known by its start.
    arrays: dict[str, Any] = {_STATE: None}
    text = json.dumps(encoded(state | {"format": FORMAT_VERSION}, arrays))
    arrays[_STATE] = np.frombuffer(text.encode(), np.uint8)
    np.savez(archive := io.BytesIO(), **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, archive.getvalue())


def is_bonus_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(64)[30:].startswith(f"{_STATE}.npy".encode())  # After zip's header.


def read_bonus(path: Path) -> State:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            state = decoded(arrays[_STATE].tobytes(), arrays)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise UsageError(f"The saved bonus {path} is damaged: {error}") from None
    check_format(state["format"], path)
    return state
