"""The settings of a run that goes on: those it was trained with, and the few that may change."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..config import Config
from ..envs.names import same_env
from ..errors import UsageError
from ..maths.schedules import schedule
from .resolve import all_options, resolve, tidy_names


def resolve_resumed(
    saved: Mapping[str, Any], given: Mapping[str, Any], written: Mapping[str, Any] | None = None
) -> Config:
    """A saved run's configuration. Only what has no effect on learning may change.

    Args:
        saved: The flags that it was trained with.
        given: The user's flags.
        written: Its `config.yaml`. Where that differs from `saved`, it counts as flags too.
    """
    options, given = all_options(), tidy_names(given)
    edits = {k: v for k, v in (written or {}).items() if k not in given and v != saved.get(k)}
    given = edits | given
    if not options["save_period"].parse(given.get("save_period", True)):
        given.setdefault("save_freq", Config.save_freq)
    before = resolve(saved, with_env=False)
    config = resolve({**saved, **given})
    horizon = before.schedule_steps or before.num_timesteps
    if config.num_timesteps != before.num_timesteps and not config.schedule_steps:
        config = dataclasses.replace(config, schedule_steps=horizon)
    new_horizon = config.schedule_steps or config.num_timesteps
    old, new = before.flags(), config.flags()
    is_longer = config.num_timesteps > horizon
    for name in sorted(given.keys() & new.keys()):
        same = same_env(new[name], old[name]) if name == "env" else new[name] == old.get(name)
        if name == "schedule_steps":
            same = new_horizon == horizon or is_longer
        if not (same or options[name].incidental):
            undo = " Put that back in config.yaml." if name in edits else ""
            raise UsageError(
                f"This run has --{name} {old.get(name)}, which --resume cannot change.{undo} To "
                "start a new run from its weights, use --restore."
            )
    is_extended = is_longer and config.num_timesteps > before.num_timesteps
    ends_at_0 = config.lr and not schedule(config.lr_schedule, new_horizon)(new_horizon)
    if is_extended and ends_at_0 and new_horizon <= horizon:
        raise UsageError(
            f"--lr_schedule {config.lr_schedule} reaches 0 at {new_horizon:,} steps, so the rest "
            f"would learn nothing. Give a new horizon, such as --schedule_steps "
            f"{config.num_timesteps}."
        )
    return config
