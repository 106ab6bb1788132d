"""Makes a checked `Config` from the options that the user gave."""

import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from .. import files
from ..config import Config
from ..envs import kinds
from ..envs.names import PYTHON_FACTORY, factory_of, settle_env
from ..errors import UsageError
from ..graph.components import REGISTRIES, chosen, is_stepwise, wanted_info
from ..graph.rewards import METHODS
from ..interfaces import Spaces
from ..maths.schedules import schedule
from ..options import Option, declared, parse_fields
from .synonyms import suggest_option

_LONGEST_ROLLOUT = 2**31
_SMALLEST_LUMP = 8  # Fewer environments step in less time than the policy takes to act.
_LONGEST_LUMPED = 32  # An environment that computes more numbers needs all the cores itself.


def all_options() -> dict[str, Option]:
    """The general options and those of every component."""
    known: dict[str, Option] = {}
    for registry in REGISTRIES:
        for name in registry.names():
            known |= declared(registry[name].options)
    return known | declared(Config)


def tidy_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """Spells each key as its option does, whatever its case and dashes. Refuses unknown keys."""
    known = {name.lower(): name for name in all_options()}
    tidy = {}
    for key, value in given.items():
        name = known.get(str(key).strip().strip("-_").replace("-", "_").lower())
        if name is None:
            hint = suggest_option(str(key), known.values())
            raise UsageError(f"There is no option {key!r}.{hint}")
        if name in tidy:
            raise UsageError(f"The option {name} is given twice.")
        tidy[name] = value
    return tidy


def resolve(
    given: Mapping[str, Any], *, with_env: bool = True, spaces: Spaces | None = None
) -> Config:
    """The paper's defaults, under those for other environments, the components' and `given`.

    Args:
        given: Values by option. `env` may be a function that makes the environment.
        with_env: Check the environment too. A loaded agent can act without it.
        spaces: The environment's. Without them, the defaults that go by them are left out.
    """
    given = tidy_names(given)
    config = _assemble(given, {}, with_env)
    if with_env and not kinds.of(config).papers:
        if spaces is not None and spaces.batch:
            given = {"envs_per_process": spaces.batch} | given
        # The task's reward is left as it is, whatever a method's authors did to Atari's.
        defaults = _defaults_for(spaces, has_bonus=config.int_coeff != 0)
        config = _assemble({"ext_reward": "raw"} | given, defaults, with_env)
        config = _choose_minibatches(config, given, spaces)
        is_few = config.envs_per_process < config.nlumps * _SMALLEST_LUMP
        is_busy = spaces is not None and (spaces.batch or spaces.frame[0] > _LONGEST_LUMPED)
        if "nlumps" not in given and (is_few or is_busy):
            config = dataclasses.replace(config, nlumps=1)
    for component in chosen(config):
        config = component.settle(config, given)
    for check in (_check_reward, _check_values, _check_rollout):
        check(config)
    return config


@functools.cache
def _defaults() -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load((files.DATA / "defaults.yaml").read_bytes()))


def _defaults_for(spaces: Spaces | None, has_bonus: bool) -> dict[str, Any]:
    blocks = _defaults()
    if spaces is None or spaces.is_image or spaces.image:
        return blocks["any"]
    by_space = blocks["symbols" if spaces.symbols else "flat"]
    return blocks["any"] | by_space | (blocks["with_bonus"] if has_bonus else {})


def _assemble(given: dict[str, Any], defaults: Mapping[str, Any], with_env: bool) -> Config:
    factory = factory_of(given.get("env"))
    given = given | ({"env": PYTHON_FACTORY} if factory else {})
    own: dict[str, Any] = {}
    for registry in REGISTRIES:  # The method's defaults come first, and may choose the others.
        name = {**defaults, **own, **given}.get(registry.flag, getattr(Config, registry.flag))
        given[registry.flag] = name = str(name).strip().lower()
        own = {**registry[name].defaults, **own}
    values = {**defaults, **own, **given}
    if declared(Config)["num_vf"].parse(given.get("num_vf", 1)) == 2:
        values = {"ext_coeff": 1, "ext_reward": "raw"} | values
    groups = {r.options_field: r[given[r.flag]].options for r in REGISTRIES}
    _refuse_shared_names(given)
    _refuse_foreign_options(given, groups.values())
    options = {name: group(**parse_fields(group, values)) for name, group in groups.items()}
    config = Config(**parse_fields(Config, values), **options, factory=factory)
    return settle_env(config, given, wanted_info(config)) if with_env else config


