"""The contract of a policy, and the heads that all policies get."""

from collections.abc import Callable
from dataclasses import dataclass

from ...errors import UsageError
from ...interfaces import VECTOR
from .. import distributions
from ..encoders import encode
from ..features import POLICY_ENCODER
from ..framework import Tensor, Variable
from ..initialisers import unit_columns
from ..inputs import Inputs
from ..layers import BuildContext
from ..losses import Loss
from ..observed import Observed
from ..registry import Component, Registry
from ..values import ValueHead, value_head

HEAD = "policy head"
"""The scope of the layers between the encoder and the outputs."""


@dataclass(frozen=True)
class PolicyOps:
    """What a policy builds.

    Attributes:
        actor: The last hidden layer before the actions, `[B, T, D]`.
        critic: That before the values. It may be the same.
        next_state: For a recurrent policy, from the encoded actions `[B, T, A]` to the state
            after the last step, `[B, S]`.
    """

    actor: Tensor
    critic: Tensor
    next_state: Callable[[Tensor], Tensor] | None = None


@dataclass(frozen=True)
class Policy(Component):
    """`build(inputs, options)` gives `PolicyOps`. It runs for acting, and again for training.

    Its scopes begin with the word `policy`.

    Attributes:
        recurrent: It reads `inputs.state`, so it trains on whole segments.
        reads_features: It reads φ and the forward model, even if the method has none.
        losses: What it trains besides PPO's loss.
    """

    recurrent: bool = False
    reads_features: bool = False
    losses: Callable[[Inputs], dict[str, Loss]] = lambda inputs: {}


POLICIES = Registry[Policy](
    "policy", "policy_options", __package__, "large_scale_curiosity.policies"
)
register_policy = POLICIES.register


@dataclass(frozen=True)
class PolicyOutputs:
    """A policy with its heads, on `[B, T]` observations.

    Attributes:
        parameters: The logits, or the Gaussian's raw means and log deviations.
        distribution: Over actions.
        heads: One value head, or the intrinsic and then the extrinsic one.
        next_state: As in `PolicyOps`.
    """

    parameters: Tensor
    distribution: distributions.Distribution
    heads: list[ValueHead]
    next_state: Callable[[Tensor], Tensor] | None


def policy_outputs(inputs: Observed) -> PolicyOutputs:
    config, space, policy = inputs.config, inputs.spaces.actions, POLICIES.of(inputs.config)
    ops: PolicyOps = policy.build(inputs, config.policy_options)
    if {ops.actor.shape.rank, ops.critic.shape.rank} != {3}:
        raise UsageError(f"--policy {config.policy} must give an actor and a critic [B, T, D].")
    if policy.recurrent != (ops.next_state is not None):
        raise UsageError(f"--policy {config.policy} must give `next_state` if it is `recurrent`.")
    # Advantages are small differences between values, which bfloat16's 8 bits would drown.
    net, count = inputs.layers(HEAD).in_float32(), distributions.parameter_count(space)
    parameters = net.dense(ops.actor, count, start=unit_columns, gain=0.01, name="actions")
    names = ["value"] if config.num_vf == 1 else ["intrinsic_value", "extrinsic_value"]
    heads = [value_head(net, name, ops.critic, config) for name in names]
    over_actions = distributions.distribution(space, parameters, config.scale_actions)
    return PolicyOutputs(parameters, over_actions, heads, ops.next_state)


def encoded(inputs: Observed) -> Tensor:
    """The policy's encoder and a linear layer on o_t, `[B, T, D]`."""
    config = inputs.config
    size = config.feature_size if config.feat_sharedWpol else config.width
    return inputs.on_observations(lambda o: encode(inputs, POLICY_ENCODER, o, size))


def side_inputs(inputs: Observed) -> tuple[list[Tensor], list[Tensor]]:
    """With `--aux_input`: [previous reward], and [previous action, the environment's vector]."""
    if not inputs.config.aux_input:
        return [], []
    late = [inputs.encode(inputs.previous_actions) * inputs.continues]
    late += [inputs.info(VECTOR)] if VECTOR in inputs.spaces.info else []
    return [inputs.previous_rewards[..., None] * inputs.continues], late


def policy_variables(context: BuildContext) -> list[Variable]:
    scopes = [found for scope, found in context.variables.items() if scope.startswith("policy")]
    return [variable for scope in scopes for variable in scope.values()]
