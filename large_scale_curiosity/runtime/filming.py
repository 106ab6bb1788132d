"""Plays an agent and turns what it sees into a video's panels."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .. import stacks
from ..batch import Batch
from ..errors import UsageError
from ..graph.dynamics import Imagination
from ..graph.features import FEATURE_SPACES
from ..interfaces import SAMPLES, SCREEN, Array
from ..reports.reel import Reel, Shot
from ..reports.screens import Dashboard, tile
from ..reports.video import open_video
from .agent import Agent
from .devices import fewest_images
from .environments import EnvFactory
from .rollout import Rollout

_STEPS_AT_A_TIME = 64
_PICTURE_BUDGET = 500e6  # Bytes of screens held at once.


class _ImaginedRollout:
    """Real features to start from, and then only the actions."""

    def __init__(self, agent: Agent, ops: Imagination, horizon: int) -> None:
        self._agent = agent
        self._ops = ops
        self._horizon = horizon
        self._features: Array | None = None
        self._predicted: Array | None = None
        self._age = 0
        self._copies = fewest_images()

    def panels(self, frames: Array, start: bool, action: Array) -> dict[str, Array]:
        """From one observation's frames, `[stack, *frame]`."""
        ops, run, actor = self._ops, self._agent.run, self._agent.model.actor
        assert actor is not None
        observation = stacks.join(frames, 0)[None, None].repeat(self._copies, 0)
        action = action.repeat(self._copies, 0)
        real = run(ops.features, {actor.raw_observations: observation})
        if self._features is None or self._age == self._horizon or start:
            self._features, self._age = real, 0
        shown = {f"imagined, {self._age} steps on": self._features}
        if FEATURE_SPACES.of(self._agent.config).forward_model:
            # Pixels need no reconstruction, so show what was predicted a step ago.
            shown = {"predicted": real if self._predicted is None else self._predicted} | shown
            self._predicted = run(ops.next_features, {ops.features: real, ops.actions: action})
        else:
            shown = {"reconstruction": real} | shown
        pictures = run(ops.picture, {ops.features: np.concatenate(list(shown.values()))})[:, 0]
        self._features = run(ops.next_features, {ops.features: self._features, ops.actions: action})
        self._age += 1
        newest = pictures[:: self._copies, ..., -frames.shape[-1] :].clip(0, 255).astype(np.uint8)
        return dict(zip(shown, newest, strict=True))


def film(
    agent: Agent,
    factory: EnvFactory,
    out: Path,
    rng: np.random.Generator,
    steps: int,
    envs: int = 1,
    horizon: int = 30,
) -> int:
    """Films one episode, or `envs` tiled until each has ended one; at most `steps` steps.

    `factory` must have been probed for a video. Returns the number of steps filmed.
    """
    check_pictures(factory)
    spaces, has_screen = factory.spaces, SCREEN in factory.spaces.info
    ops = agent.model.imagination
    imagined = _ImaginedRollout(agent, ops, horizon) if ops and envs == 1 else None
    ended, scores, filmed = np.zeros(envs, bool), np.zeros(envs), 0
    with open_video(out) as video, Reel(video.scratch) as reel:
        with scored_steps(agent, factory, rng, envs) as played:
            for batch, t, bonus in played:
                assert batch.task_rewards is not None
                frames, rows = batch.frames[batch.stacks[:, t]], batch.stacks[:, t, -1]
                screens = batch.info_tables[SCREEN][rows] if has_screen else frames[:, -1]
                # An episode's last picture is from before its last step, whose reward shows too.
                scores = scores * ~batch.starts[:, t] + batch.task_rewards[:, t]
                if envs > 1:
                    video.add(tile(screens, filmed, scores))
                else:
                    panels = {"game": screens[0]} if has_screen else {}
                    panels |= {"agent's view": frames[0, -1]} if spaces.is_image else {}
                    if imagined:
                        action = batch.actions[:, [t]]
                        panels |= imagined.panels(frames[0], batch.starts[0, t], action)
                    sound = batch.info_tables[SAMPLES][rows[0]] if SAMPLES in spaces.info else None
                    reel.add(Shot(panels, float(scores[0]), bonus, sound))
                ended |= batch.ends[:, t]
                filmed += 1
                if ended.all() or filmed == steps:
                    break
        dashboard = Dashboard(reel.bonuses if agent.model.reward.has_bonus else None)
        for step, shot in enumerate(reel):
            video.add(dashboard.draw(shot.panels, step, shot.score), shot.sound)
            agent.after_part()
    return filmed


def check_pictures(factory: EnvFactory) -> None:
    if SCREEN not in factory.spaces.info and not factory.spaces.is_image:
        raise UsageError(f"{factory.config.env} has no pictures. Give it render_mode='rgb_array'.")


@contextlib.contextmanager
def scored_steps(
    agent: Agent, factory: EnvFactory, rng: np.random.Generator, envs: int
) -> Iterator[Iterator[tuple[Batch, int, float]]]:
    """Each step for ever: its batch, its place there, and the first environment's bonus."""
    screen = factory.spaces.info.get(SCREEN)
    held = _PICTURE_BUDGET // (envs * np.prod(screen.shape if screen else 1))

    def steps(rollout: Rollout) -> Iterator[tuple[Batch, int, float]]:
        memory = agent.hooks.initial_memory(1)
        while True:
            batch, _ = rollout.collect(agent.actor, rng, lambda fraction: agent.after_part())
            bonus, memory = agent.score(batch.of_envs(slice(1)), memory, rng)
            for t, reward in enumerate(bonus[0]):
                yield batch, t, float(reward)

    with factory.make(envs, rng) as played:
        played.wait_until_ready()
        at_a_time = int(np.clip(held, 1, _STEPS_AT_A_TIME))
        yield steps(Rollout(played, agent.config, at_a_time, agent.actor.state_size))
