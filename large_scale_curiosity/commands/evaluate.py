"""Scores a checkpoint, or the random agent, over whole episodes."""

import json
from typing import Any

import numpy as np
from tqdm import tqdm

from ..errors import UsageError
from ..interfaces import Comm, Episode
from ..maths import seeding
from ..reports.curves import bootstrap_interval
from ..runtime import hardware
from ..runtime.actor import Act, random_policy
from ..runtime.actor import greedy as greedily
from ..runtime.environments import EnvFactory
from ..runtime.evaluation import play_episodes
from ..settings.resolve import resolve
from .playback import load_with_env

_MOST_EPISODES = 1_000_000


def evaluate(
    path: str | None, episodes: int, random: bool, greedy: bool, as_json: bool, **flags: Any
) -> None:
    if episodes > _MOST_EPISODES:
        raise UsageError(f"--episodes must be at most {_MOST_EPISODES:,}.")
    if random and greedy:
        raise UsageError("The random agent has no likeliest action, so leave out --greedy.")
    if path is not None:
        agent, factory = load_with_env(path, flags)
    elif random:
        factory = EnvFactory.probed(resolve(flags), hardware.claim_share(Comm()).cores)
    else:
        raise UsageError("Name a checkpoint to evaluate, or pass --random and --env.")
    rng = seeding.stream(factory.config.seed, 0, "evaluation")
    act: Act = random_policy(factory.spaces.actions, rng) if random else agent.actor
    act, state_size = greedily(act) if greedy else act, 0 if random else agent.actor.state_size
    with tqdm(total=episodes, unit="episode", leave=False, disable=None) as bar:
        played = play_episodes(factory, act, state_size, episodes, rng, on_episode=bar.update)
    facts = {"env": factory.config.env, "agent": "random" if random else path, **factory.about}
    facts["actions"] = "the likeliest" if greedy else "sampled"
    summary = _summary(played)
    print(json.dumps(facts | summary) if as_json else _as_text(facts, summary))


def _summary(played: list[Episode]) -> dict[str, Any]:
    scores = np.array([episode.score for episode in played])
    return {
        "mean": float(scores.mean()),
        "median": float(np.median(scores)),
        "interval": bootstrap_interval(scores) if len(scores) > 1 else None,
        "scores": scores.tolist(),
        "lengths": [episode.length for episode in played],
    }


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
