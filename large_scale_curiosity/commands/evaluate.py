"""Scores a checkpoint, or the random agent, over whole episodes."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..errors import UsageError
from ..interfaces import Comm
from ..maths import seeding
from ..reports.curves import bootstrap_interval
from ..reports.terminal import Bar
from ..runtime import hardware
from ..runtime.actor import Act, random_policy
from ..runtime.actor import greedy as greedily
from ..runtime.environments import EnvFactory
from ..runtime.evaluation import play_episodes
from ..settings.resolve import resolve
from .playback import load_with_env

_MOST_EPISODES = 1_000_000


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns.

    Attributes:
        interval: The mean's 95% bootstrap interval, which needs two episodes.
        about: The environment, its protocol, and how actions were chosen.
    """

    mean: float
    median: float
    interval: tuple[float, float] | None
    scores: list[float] = field(repr=False)
    lengths: list[int] = field(repr=False)
    about: dict[str, str] = field(repr=False)


def evaluate(
    path: str | os.PathLike[str] | None = None,
    episodes: int = 32,
    *,
    random: bool = False,
    greedy: bool = False,
    **flags: Any,
) -> Evaluation:
    """Scores a checkpoint over whole episodes, as `curiosity evaluate` does.

    Args:
        path: A run folder or a checkpoint, ours or a fork's.
        episodes: How many to play.
        random: Score the random agent instead.
        greedy: Take the likeliest action.
        **flags: Options that override the checkpoint's. `env` may be a function.
    """
    if not 1 <= episodes <= _MOST_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {_MOST_EPISODES:,}.")
    if random and greedy:
        raise UsageError("The random agent has no likeliest action, so leave out --greedy.")
    with contextlib.ExitStack() as cleanup:
        if path is not None:
            agent, factory = cleanup.enter_context(load_with_env(path, flags))
        elif random:
            factory = EnvFactory.probed(resolve(flags), hardware.claim_share(Comm()).cores)
        else:
            raise UsageError("Name a checkpoint to evaluate, or pass --random and --env.")
        rng = seeding.stream(factory.config.seed, 0, "evaluation")
        act: Act = random_policy(factory.spaces.actions, rng) if random else agent.actor
        act, state_size = greedily(act) if greedy else act, 0 if random else agent.actor.state_size
        with Bar(total=episodes, unit="episode", leave=False, disable=None) as bar:
            played = play_episodes(factory, act, state_size, episodes, rng, on_episode=bar.update)
    about = {"env": factory.config.env, "agent": "random" if random else str(path), **factory.about}
    scores = np.array([episode.score for episode in played])
    return Evaluation(
        mean=float(scores.mean()),
        median=float(np.median(scores)),
        interval=bootstrap_interval(scores) if len(scores) > 1 else None,
        scores=scores.tolist(),
        lengths=[episode.length for episode in played],
        about=about | {"actions": "the likeliest" if greedy else "sampled"},
    )


def main(as_json: bool, **arguments: Any) -> None:
    summary = asdict(evaluate(**arguments))
    facts = summary.pop("about")
    print(json.dumps(facts | summary) if as_json else _as_text(facts, summary))


def _as_text(facts: dict[str, Any], summary: dict[str, Any]) -> str:
    interval = summary["interval"]
    lines = facts | {
        "episodes": str(len(summary["scores"])),
        "mean length": f"{np.mean(summary['lengths']):,.0f} steps",
        "mean": f"{summary['mean']:.2f}",
        "95% interval": "{:.2f} to {:.2f}".format(*interval) if interval else "needs two episodes",
        "median": f"{summary['median']:.2f}",
        "range": f"{min(summary['scores']):g} to {max(summary['scores']):g}",
    }
    return "\n".join(f"{name:<13} {text}" for name, text in lines.items())
