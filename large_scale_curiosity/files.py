"""File operations that leave nothing half done after a crash."""

import os
from pathlib import Path

DATA = Path(__file__).with_name("data")
"""The presets and tables that come with the package."""


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace(path: Path, content: str | bytes) -> None:
    """Writes a file so that readers find the old one or the new one, whole."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    sync(draft)
    draft.replace(path)


def unlink_shared_memory(prefix: str) -> None:
    """Takes the names off a library's shared memory once all its users have mapped it.

    It then goes away with the last of them, even after `kill -9`.
    """
    maps = Path("/proc/self/maps")
    for line in maps.read_text().splitlines() if maps.exists() else ():
        if (name := line.split()[-1]).startswith(f"/dev/shm/{prefix}"):
            Path(name).unlink(missing_ok=True)
