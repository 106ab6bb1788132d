"""Plays an agent and turns what it sees into a video's panels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import UsageError
from ..graph.dynamics import Imagination
from ..interfaces import Array, Batch
from ..reports.screens import Dashboard, tile
from ..reports.video import open_video
from .agent import Agent
from .arena import Arena
from .rollout import Rollout

_STEPS_AT_A_TIME = 64
_PICTURE_BUDGET = 500e6  # Bytes of screens held at once.


class _Dream:
    """An imagined rollout: real features to start from, and then only the actions."""

    def __init__(self, agent: Agent, ops: Imagination, horizon: int) -> None:
        self._agent = agent
        self._ops = ops
        self._horizon = horizon
        self._features: Array | None = None
        self._predicted: Array | None = None
        self._age = 0

    def panels(self, observed: dict[str, Array], action: Array) -> dict[str, Array]:
        ops, run, feeds = self._ops, self._agent.run, self._agent.model.actor.inputs.feeds
        real = run(ops.features, {feeds[name]: observed[name] for name in ("frames", "ages")})
        if self._features is None or self._age == self._horizon or observed["starts"].any():
            self._features, self._age = real, 0
        shown = {f"imagined, {self._age} steps on": self._features}
        if self._agent.config.feat_learning == "pix2pix":
            # Pixels need no reconstruction, so show what was predicted a step ago.
            shown = {"predicted": real if self._predicted is None else self._predicted} | shown
            self._predicted = run(ops.next_features, {ops.features: real, ops.actions: action})
        else:
            shown = {"reconstruction": real} | shown
        pictures = run(ops.picture, {ops.features: np.concatenate(list(shown.values()))})[:, 0]
        self._features = run(ops.next_features, {ops.features: self._features, ops.actions: action})
        self._age += 1
        newest = pictures[..., -observed["frames"].shape[-1] :].clip(0, 255).astype(np.uint8)
        return dict(zip(shown, newest, strict=True))


def film(
    agent: Agent,
    arena: Arena,
    out: Path,
    rng: np.random.Generator,
    steps: int,
    envs: int = 1,
    horizon: int = 30,
) -> int:
    """Films one episode, or `envs` tiled until each has ended one; at most `steps` steps.

    `arena` must have been surveyed with pictures. Returns the number of steps filmed.
    """
    spaces, picture = arena.survey.spaces, arena.survey.picture
    if picture is None and not spaces.is_image:
        raise UsageError(f"{arena.config.env} has no pictures. Give it render_mode='rgb_array'.")
    at_a_time = int(np.clip(_PICTURE_BUDGET // (envs * np.prod(picture or 1)), 1, _STEPS_AT_A_TIME))
    ops = agent.model.imagination
    dream = _Dream(agent, ops, horizon) if ops and envs == 1 else None
    dashboard = Dashboard(with_trace=agent.config.method != "none")
    ended, filmed = np.zeros(envs, bool), 0
    with arena.pool(envs, rng) as pool, open_video(out) as video:
        pool.wait_until_ready()
        for batch, t, reward in _steps(agent, Rollout(pool, agent.config, at_a_time, rng), rng):
            arrays = batch.arrays
            frames = arrays["frames"][:, t : t + spaces.stack]
            screens = arrays["pictures"][:, t] if picture else frames[:, -1]
            if envs > 1:
                video.add(tile(screens))
            else:
                panels = {"game": screens[0]} if picture else {}
                panels |= {"agent's view": frames[0, -1]} if spaces.is_image else {}
                if dream:
                    observed = {name: arrays[name][:, t, None] for name in ("ages", "starts")}
                    panels |= dream.panels(
                        observed | {"frames": frames}, arrays["actions"][:, t, None]
                    )
                sound = arrays["samples"][0, t] if "samples" in arrays else None
                video.add(dashboard.draw(panels, reward), sound)
            ended |= arrays["starts"][:, t + 1]
            filmed += 1
            if ended.all() or filmed == steps:
                break
    return filmed


def _steps(
    agent: Agent, rollout: Rollout, rng: np.random.Generator
) -> Iterator[tuple[Batch, int, float]]:
    """Each step for ever, with the first environment's intrinsic reward."""
    while True:
        batch, _ = rollout.collect(agent.act)
        first = Batch(batch.steps, {name: array[:1] for name, array in batch.arrays.items()})
        for t, reward in enumerate(agent.score(first, rng)[0]):
            yield batch, t, float(reward)
