"""The contract between a reward method and the rest."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ...config import FEATURE_FLAGS, Config, NoOptions, RewardConfig
from ...errors import UsageError
from ...interfaces import Array, Batch, Comm, Spaces, State
from ...options import declared
from ..descent import Descent
from ..framework import Operation, Tensor
from ..inputs import Inputs


class Runner(Protocol):
    """What a method's hooks may do with the running graph."""

    comm: Comm
    rng: np.random.Generator

    def run(self, fetches: Any, feed: Mapping[Tensor, Any] | None = None) -> Any:
        """`Session.run`."""

    def evaluate(self, batch: Batch, tensors: Mapping[str, Tensor]) -> dict[str, Array]:
        """`[B, T, …]` tensors over a whole batch, in chunks."""

    def descend(self, descent: Descent, feed: Mapping[Tensor, Any]) -> None:
        """One optimiser step, on the gradient averaged over ranks."""


class Hooks:
    """A method's work between runs of the graph. Only training calls it."""

    warm_up_steps = 0
    """Random steps that each environment takes before a new run, for `warm_up`."""

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        """Sees a stretch of the random steps."""

    def before_scoring(self, runner: Runner) -> None:
        """Runs before a rollout's rewards are computed."""

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        """Runs between a rollout's rewards and the training on it."""

    def get_state(self) -> State:
        """What a checkpoint must keep for this rank, besides the variables."""
        return {}

    def set_state(self, state: State) -> None:
        """The inverse of `get_state`."""


@dataclass(frozen=True)
class RewardOps:
    """What a method adds to the graph. Tensors are `[B, T]` unless said.

    Attributes:
        reward: The intrinsic reward.
        losses: Their means join PPO's loss, and are logged as `opt_<name>`.
        metrics: Logged likewise, but not trained on.
        extremes: Tensors whose greatest value is logged as `opt_<name>`.
        diagnostics: Their means on the last minibatch, after training, are logged by name.
        features: `[B, T, …]`, whose variance is logged as `opt_feat_var`.
        combine: Turns a whole batch's `reward`, which may then be `[B, T, K]`, into `[B, T]`.
        looks_ahead: `reward` reads later steps, so a rollout must not be cut in time.
        after_init: Runs once the variables have their starting values.
        after_epoch: Runs after each epoch.
        extra_loss: Trained alone for `extra_epochs` after PPO's epochs.
        hooks: Anything else.
    """

    reward: Tensor
    losses: dict[str, Tensor] = field(default_factory=dict)
    metrics: dict[str, Tensor] = field(default_factory=dict)
    extremes: dict[str, Tensor] = field(default_factory=dict)
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    features: Tensor | None = None
    combine: Callable[[Array], Array] = lambda reward: reward
    looks_ahead: bool = False
    after_init: Operation | None = None
    after_epoch: Operation | None = None
    extra_loss: Tensor | None = None
    extra_epochs: int = 0
    hooks: Hooks = field(default_factory=Hooks)


@dataclass(frozen=True)
class Method:
    """A reward method.

    Attributes:
        build: Makes its part of the graph, from the inputs and its options.
        options: A frozen dataclass of `option` fields, which become flags.
        defaults: Its own defaults for general flags.
        settle: Checks the configuration and completes it, given the flags that the user set.
        check_spaces: Refuses an environment that it cannot work with.
        needs_sound: Atari should report its sound.
        aliases: Its authors' names for general log columns.
    """

    build: Callable[[Inputs, Any], RewardOps]
    options: type = NoOptions
    defaults: Mapping[str, Any] = field(default_factory=dict)
    settle: Callable[[Config, Collection[str]], Config] = lambda config, given: config
    check_spaces: Callable[[Config, Spaces], None] = lambda config, spaces: None
    needs_sound: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)


def refuse_pixel_models(config: Config, given: Collection[str]) -> Config:
    """A `settle` for methods whose models map features to features."""
    if config.feat_learning == "pix2pix":
        raise UsageError(f"--method {config.method} works on features, so not with pix2pix.")
    if config.dyn_from_pixels:
        raise UsageError(f"--method {config.method} reads features, so no --dyn_from_pixels.")
    return config


def refuse_features(config: Config, given: Collection[str]) -> Config:
    """A `settle` for methods that have no φ. `errorlstm` brings its own."""
    for flag in FEATURE_FLAGS:
        changed = getattr(config, flag) != declared(RewardConfig)[flag].default
        if changed and config.policy != "errorlstm":
            raise UsageError(f"--method {config.method} has no features for --{flag} to change.")
    return config
