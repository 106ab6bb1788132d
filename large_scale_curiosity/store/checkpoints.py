"""A run's checkpoints: each a folder that appears whole or not at all."""

import json
import re
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import files
from ..config import FORMAT_VERSION
from ..errors import UsageError
from ..interfaces import State
from ..reports.logs import PROGRESS
from .migrations import state_from_format_1
from .state_files import read_state, write_state

PREFIX = "model.ckpt"
_MANIFEST = "manifest.json"


class Checkpoints:
    """`RUN/checkpoints/update-NNNNNNNN/`: the Saver's files, the state, and their checksums."""

    def __init__(self, run: Path) -> None:
        self._run = run
        self._root = run / "checkpoints"

    def _newest_first(self) -> list[Path]:
        return sorted(self._root.glob("update-" + "[0-9]" * 8), reverse=True)

    def exist(self) -> bool:
        return bool(self._newest_first())

    def save(
        self,
        update: int,
        state: State,
        save_weights: Callable[[Path], None],
        keep: int,
        model_names: Sequence[str] = (),
    ) -> None:
        """Adds a checkpoint and prunes all but `keep`. Each name gets a copy of the model."""
        draft, final = self._root / ".draft", self._root / f"update-{update:08d}"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir(parents=True)
            save_weights(draft / PREFIX)
            write_state(draft, state)
            (draft / "checkpoint").write_text(_pointer(PREFIX))
            sums = {file.name: _checksum(file) for file in sorted(draft.iterdir())}
            (draft / _MANIFEST).write_text(json.dumps({"format": FORMAT_VERSION, "crc32": sums}))
            for path in [*draft.iterdir(), draft]:
                files.sync(path)
            # Before the rename: a run killed in between redoes the update, and these with it.
            for name in model_names:
                self._keep_model(draft, name)
            draft.rename(final)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        files.sync(self._root)
        self._point_at(final)
        for old in self._newest_first()[keep:]:
            shutil.rmtree(old.rename(draft))  # Renamed first, so that half of one never shows.

    def _point_at(self, checkpoint: Path) -> None:
        """Writes the file that `tf.train.latest_checkpoint` reads."""
        relative = checkpoint.relative_to(self._run) / PREFIX
        files.replace(self._run / "checkpoint", _pointer(relative.as_posix()))

    def _keep_model(self, checkpoint: Path, name: str) -> None:
        """Copies a checkpoint's Saver files to `RUN/<name>.ckpt`, which is never pruned."""
        # The index goes last, since it is what makes a checkpoint visible.
        for file in sorted(checkpoint.glob(f"{PREFIX}.*"), key=lambda f: f.suffix == ".index"):
            files.replace(self._run / f"{name}.ckpt{file.suffix}", file.read_bytes())

    def highest_kept_model(self) -> int:
        """The greatest n of the run's `model_<n>.ckpt`, or 0."""
        numbers = (re.fullmatch(r"model_(\d+)\.ckpt\.index", f.name) for f in self._run.iterdir())
        return max((int(number[1]) for number in numbers if number), default=0)

    def newest_intact(self, say: Callable[[str], None]) -> Path | None:
        """The newest checkpoint that is whole; None if there are none at all."""
        found = self._newest_first()
        for checkpoint in found:
            damage = _damage(checkpoint)
            if damage and not checkpoint.exists():  # A live run has pruned it, so has newer ones.
                return self.newest_intact(say)
            if not damage:
                return checkpoint
            say(f"The checkpoint {checkpoint} is damaged ({damage}); trying the one before.")
        if found:
            raise UsageError(f"Every checkpoint in {self._root} is damaged.")
        return None

    @staticmethod
    def has_state(prefix: Path) -> bool:
        """Whether these Saver files are in a whole checkpoint of ours, unlike a kept model."""
        return prefix.name == PREFIX and not _damage(prefix.parent)

    @staticmethod
    def read(checkpoint: Path) -> State:
        """What a checkpoint holds besides variables, in today's form."""
        state = read_state(checkpoint)
        version = json.loads((checkpoint / _MANIFEST).read_bytes())["format"]
        return state_from_format_1(state) if version == 1 else state

    def begin(self) -> None:
        """Marks a run that has yet to save, which may therefore be started again."""
        self._root.mkdir(exist_ok=True)

    def were_removed(self) -> bool:
        """Whether the logs are those of a run whose checkpoints were deleted or not copied."""
        had_some = (self._run / "checkpoint").exists() or not self._root.exists()
        return had_some and not self.exist() and (self._run / PROGRESS).exists()

    def rewind_to(self, checkpoint: Path) -> None:
        """Sets aside the damaged checkpoints after this one, since the run will redo them."""
        for newer in self._newest_first():
            if newer.name > checkpoint.name:
                aside = newer.with_name(f"damaged-{newer.name}")
                shutil.rmtree(aside, ignore_errors=True)
                newer.rename(aside)
        self._point_at(checkpoint)


def check_format(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise UsageError(
            f"{path} has checkpoint format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Install a newer release."
        )


def _pointer(prefix: str) -> str:
    return f'model_checkpoint_path: "{prefix}"\nall_model_checkpoint_paths: "{prefix}"\n'


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _damage(checkpoint: Path) -> str:
    """What is wrong with a checkpoint, or nothing."""
    try:
        manifest = json.loads((checkpoint / _MANIFEST).read_bytes())
        version, sums = manifest["format"], dict(manifest["crc32"])
    except OSError, ValueError, KeyError, TypeError:
        return f"{_MANIFEST} is unreadable"
    check_format(version, checkpoint)
    for name, checksum in sums.items():
        try:
            if _checksum(checkpoint / name) != checksum:
                return f"{name} has changed"
        except FileNotFoundError, IsADirectoryError:
            return f"{name} is missing"
    return ""
