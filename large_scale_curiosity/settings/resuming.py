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
    old, new = before.flags(), config.flags()
    is_longer = config.num_timesteps > (before.schedule_steps or before.num_timesteps)
    for name in given.keys() & new.keys():
        may_change = options[name].incidental or (name == "schedule_steps" and is_longer)
        same = same_env(new[name], old[name]) if name == "env" else new[name] == old.get(name)
        if not (same or may_change):
            undo = " Put that back in config.yaml." if name in edits else ""
            raise UsageError(
                f"This run has --{name} {old.get(name)}, which --resume cannot change.{undo} To "
                "start a new run from its weights, use --restore."
            )
    if (
        config.num_timesteps == before.num_timesteps
        or config.schedule_steps != before.schedule_steps
    ):
        return config
    horizon = before.schedule_steps or before.num_timesteps
    is_extended = is_longer and config.num_timesteps > before.num_timesteps
    if is_extended and config.lr and not schedule(config.lr_schedule, horizon)(horizon):
        raise UsageError(
            f"--lr_schedule {config.lr_schedule} reaches 0 at {horizon:,} steps, so the rest would "
            f"learn nothing. Give a new horizon, such as --schedule_steps {config.num_timesteps}."
        )
    return dataclasses.replace(config, schedule_steps=horizon)
