"""The contract between a reward method and the rest."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...batch import Batch
from ...config import FEATURE_FLAGS, Config
from ...errors import UsageError
from ...interfaces import Array, State
from ..features import FEATURE_SPACES
from ..framework import Operation, Tensor
from ..losses import Loss
from ..policies import POLICIES
from ..registry import Component, Registry
from ..runner import Runner


class Hooks:
    """A method's work between runs of the graph."""

    def initial_memory(self, envs: int) -> Any:
        """What the method remembers of B environments that are about to begin."""
        return None

    def score(self, batch: Batch, reward: Array, memory: Any) -> tuple[Array, Any]:
        """The bonus `[B, T]`, and the memory after this batch.

        `reward` is the value of `RewardOps.reward`. Training, each video and each call of
        `calculate_loss` have a memory of their own, which this may change in place.
        """
        return reward, memory

    # Only training calls the rest.

    warm_up_steps = 0
    """Random steps that each environment takes before a new run, for `warm_up`."""

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        """Sees one rollout of the random steps."""

    def before_scoring(self, runner: Runner) -> None:
        """Runs before a rollout's rewards are computed."""

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        """Runs between a rollout's rewards and the training on it."""

    def after_update(self, runner: Runner, batch: Batch) -> None:
        """Runs after the training."""

    def get_state(self) -> State:
        """What a checkpoint must keep for this rank, besides the variables and the memory."""
        return {}

    def set_state(self, state: State) -> None:
        """The inverse of `get_state`."""


class Chain(Hooks):
    """Several hooks in turn. Each `score` is given the bonus of the one before as its reward."""

    def __init__(self, *links: Hooks) -> None:
        self._links = links
        self.warm_up_steps = max(link.warm_up_steps for link in links)

    def initial_memory(self, envs: int) -> list[Any]:
        return [link.initial_memory(envs) for link in self._links]

    def score(self, batch: Batch, reward: Array, memory: list[Any]) -> tuple[Array, list[Any]]:
        for place, link in enumerate(self._links):
            reward, memory[place] = link.score(batch, reward, memory[place])
        return reward, memory

    def warm_up(self, runner: Runner, batch: Batch) -> None:
        for link in self._links:
            link.warm_up(runner, batch)

    def before_scoring(self, runner: Runner) -> None:
        for link in self._links:
            link.before_scoring(runner)

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        for link in self._links:
            link.after_scoring(runner, batch)

    def after_update(self, runner: Runner, batch: Batch) -> None:
        for link in self._links:
            link.after_update(runner, batch)

    def get_state(self) -> State:
        return {"links": [link.get_state() for link in self._links]}

    def set_state(self, state: State) -> None:
        for link, own in zip(self._links, state["links"], strict=True):
            link.set_state(own)


@dataclass(frozen=True)
class RewardOps:
    """What a method adds to the graph. Tensors are float32 `[B, T]` unless said.

    Attributes:
        reward: The intrinsic reward, or any `[B, T, …]` from which `Hooks.score` makes it.
            None stands for zeros.
        losses: Their weighted means join PPO's loss. They are logged as `opt_<name>`.
        metrics: Logged likewise, but not trained on.
        extremes: Tensors whose greatest value is logged as `opt_<name>`.
        diagnostics: Their means on the last minibatch, after training, are logged by name.
        features: `[B, T, …]`, whose variance is logged as `opt_feat_var`.
        looks_ahead: `reward` reads other steps, though the method's losses are `stepwise`.
        after_init: Runs once the variables have their starting values.
        after_epoch: Runs after each epoch.
        extra_loss: Trained alone for `extra_epochs` after PPO's epochs.
        hooks: Anything else.
    """

    reward: Tensor | None = None
    losses: Mapping[str, Loss | Tensor] = field(default_factory=dict)
    metrics: dict[str, Tensor] = field(default_factory=dict)
    extremes: dict[str, Tensor] = field(default_factory=dict)
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    features: Tensor | None = None
    looks_ahead: bool = False
    after_init: Operation | None = None
    after_epoch: Operation | None = None
    extra_loss: Loss | Tensor | None = None
    extra_epochs: int = 0
    hooks: Hooks = field(default_factory=Hooks)

    @property
    def has_bonus(self) -> bool:
        return self.reward is not None or type(self.hooks).score is not Hooks.score


@dataclass(frozen=True)
class Method(Component):
    """`build(inputs, options)` gives `RewardOps`.

    Attributes:
        info: The entries of the environment's `info` that it reads, given the configuration.
        stepwise: Its tensors at a step read that step alone, so segments may be cut or
            shuffled by step. Otherwise losses get whole segments, and rewards whole rollouts.
        in_order: Its training follows each environment through time, so it takes no replay.
        by_environment: Its options that suit one environment, which `--restore` leaves behind.
        aliases: Its authors' names for general log columns.
    """

    info: Callable[[Config], Sequence[str]] = lambda config: ()
    stepwise: bool = False
    in_order: bool = False
    by_environment: Collection[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)


METHODS = Registry[Method]("method", "options", __package__, "large_scale_curiosity.methods")
register_method = METHODS.register


def refuse_pixel_models(config: Config, given: Collection[str]) -> Config:
    """A `settle` for methods whose models map features to features."""
    if FEATURE_SPACES.of(config).forward_model:
        raise UsageError(
            f"--method {config.method} works on features, so not with {config.feat_learning}."
        )
    if config.dyn_from_pixels:
        raise UsageError(f"--method {config.method} reads features, so no --dyn_from_pixels.")
    return config


def refuse_features(config: Config, given: Collection[str]) -> Config:
    """A `settle` for methods that have no φ."""
    for flag in () if POLICIES.of(config).reads_features else FEATURE_FLAGS:
        if getattr(config, flag) != getattr(Config, flag):
            raise UsageError(f"--method {config.method} has no features for --{flag} to change.")
    return config
