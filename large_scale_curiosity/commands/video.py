"""Films a checkpoint."""

from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..maths import seeding
from ..reports.video import STEPS_PER_SECOND, check_video_path
from ..runtime.filming import film
from .playback import load_with_env

_MOST_TILES = 64


def video(path: str, out: Path, steps: int, envs: int, horizon: int, **flags: Any) -> None:
    check_video_path(out)
    if envs > _MOST_TILES:
        raise UsageError(f"--envs must be at most {_MOST_TILES}.")
    agent, factory = load_with_env(path, flags, for_video=True)
    rng = seeding.stream(agent.config.seed, 0, "video")
    filmed = film(agent, factory, out, rng, steps, envs, horizon)
    print(f"Wrote {out}: {filmed:,} steps, {filmed / STEPS_PER_SECOND:.0f} s")
