"""Films a checkpoint."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..maths import seeding
from ..reports.video import STEPS_PER_SECOND, check_video_path
from ..runtime.filming import film
from .playback import load_with_env

_MOST_TILES = 64


@dataclass(frozen=True)
class Film:
    """What `video` returns. A notebook shows it."""

    path: Path
    steps: int

    def _ipython_display_(self) -> None:
        from IPython.display import Image, Video, display

        is_gif = self.path.suffix.lower() == ".gif"
        display(Image(filename=self.path) if is_gif else Video(filename=self.path, embed=True))


def video(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    steps: int = 4501,
    envs: int = 1,
    horizon: int = 30,
    **flags: Any,
) -> Film:
    """Films one episode of a checkpoint, as `curiosity video` does.

    Args:
        path: A run folder or a checkpoint, ours or a fork's.
        out: An `.mp4` or `.gif` file.
        steps: The most to film.
        envs: Tile this many environments.
        horizon: The steps of an imagined rollout.
        **flags: Options that override the checkpoint's. `env` may be a function.
    """
    check_video_path(file := Path(out).expanduser())
    if not 1 <= envs <= _MOST_TILES:
        raise UsageError(f"--envs must be from 1 to {_MOST_TILES}.")
    if min(steps, horizon) < 1:
        raise UsageError("--steps and --horizon must be at least 1.")
    with load_with_env(path, flags, for_video=True) as (agent, factory):
        rng = seeding.stream(agent.config.seed, 0, "video")
        return Film(file, film(agent, factory, file, rng, steps, envs, horizon))


def main(**arguments: Any) -> None:
    made = video(**arguments)
    print(f"Wrote {made.path}: {made.steps:,} steps, {made.steps / STEPS_PER_SECOND:.0f} s")
