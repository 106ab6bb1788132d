"""The contract of a feature space, and φ of a batch."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ..encoders import encode
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..observed import Observed
from ..registry import Component, Registry

POLICY_ENCODER = "policy encoder"
"""The scope that `--feat_sharedWpol` has features and policy share."""


@dataclass(frozen=True)
class FeatureSpace(Component):
    """`build(inputs, observations, options)` maps `[B, T, *observation]` to `[B, T, D]`.

    φ is the first `--feature_size` of those D numbers. The rest are for the loss.

    Attributes:
        loss: From the inputs and `build`'s outputs on o_t and on o′_t, the auxiliary loss
            `[B, T]`. None leaves the network as it starts.
        decode: From the inputs and φ, the standardised image that it stands for.
        forward_model: F(inputs, φ, actions), if φ is no vector but all that `build` gives.
    """

    loss: Callable[[Inputs, Tensor, Tensor], Tensor] | None = None
    decode: Callable[[Observed, Tensor], Tensor] | None = None
    forward_model: Callable[[Observed, Tensor, Tensor], Tensor] | None = None


FEATURE_SPACES = Registry[FeatureSpace](
    "feat_learning", "feature_options", __package__, "large_scale_curiosity.features"
)
register_features = FEATURE_SPACES.register


@dataclass(frozen=True)
class Features:
    """φ of a batch, with no gradient.

    Attributes:
        current: φ(o_t), `[B, T, …]`.
        next: φ(o′_t), `[B, T, …]`.
        loss: The auxiliary loss that trains φ, `[B, T]`.
    """

    current: Tensor
    next: Tensor
    loss: Tensor


def feature_network(inputs: Observed, scope: str, observations: Tensor, size: int = 0) -> Tensor:
    """The encoder and a dense layer, as `--feat_sharedWpol` and `--layernorm` say."""
    config = inputs.config
    scope = POLICY_ENCODER if config.feat_sharedWpol else scope
    x = encode(inputs, scope, observations, size or config.feature_size)
    if not config.layernorm:
        return x
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) / (tf.sqrt(variance) + 1e-8)


def _phi(config: Config, outputs: Tensor) -> Tensor:
    whole = FEATURE_SPACES.of(config).forward_model or outputs.shape[-1] == config.feature_size
    if not whole and (outputs.shape.rank != 3 or outputs.shape[-1] < config.feature_size):
        raise UsageError(
            f"--feat_learning {config.feat_learning} must give [B, T, {config.feature_size} or "
            f"more], not {outputs.shape}."
        )
    return outputs if whole else outputs[..., : config.feature_size]


def embed(inputs: Observed, observations: Tensor) -> Tensor:
    """φ of any standardised observations `[B, T, …]`."""
    config = inputs.config
    return _phi(
        config, FEATURE_SPACES.of(config).build(inputs, observations, config.feature_options)
    )


def features(inputs: Inputs) -> Features:
    """The features that `--feat_learning` names."""
    return inputs.once(_features)


def _features(inputs: Inputs) -> Features:
    config, space = inputs.config, FEATURE_SPACES.of(inputs.config)
    outputs = inputs.pairs(space.build(inputs, inputs.distinct, config.feature_options))
    loss = space.loss(inputs, *outputs) if space.loss else tf.zeros(inputs.shape)
    current, following = (tf.stop_gradient(_phi(config, x)) for x in outputs)
    if not (space.loss or space.forward_model or config.feat_sharedWpol):
        current = inputs.per_rollout("features", current)
        following = inputs.per_rollout("next_features", following)
    return Features(current, following, loss)


def refuse_network_flags(config: Config, given: Collection[str]) -> Config:
    """A `settle` for spaces whose φ must decode to pixels, and so cannot be changed or shared."""
    for flag in ("layernorm", "feat_sharedWpol"):
        if getattr(config, flag):
            raise UsageError(f"--{flag} does not work with --feat_learning {config.feat_learning}.")
    return config


def refuse_vectors(config: Config, spaces: Spaces) -> None:
    """A `check_spaces` for the same."""
    if not spaces.is_image:
        raise UsageError(
            f"--feat_learning {config.feat_learning} needs images, but {config.env} gives vectors."
        )
