"""Makes a checked `Config` from the options that the user gave."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..config import Config, PolicyConfig
from ..envs.names import PYTHON_FACTORY, settle_env
from ..errors import UsageError, suggestion
from ..graph import rewards
from ..maths.schedules import schedule
from ..options import Option, declared, parse_fields

_LONGEST_ROLLOUT = 2**31


def all_options() -> dict[str, Option]:
    """The general options and those of every method."""
    known = dict(declared(Config))
    for name in rewards.method_names():
        known |= declared(rewards.method(name).options)
    return known


def tidy_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """Spells each key as its option does, whatever its case and dashes. Refuses unknown keys."""
    known = {name.lower(): name for name in all_options()}
    tidy = {}
    for key, value in given.items():
        name = known.get(str(key).strip().strip("-_").replace("-", "_").lower())
        if name is None:
            raise UsageError(f"There is no option {key!r}.{suggestion(str(key), known.values())}")
        if name in tidy:
            raise UsageError(f"The option {name} is given twice.")
        tidy[name] = value
    return tidy


def resolve(given: Mapping[str, Any], *, with_env: bool = True) -> Config:
    """The paper's defaults, under the method's, under `given`.

    Args:
        given: Values by option. `env` may be a function that makes the environment.
        with_env: Check the environment too. A loaded agent can act without it.
    """
    given = tidy_names(given)
    factory = given["env"] if callable(given.get("env")) else None
    if factory is not None:
        given["env"] = PYTHON_FACTORY
    name = given["method"] = str(given.get("method", Config.method)).strip().lower()
    method = rewards.method(name)
    _refuse_foreign_options(given, name)
    values = _implied_defaults(given) | dict(method.defaults) | given
    options = method.options(**parse_fields(method.options, values))
    config = Config(**parse_fields(Config, values), options=options, factory=factory)
    if with_env:
        config = settle_env(config, given)
    config = method.settle(config, given)
    for check in (_check_reward, _check_features, _check_policy, _check_rollout):
        check(config)
    return config


def _refuse_foreign_options(given: Mapping[str, Any], method: str) -> None:
    own = declared(Config) | declared(rewards.method(method).options)
    for flag in given.keys() - own.keys():
        owners = [n for n in rewards.method_names() if flag in declared(rewards.method(n).options)]
        raise UsageError(f"--{flag} is for --method {' or '.join(owners)}, not {method}.")


def _implied_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    policy = PolicyConfig(**parse_fields(PolicyConfig, given))
    implied: dict[str, Any] = {}
    if policy.num_vf == 2:
        implied |= {"ext_coeff": 1, "ext_reward": "raw"}
    if policy.policy == "errorlstm":
        implied["lstm1_size"] = 256
    return implied


def _check_reward(config: Config) -> None:
    if config.ext_coeff == 0 and config.int_coeff == 0:
        raise UsageError("--ext_coeff and --int_coeff are both 0, so there is nothing to learn.")
    unset = (Config.gamma_ext, rewards.method(config.method).defaults.get("gamma_ext"))
    if config.num_vf == 1 and config.gamma_ext not in unset:
        raise UsageError("--gamma_ext has no effect without --num_vf 2.")
    for text in (config.lr_schedule, config.ent_schedule, config.int_schedule):
        schedule(text, 1)


def _check_features(config: Config) -> None:
    space = config.feat_learning
    if config.decodes_pixels:
        for flag in ("layernorm", "feat_sharedWpol"):
            if getattr(config, flag):
                raise UsageError(f"--{flag} works with --feat_learning none or idf, not {space}.")
    if space == "pix2pix" and config.dyn_from_pixels:
        raise UsageError("pix2pix already predicts from pixels, so leave out --dyn_from_pixels.")


def _check_policy(config: Config) -> None:
    def refuse_changed(flags: tuple[str, ...], needs: str) -> None:
        for flag in flags:
            if getattr(config, flag) != declared(Config)[flag].default:
                raise UsageError(f"--{flag} has no effect without {needs}.")

    if not config.recurrent:
        refuse_changed(("lstm1_size", "lstm2_size"), "a recurrent --policy, such as lstm")
    if config.value_head == "scalar":
        refuse_changed(("value_transform", "value_bins", "value_limit"), "--value_head categorical")
    reads_pixels = config.feat_learning == "pix2pix" or config.dyn_from_pixels
    if config.policy == "errorlstm" and reads_pixels:
        raise UsageError(
            "--policy errorlstm needs a forward model from features to features, so neither "
            "pix2pix nor --dyn_from_pixels."
        )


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


def resolve_resumed(saved: Mapping[str, Any], given: Mapping[str, Any]) -> Config:
    """A saved run's configuration. `given` may change only what has no effect on learning."""
    given = tidy_names(given)
    options = all_options()
    if not options["save_period"].parse(given.get("save_period", True)):
        given.setdefault("save_freq", Config.save_freq)
    config = resolve({**saved, **given})
    before = resolve(saved, with_env=False)
    old = before.flags()
    for name, value in config.flags().items():
        # A function has no name to compare, and may be given in either form.
        is_factory = name == "env" and ":" in value and PYTHON_FACTORY in (value, old[name])
        is_fixed = name in given and not options[name].incidental and not is_factory
        if is_fixed and value != old.get(name):
            raise UsageError(
                f"This run has --{name} {old.get(name)}, which --resume cannot change. To "
                "start a new run from its weights, use --restore."
            )
    if config.num_timesteps == before.num_timesteps:
        return config
    # Extending a run keeps the schedules' horizon.
    return dataclasses.replace(config, schedule_steps=before.schedule_steps or before.num_timesteps)
