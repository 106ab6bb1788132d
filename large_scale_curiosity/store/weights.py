"""A saved agent, ours or a fork's, read into memory."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..graph.framework import tf
from ..graph.model import DESCRIPTION
from ..interfaces import Array, Spaces
from ..settings.migrations import flags_from_format_1
from . import forks
from .checkpoints import check_format
from .locate import check_files, data_files, prefix_of, sibling
from .migrations import spaces_from_format_1


@dataclass(frozen=True)
class SavedAgent:
    """What a checkpoint holds.

    Attributes:
        prefix: Where it is.
        values: Its variables, with `ob_mean` and `ob_std` if they could be found.
        flags: All of them for our own checkpoints, and those that show for a fork's.
        spaces: What the agent sees and does.
    """

    prefix: Path
    values: dict[str, Array]
    flags: dict[str, Any]
    spaces: Spaces

    @property
    def has_statistics(self) -> bool:
        return {"ob_mean", "ob_std"} <= self.values.keys()

    def check_fits(self, spaces: Spaces, env: str) -> None:
        if spaces.actions != self.spaces.actions:
            same_words = str(spaces.actions) == str(self.spaces.actions)
            theirs = "other bounds" if same_words else spaces.actions
            raise UsageError(f"{self.prefix} has {self.spaces.actions}, but {env} has {theirs}.")
        if spaces.observation != self.spaces.observation:
            raise UsageError(
                f"{self.prefix} sees observations of shape {self.spaces.observation}, but those "
                f"of {env} are {spaces.observation}."
            )

    def check_layout(self, needed: Mapping[str, tuple[int, ...]]) -> None:
        """Refuses the checkpoint unless it has these variables, and no other policy layers."""
        for name, shape in needed.items():
            if name not in self.values:
                raise UsageError(f"{self.prefix} has another layout: it lacks {name}.")
            if self.values[name].shape != shape:
                raise UsageError(
                    f"{self.prefix} has another layout: its {name} is "
                    f"{self.values[name].shape}, where these settings need {shape}."
                )
        for name in self.values.keys() - needed.keys():
            if name.startswith("pol/") and "/Adam" not in name:
                raise UsageError(f"{self.prefix} has another layout: its policy also has {name}.")


def read_values(prefix: Path) -> dict[str, Array]:
    # TensorFlow takes a path for a pattern, and finds nothing in a folder such as `run [2]`.
    with tempfile.TemporaryDirectory() as plain:
        for file in [sibling(prefix, ".index"), *data_files(prefix)]:
            Path(plain, f"model{file.suffix}").symlink_to(file.resolve())
        try:
            reader = tf.train.NewCheckpointReader(f"{plain}/model")
            return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError) as error:
            reason = getattr(error, "message", str(error)).splitlines()[0]
            reason = reason.replace(f"{plain}/model", prefix.name)
            raise UsageError(f"The checkpoint {prefix} is damaged: {reason}") from None


def _locate_and_read(path: Path, say: Callable[[str], None]) -> tuple[Path, dict[str, Array]]:
    """A live run may prune a checkpoint while it is being read. It then has a newer one."""
    while True:
        prefix = prefix_of(path, say)
        try:
            check_files(prefix)
            return prefix, read_values(prefix)
        except UsageError, FileNotFoundError:
            if prefix.parent.exists() or not path.expanduser().exists():
                raise


def read_agent(path: str | os.PathLike[str], say: Callable[[str], None]) -> SavedAgent:
    prefix, values = _locate_and_read(Path(path), say)
    if DESCRIPTION in values:
        facts = json.loads(values.pop(DESCRIPTION).tobytes())
        check_format(facts["format"], prefix)
        flags, spaces = facts["flags"], facts["spaces"]
        if facts["format"] == 1:
            flags, spaces = flags_from_format_1(flags), spaces_from_format_1(spaces)
        return SavedAgent(prefix, values, flags, Spaces.from_json(spaces))
    flags = forks.infer_flags(prefix, values)
    meta = sibling(prefix, ".meta")
    if meta.is_file():
        statistics, flags["layernorm"] = forks.read_meta(meta)
        values = statistics | values
    elif flags.get("feat_learning") in ("none", "idf"):
        say(f"There is no {meta.name} to show --layernorm. Pass it if that run used it.")
    return SavedAgent(prefix, values, flags, forks.infer_spaces(values))
