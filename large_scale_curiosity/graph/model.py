"""Puts a policy, a reward method, PPO and Adam together in one graph."""

import dataclasses
import json

import numpy as np

from ..config import FORMAT_VERSION, Config
from ..errors import UsageError
from ..interfaces import Spaces
from ..options import declared
from . import dynamics
from .acting import Acting
from .descent import Descent
from .episodic import times_episodic
from .framework import Tensor, tf
from .inputs import Inputs
from .layers import BuildContext
from .losses import Loss, check_shape, idle_flags
from .moments import MomentVariables
from .observations import has_running_statistics, observation_statistics
from .policies import POLICIES, policy_outputs, policy_variables
from .ppo import ppo_terms
from .rewards import METHODS, RewardOps

DESCRIPTION = "curiosity/description"
"""A uint8 variable with the format's version, the flags and the spaces, as JSON."""


class Model:
    """The whole graph. Without a policy, it is the method alone, which still scores and trains.

    Attributes:
        actor: For acting; None without a policy.
        inputs: For rewards and training.
        reward: What the method built.
        losses: The method's, and any that the policy adds to PPO's.
        descent: The step on the sum of all losses; None if there is nothing to train. It logs
            `means` and `extremes` as a vector each, then the mean and variance of each feature.
        extra_descent: The step on the method's `extra_loss` alone, with the same Adam.
        means: Scalars to average over a minibatch's parts, by log column without `opt_`.
        extremes: Scalars of which to take the least or, unless named `…_min`, the greatest.
        ob_moments: The observations' running moments, if `--obs_norm` keeps them.
        imagination: For videos, if the model decodes to pixels.
    """

    def __init__(
        self, config: Config, spaces: Spaces, for_cpu: bool, with_policy: bool = True
    ) -> None:
        self.config = config
        self.spaces = spaces
        self.graph = tf.Graph()
        context = BuildContext(
            seed=config.seed,
            width=config.width,
            precision="bfloat16" if config.precision == "bfloat16" else "float32",
            orthogonal=config.init == "orthogonal",
            for_cpu=for_cpu,
            motion=spaces.motion,
        )
        with self.graph.as_default():
            observation_statistics(spaces)
            running = has_running_statistics(config, spaces)
            self.ob_moments = MomentVariables("ob_moments", spaces.observation) if running else None
            with tf.name_scope("acting"):
                self.actor = Acting(config, spaces, context) if with_policy else None
            self.inputs = Inputs(config, spaces, context)
            self.reward = times_episodic(self.inputs, self._build_method())
            self._add_losses()
            self._add_training(for_cpu)
            self.imagination = None
            if self.actor and self.inputs.has_built(dynamics.prediction):
                self.imagination = dynamics.imagination(self.actor)
            self._add_saving()

    def _build_method(self) -> RewardOps:
        ops = METHODS.of(self.config).build(self.inputs, self.config.options)
        method = f"--method {self.config.method}"
        if not isinstance(ops, RewardOps):
            raise UsageError(f"{method} must return `RewardOps`, not {ops!r}.")
        if ops.reward is not None and not tf.is_tensor(ops.reward):
            raise UsageError(f"{method}: the reward must be a tensor. NumPy is for `Hooks.score`.")
        return ops

    def _checked(self, what: str, tensor: Tensor) -> Tensor:
        return check_shape(f"--method {self.config.method}: {what}", tensor, self.inputs.shape)

    def _add_losses(self) -> None:
        losses = {name: Loss.named(name, loss) for name, loss in self.reward.losses.items()}
        if self.actor:
            # A policy that reads a method's networks trains them only if the method does not.
            trained = {id(loss.values) for loss in losses.values()}
            for name, loss in POLICIES.of(self.config).losses(self.inputs).items():
                if id(loss.values) not in trained:
                    losses[f"policy_{name}" if name in losses else name] = loss
        self.losses = {
            name: Loss(self._checked(f"the loss {name}", loss.values), loss.weight)
            for name, loss in losses.items()
        }

    def _add_training(self, for_cpu: bool) -> None:
        config, reward = self.config, self.reward
        self.learning_rate = tf.placeholder(tf.float32, [], "learning_rate")
        self.entropy_weight = tf.placeholder(tf.float32, [], "entropy_weight")
        terms, extremes = {}, dict(reward.extremes)
        total = [loss.weighted(config) for loss in self.losses.values()]
        if self.actor:
            policy = policy_outputs(self.inputs)
            terms = ppo_terms(self.inputs, policy, self.entropy_weight)
            extremes = policy.distribution.extremes | extremes
            total.insert(0, terms["tot"])

        own = {name: loss.values for name, loss in self.losses.items()} | reward.metrics
        # A method's column never replaces one of PPO's.
        terms |= {f"method_{name}" if name in terms else name: x for name, x in own.items()}
        self.means = {name: tf.reduce_mean(values) for name, values in terms.items()}
        self.diagnostics = {k: tf.reduce_mean(v) for k, v in reward.diagnostics.items()}
        self.extremes = {
            name: (tf.reduce_min if name.endswith("_min") else tf.reduce_max)(values)
            for name, values in extremes.items()
        }
        logged = [
            tf.convert_to_tensor([tf.cast(x, tf.float32) for x in scalars.values()], tf.float32)
            for scalars in (self.means, self.extremes)
        ]
        logged += [] if reward.features is None else tf.nn.moments(reward.features, [0, 1])

        optimiser = tf.train.AdamOptimizer(self.learning_rate, epsilon=config.adam_eps)
        # The policy's step must not shrink because a model's loss happens to be large.
        clipping = config.max_grad_norm, policy_variables(self.inputs.context)
        self.descent = self.extra_descent = None
        if total and (self.actor or any(map(Loss.trains, self.losses.values()))):
            self.descent = Descent(tf.add_n(total), optimiser, logged, *clipping, not for_cpu)
        if reward.extra_epochs:
            extra = Loss.named("", reward.extra_loss).weighted(config)
            extra = self._checked("the extra loss", extra)
            self.extra_descent = Descent(extra, optimiser, (), *clipping, not for_cpu)

    def idle_weights(self) -> list[str]:
        """The flags for losses' weights that were changed, though they scale nothing."""
        idle = sorted(idle_flags(self.losses.values()))
        return [name for name in idle if getattr(self.config, name) != getattr(Config, name)]

    def _add_saving(self) -> None:
        # Without what a resumed run may change, so that it saves just what an unbroken one does.
        passing = {name for name, entry in declared(Config).items() if entry.incidental}
        passing.add("schedule_steps")
        facts = {
            "format": FORMAT_VERSION,
            "flags": {k: v for k, v in self.config.flags().items() if k not in passing},
            "spaces": dataclasses.asdict(self.spaces),
        }
        self.variables = {variable.op.name: variable for variable in tf.global_variables()}
        self.trainable = {variable.op.name: variable for variable in tf.trainable_variables()}
        encoded = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        tf.Variable(encoded, trainable=False, name=DESCRIPTION)
        self.initialise = tf.variables_initializer(tf.global_variables() + tf.local_variables())
        self.nothing = tf.no_op()
        if self.actor:
            _add_collections(self.actor)
        self.saver = tf.train.Saver(max_to_keep=None, save_relative_paths=True)


def _add_collections(actor: Acting) -> None:
    """Lets a TensorFlow 1 script act with the saved graph alone."""
    collections = {
        "ph_ob": actor.raw_observations,
        "a_samp": actor.outputs["actions"],
        "vpred": tf.reduce_sum(actor.outputs["values"] * value_weights(actor.config), -1),
        "nlp_samp": actor.outputs["neglogp"],
        "entropy": actor.policy.distribution.entropy(),
    }
    if "state" in actor.outputs:
        collections |= {"ph_state": actor.carried["state"], "next_state": actor.outputs["state"]}
        collections["ph_starts"] = actor.starts
    for name, tensor in collections.items():
        tf.add_to_collection(name, tensor)


def value_weights(config: Config) -> list[float]:
    """How the value heads add up to the one value that the policy is trained to raise."""
    return [1.0] if config.num_vf == 1 else [config.int_coeff, config.ext_coeff]
