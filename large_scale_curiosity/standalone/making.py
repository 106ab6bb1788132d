"""`make_bonus` and `load_bonus`."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium

from ..config import Config
from ..envs import factories, kinds
from ..envs.names import PYTHON_FACTORY, runs_code
from ..errors import UsageError
from ..graph.components import REGISTRIES
from ..graph.policies import POLICIES
from ..interfaces import Spaces
from ..options import declared
from ..runtime import restoring
from ..settings.resolve import resolve, tidy_names
from ..store.bonus_files import is_bonus_file, read_bonus
from ..store.checkpoints import Checkpoints
from ..store.weights import SavedAgent, read_agent
from .bonus import Bonus
from .forms import Forms

_TRAINING = {
    *"lr adam_eps max_grad_norm nepochs nminibatches shuffle nsteps_per_seg gamma".split(),
    *"aux_coeff dyn_coeff seed device precision".split(),
}
_SHAPING = {
    *"episodic feat_learning dyn_from_pixels layernorm encoder width feature_size init".split(),
    *"obs_norm scale_actions read_as obs_key colour frame_stack".split(),
}
_SMALLEST_ROLLOUT = 1024
# The user's trainer may want all of a GPU's memory.
_OWN_DEFAULTS = {"device": "cpu", "precision": "float32"}


def _checked(flags: Mapping[str, Any], general: set[str]) -> dict[str, Any]:
    """Refuses those that would have no effect."""
    parts = (r[name] for r in REGISTRIES if r is not POLICIES for name in r.names())
    allowed = general.union(*(declared(part.options) for part in parts))
    for name in (flags := tidy_names(flags)).keys() - allowed:
        raise UsageError(
            f"{name} is no option of this bonus. Those are: {', '.join(sorted(general))}."
        )
    return flags


def spaces_of(env: Any) -> tuple[Any, Any]:
    """The observation and action spaces of one environment, alone or in any batch."""
    prefix = "single_" * hasattr(env, "single_observation_space")
    return getattr(env, f"{prefix}observation_space"), getattr(env, f"{prefix}action_space")


def make_bonus(
    method: str,
    observation_space: gymnasium.Space[Any],
    action_space: gymnasium.Space[Any],
    num_envs: int = 1,
    seed: int = 0,
    *,
    env: Any = None,
    **flags: Any,
) -> Bonus:
    """A new bonus, for a trainer of your own.

    Args:
        method: Any `--method` but `none`.
        observation_space: Of one environment.
        action_space: Likewise.
        num_envs: The environments whose episodes it follows.
        seed: Fixes its weights and all its draws.
        env: The environment or batch, to show what spaces do not: that MiniGrid's cells are
            categories, or that frames are stacked. It is not stepped.
        **flags: The method's options, and those for networks, reading and Adam.
    """
    own = {"method": method, "envs_per_process": num_envs, "seed": seed, "env": PYTHON_FACTORY}
    given = _OWN_DEFAULTS | _checked(flags, _TRAINING | _SHAPING) | own
    forms = Forms.of(observation_space, action_space, config := resolve(given), env)
    spaces = forms.spaces(config.frame_stack or 1)
    config = resolve(given, spaces=spaces)
    steps = max(config.nsteps_per_seg, math.ceil(_SMALLEST_ROLLOUT / config.envs_per_process))
    return Bonus(resolve({"nsteps_per_seg": steps} | given, spaces=spaces), spaces, forms)


def load_bonus(
    path: str | os.PathLike[str], num_envs: int | None = None, *, env: Any = None, **flags: Any
) -> Bonus:
    """A bonus that was saved, or that of a run or a fork's checkpoint. It can go on training.

    Args:
        path: A file of `Bonus.save`, or anything that `load_agent` takes.
        num_envs: By default, as many as it had.
        env: For a run on your own code, an environment whose observations it will be given.
            Without one it takes them as `make_env` gives them.
        **flags: Options to change, such as `lr` and `device`.
    """
    given = _OWN_DEFAULTS | _checked(flags, _TRAINING | {"episodic", "layernorm"})
    given |= {} if num_envs is None else {"envs_per_process": num_envs}
    if not is_bonus_file(file := Path(path).expanduser()):
        return _of_run(read_agent(path, _warn), given, env)
    state = read_bonus(file)
    saved = SavedAgent(file, state["values"], state["flags"], Spaces.from_json(state["spaces"]))
    given["precision"] = flags.get("precision", saved.flags["precision"])
    bonus = _with_weights(saved, _configure(saved, given), Forms.from_state(state["forms"]))
    bonus.set_state(state)
    return bonus


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _configure(saved: SavedAgent, given: Mapping[str, Any]) -> Config:
    """Fewer environments may have fewer segments than minibatches, which `Bonus` sees to."""
    envs = {k: v for k, v in given.items() if k == "envs_per_process"}
    config = resolve(saved.flags | {k: given[k] for k in given.keys() - envs}, with_env=False)
    wanted = declared(Config)["envs_per_process"].parse(envs.get("envs_per_process", 1))
    return replace(config, envs_per_process=wanted) if envs else config


def _with_weights(saved: SavedAgent, config: Config, forms: Forms) -> Bonus:
    bonus = Bonus(config, saved.spaces, forms)
    values = {k: v for k, v in saved.values.items() if k in bonus.agent.model.variables}
    restoring.load_weights(bonus.agent, replace(saved, values=values))
    return bonus


def _of_run(saved: SavedAgent, given: Mapping[str, Any], env: Any) -> Bonus:
    config = _configure(saved, given)
    bonus = _with_weights(saved, config, _forms_of_run(saved, config, env))
    if not saved.has_statistics:
        _warn(f"{saved.prefix} has no observation statistics, so they come from the first steps.")
    elif Checkpoints.has_state(saved.prefix):
        ours = Checkpoints.read(saved.prefix.parent)["ranks"][0]
        is_same = config.envs_per_process == saved.flags["envs_per_process"]
        bonus.take_over(ours, is_same)
    else:
        bonus.take_over(None)
    return bonus


def _forms_of_run(saved: SavedAgent, config: Config, env: Any) -> Forms:
    """The environment's own, unless the run stacked its frames or we cannot make it."""
    spaces = saved.spaces
    if kinds.of(config).papers or spaces.stack > 1 or config.read_as == "format1":
        return Forms.as_read(spaces)
    if env is not None:
        forms = Forms.of(*spaces_of(env), config, env)
    elif runs_code(config.env):
        return Forms.as_read(spaces)
    else:
        factories.require_package(config.env)
        env = factories.create(config, pictures=False)
        forms = Forms.of(*spaces_of(env), config, env)
        env.close()
    saved.check_fits(forms.spaces(1), "env")
    return forms