def _refuse_shared_names(given: Mapping[str, Any]) -> None:
    """Options are saved by name alone, so one would come back with the other's value."""
    owners = dict.fromkeys(map(str.lower, declared(Config)), "every run")
    for registry in REGISTRIES:
        owner = f"--{registry.flag} {given[registry.flag]}"
        for name in declared(registry[given[registry.flag]].options):
            if (other := owners.setdefault(name.lower(), owner)) != owner:
                raise UsageError(f"{owner} declares --{name}, which {other} has too. Rename it.")


def _refuse_foreign_options(given: Mapping[str, Any], groups: Collection[type]) -> None:
    """Those of a component that was not chosen. Only a method's are refused at their defaults."""
    for flag in given.keys() - {name for group in (Config, *groups) for name in declared(group)}:
        for registry in REGISTRIES:
            owners = [n for n in registry.names() if flag in declared(registry[n].options)]
            if not owners:
                continue
            option = declared(registry[owners[0]].options)[flag]
            if registry is METHODS or option.parse(given[flag]) != option.default:
                raise UsageError(
                    f"--{flag} is for --{registry.flag} {' or '.join(owners)}, not "
                    f"{given[registry.flag]}."
                )


def _choose_minibatches(config: Config, given: Collection[str], spaces: Spaces | None) -> Config:
    """Single steps mix best. Images go by segments if they can, since neighbours share work."""
    unit, count = config.minibatches_of, config.nminibatches
    if "minibatches_of" not in given:
        is_flat = spaces is not None and not spaces.is_image
        unit = (
            "steps" if is_stepwise(config) and (is_flat or count > config.segments) else "segments"
        )
    if "nminibatches" not in given:
        count = min(count, config.segments * (config.nsteps_per_seg if unit == "steps" else 1))
    return dataclasses.replace(config, minibatches_of=unit, nminibatches=count)


def _check_reward(config: Config) -> None:
    if config.ext_coeff == 0 and config.int_coeff == 0:
        raise UsageError("--ext_coeff and --int_coeff are both 0, so there is nothing to learn.")
    unset = (Config.gamma_ext, METHODS.of(config).defaults.get("gamma_ext"))
    if config.num_vf == 1 and config.gamma_ext not in unset:
        raise UsageError("--gamma_ext has no effect without --num_vf 2.")
    for text in (config.lr_schedule, config.ent_schedule, config.int_schedule):
        schedule(text, 1)


def _check_values(config: Config) -> None:
    for flag in ("value_transform", "value_bins", "value_limit"):
        if config.value_head == "scalar" and getattr(config, flag) != getattr(Config, flag):
            raise UsageError(f"--{flag} has no effect without --value_head categorical.")


def _check_rollout(config: Config) -> None:
    if config.save_freq != Config.save_freq and not config.save_period:
        raise UsageError("--save_freq has no effect without --save_period.")
    if config.nlumps > config.envs_per_process:
        raise UsageError(
            f"--nlumps {config.nlumps} is more than --envs_per_process {config.envs_per_process}."
        )
    steps = config.rollout_steps * config.envs_per_process
    if steps > _LONGEST_ROLLOUT:
        raise UsageError(f"A rollout of {steps:,} steps is too large for any machine's memory.")
    unit, count = config.minibatches_of, config.nminibatches
    needs_segments = f"--policy {config.policy} with --method {config.method} needs whole segments"
    if unit == "steps" and not is_stepwise(config):
        raise UsageError(f"{needs_segments}, so no --minibatches_of steps.")
    if unit == "steps" and count > steps:
        raise UsageError(f"--nminibatches {count} is more than a rollout's {steps} steps.")
    if unit == "segments" and count > config.segments:
        why = "" if is_stepwise(config) else f", and {needs_segments}"
        raise UsageError(
            f"--nminibatches {count} is more than a rollout's {config.segments} segments{why}. "
            "Lower it, or raise --envs_per_process or --nsegs_per_env."
        )
