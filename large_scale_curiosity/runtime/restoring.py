"""Gives an agent the weights of a checkpoint."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..config import FEATURE_FLAGS, Config, NetworkConfig
from ..envs import probe as probing
from ..errors import UsageError
from ..graph.components import REGISTRIES
from ..graph.rewards import METHODS
from ..maths.moments import Moments
from ..options import declared
from ..store.locate import may_mean
from ..store.weights import SavedAgent
from . import normalisation
from .agent import Agent

_VIEW_FLAGS = ("frame_stack", "obs_key", "read_as", "vector_key")


def with_inherited(saved: SavedAgent, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, over what a new run takes from a checkpoint: the flags that shape its networks."""
    method = saved.flags.get("method", Config.method)
    if str(given.get("method", method)).strip().lower() != method:
        raise UsageError(f"{saved.prefix} has the networks of --method {method}.")
    names = {"method", "episodic", *FEATURE_FLAGS, *_VIEW_FLAGS, *declared(NetworkConfig)}
    for registry in REGISTRIES:
        component = registry[saved.flags.get(registry.flag, getattr(Config, registry.flag))]
        names |= declared(component.options).keys()
    names -= set(METHODS[method].by_environment)
    if not saved.flags.get("colour", True):  # Colour needs no asking for, and Atari refuses it.
        names.add("colour")
    return {name: value for name, value in saved.flags.items() if name in names} | dict(given)


def with_recorded_source(saved: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A run records the exact checkpoint that `--restore` led to. Repeating it changes nothing."""
    recorded, named = saved.get("restore"), given.get("restore")
    is_same = recorded and named and may_mean(Path(str(named)), Path(recorded))
    return dict(given) | ({"restore": recorded} if is_same else {})


def start_estimate(
    probe: probing.Probe, saved: SavedAgent | None, say: Callable[[str], None]
) -> bool:
    """Starts the random play for the observation statistics, if any are needed."""
    if probe.spaces.symbols or (saved is not None and saved.has_statistics):
        return False
    if saved is not None:
        say(
            f"{saved.prefix} has no observation statistics, so they are estimated again from "
            f"{probe.spec.config.env}. The agent will differ a little from the one saved."
        )
    probe.start_random_play()
    return True


def finish_estimate(probe: probing.Probe, agent: Agent) -> None:
    mean, deviation = probe.statistics()
    normalisation.start(agent, Moments(mean, deviation**2, probing.RANDOM_STEPS))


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
    agent.assign({k: v for k, v in fitting.items() if k not in unusable})
