"""Gives an agent the weights of a checkpoint."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..config import FEATURE_FLAGS, Config, PolicyConfig
from ..envs.scout import Scout
from ..errors import UsageError
from ..graph import rewards
from ..interfaces import Array
from ..options import declared
from ..settings.resolve import resolve
from ..store.locate import may_mean
from ..store.weights import SavedAgent
from .agent import Agent

_VIEW_FLAGS = ("frame_stack", "colour", "obs_key", "vector_key")


def with_inherited(saved: SavedAgent, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, over what a new run takes from a checkpoint: the flags that shape its networks."""
    method = saved.flags.get("method", Config.method)
    names = ["method", *FEATURE_FLAGS, *_VIEW_FLAGS, *declared(PolicyConfig)]
    names += declared(rewards.method(method).options)
    if resolve({"method": given.get("method", method)}, with_env=False).method != method:
        raise UsageError(f"{saved.prefix} has the networks of --method {method}.")
    # Dynamic Bottleneck's loss weights go with the game, not with the networks.
    by_game = ("loss_kl_weight", "loss_nce_weight")
    return {k: saved.flags[k] for k in names if k in saved.flags and k not in by_game} | dict(given)


def with_recorded_source(saved: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A run records the exact checkpoint that `--restore` led to. Repeating it changes nothing."""
    recorded, named = saved.get("restore"), given.get("restore")
    is_same = recorded and named and may_mean(Path(str(named)), Path(recorded))
    return dict(given) | ({"restore": recorded} if is_same else {})


def start_estimate(scout: Scout, saved: SavedAgent | None, say: Callable[[str], None]) -> bool:
    """Starts the random play for the observation statistics, unless the checkpoint has them."""
    if saved is not None and saved.has_statistics:
        return False
    if saved is not None:
        say(
            f"{saved.prefix} has no observation statistics, so they are estimated again from "
            f"{scout.recipe.config.env}. The agent will differ a little from the one saved."
        )
    scout.start_random_play()
    return True


def finish_estimate(scout: Scout) -> dict[str, Array]:
    return dict(zip(("ob_mean", "ob_std"), scout.statistics(), strict=True))


def check_layout(agent: Agent, saved: SavedAgent) -> None:
    saved.check_layout({name: tuple(v.shape) for name, v in agent.model.trainable.items()})


def load_weights(agent: Agent, saved: SavedAgent) -> None:
    """Sets the networks, and Adam's state if the checkpoint has all of it."""
    check_layout(agent, saved)
    variables = agent.model.variables
    fitting = {
        name: saved.values[name]
        for name, variable in variables.items()
        if name in saved.values and saved.values[name].shape == tuple(variable.shape)
    }
    adam = {name for name in variables if name.endswith(("/Adam", "/Adam_1", "_power"))}
    # Slots without their step count, or the reverse, would make the first steps far too large.
    unusable = set() if adam <= fitting.keys() else adam
    agent.session.set_values({k: v for k, v in fitting.items() if k not in unusable})
