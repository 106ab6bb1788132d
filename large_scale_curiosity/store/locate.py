"""Finds the checkpoint that a path means, and checks that its files are there."""

import glob
import re
from collections.abc import Callable
from pathlib import Path

from ..errors import UsageError
from .checkpoints import PREFIX, Checkpoints

_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_OTHER_FILES = ("checkpoint", "state.json", "state.npz", "manifest.json")
_LFS_POINTER = b"version https://git-lfs"


def sibling(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(prefix.name + suffix)


def data_files(prefix: Path) -> list[Path]:
    return sorted(prefix.parent.glob(glob.escape(prefix.name) + ".data-*-of-*"))


def prefix_of(path: Path, say: Callable[[str], None]) -> Path:
    """The prefix for a run folder, a prefix with or without `.ckpt`, or a checkpoint's file."""
    path = path.expanduser()
    if path.is_file() and not _FILE_SUFFIX.search(path.name):
        if path.name not in _OTHER_FILES:
            raise UsageError(f"{path} is not a file of a TensorFlow checkpoint.")
        path = path.parent
    return _in_folder(path, say) if path.is_dir() else _as_prefix(path)


def check_files(prefix: Path) -> None:
    index, data = sibling(prefix, ".index"), data_files(prefix)
    if not index.is_file():
        raise UsageError(f"The checkpoint's index, {index}, is missing.")
    if not data:
        raise UsageError(f"The checkpoint's data file, {prefix}.data-00000-of-00001, is missing.")
    for file in filter(Path.is_file, [index, *data, sibling(prefix, ".meta")]):
        with file.open("rb") as stream:
            if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise UsageError(f"{file} is a Git LFS pointer. Fetch the file with: git lfs pull")


def may_mean(path: Path, prefix: Path) -> bool:
    """Whether `prefix_of(path)` can once have given `prefix`, which may since have been pruned."""
    path = path.expanduser().resolve()
    path = path.parent if path.name in _OTHER_FILES else path
    return path in (prefix.parent, run_of(prefix), run_of(prefix) / "checkpoints") or (
        bool(path.name) and prefix in _spellings(path)
    )


def run_of(prefix: Path) -> Path:
    """The folder of the run that wrote a checkpoint, if it is still where it was written."""
    folder = prefix.resolve().parent
    return folder.parents[1] if folder.match("checkpoints/update-*") else folder


def _spellings(path: Path) -> tuple[Path, ...]:
    bare = path.with_name(_FILE_SUFFIX.sub("", path.name))
    return bare, sibling(bare, ".ckpt"), bare.with_name(bare.name.removesuffix(".ckpt"))


def _as_prefix(path: Path) -> Path:
    for prefix in _spellings(path):
        if sibling(prefix, ".index").is_file() or data_files(prefix):
            return prefix
    raise UsageError(f"There is no checkpoint at {path}.")


def _in_folder(folder: Path, say: Callable[[str], None]) -> Path:
    run = folder.parent if folder.name == "checkpoints" else folder
    if ours := Checkpoints(run).newest_intact(say):
        return ours / PREFIX
    prefixes = [index.with_suffix("") for index in sorted(folder.glob("*.index"))]
    if (folder / "checkpoint").is_file():
        # Its path is often that of a machine long gone, so only the name counts.
        text = (folder / "checkpoint").read_text(errors="replace")
        named = re.search(r'^model_checkpoint_path: "(?:.*[/\\])?(.+)"', text, re.MULTILINE)
        if named and folder / named[1] in prefixes:
            return folder / named[1]
    prefixes = [prefix for prefix in prefixes if data_files(prefix)] or prefixes
    if not prefixes:
        raise UsageError(f"There is no checkpoint in {folder}.")
    if len(prefixes) > 1:
        names = ", ".join(prefix.name for prefix in prefixes)
        raise UsageError(f"{folder} has several checkpoints. Name one of: {names}.")
    return prefixes[0]
