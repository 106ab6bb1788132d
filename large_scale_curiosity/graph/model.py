"""Puts a policy, a reward method, PPO and Adam together in one graph."""

import dataclasses
import json
from collections.abc import Iterable

import numpy as np

from ..config import Config
from ..errors import UsageError
from ..interfaces import Spaces
from ..options import declared
from . import dynamics, policy, rewards
from .descent import Descent
from .features import features
from .framework import Tensor, tf
from .inputs import Acting, Inputs
from .layers import Style
from .ppo import ppo_terms

FORMAT_VERSION = 1
DESCRIPTION = "curiosity/description"
"""A uint8 variable with the format's version, the flags and the spaces, as JSON."""


class Model:
    """The whole graph.

    Attributes:
        actor: For acting.
        inputs: For rewards and training.
        reward: What the method built.
        descent: The step on the sum of all losses.
        extra_descent: The step on the method's `extra_loss` alone, with the same Adam.
        means: Scalars to average over a minibatch's parts, by log column without `opt_`.
        extremes: Scalars of which to take the least or, unless named `…_min`, the greatest.
        feature_moments: The mean and variance of each feature over a part, if there are any.
        imagination: For videos, if the model decodes to pixels.
    """

    def __init__(self, config: Config, spaces: Spaces, for_cpu: bool) -> None:
        self.config = config
        self.spaces = spaces
        self.graph = tf.Graph()
        dtype = "float32" if config.precision == "tf32" else config.precision
        style = Style(config.seed, dtype, config.init == "orthogonal", for_cpu)
        with self.graph.as_default():
            with tf.name_scope("acting"):
                self.actor = policy.build_actor(Acting(config, spaces, style))
            self.inputs = Inputs(config, spaces, style)
            self.policy = policy.build_for_training(self.inputs)
            self.reward = rewards.method(config.method).build(self.inputs, config.options)
            self._add_training()
            self._add_imagination()
            self._add_saving()

    def _add_training(self) -> None:
        config, reward = self.config, self.reward
        self.learning_rate = tf.placeholder(tf.float32, [], "learning_rate")
        self.entropy_weight = tf.placeholder(tf.float32, [], "entropy_weight")
        terms = ppo_terms(self.inputs, self.policy, self.entropy_weight)
        losses = dict(reward.losses)
        if config.policy == "errorlstm":
            losses |= self._missing_forward_losses(losses.values())
        weights = {"aux": config.aux_coeff, "dyn_loss": config.dyn_coeff}
        total = terms["tot"] + sum(weights.get(name, 1.0) * loss for name, loss in losses.items())
        optimiser = tf.train.AdamOptimizer(self.learning_rate)
        self.descent = Descent(total, optimiser)
        self.extra_descent = Descent(reward.extra_loss, optimiser) if reward.extra_epochs else None

        self.means = {k: tf.reduce_mean(v) for k, v in (terms | losses | reward.metrics).items()}
        self.diagnostics = {k: tf.reduce_mean(v) for k, v in reward.diagnostics.items()}
        self.extremes = {
            name: (tf.reduce_min if name.endswith("_min") else tf.reduce_max)(values)
            for name, values in (self.policy.distribution.extremes | reward.extremes).items()
        }
        self.feature_moments = (
            () if reward.features is None else tuple(tf.nn.moments(reward.features, [0, 1]))
        )

    def _missing_forward_losses(self, present: Iterable[Tensor]) -> dict[str, Tensor]:
        """`errorlstm` reads φ and F, so it trains them if the method does not."""
        have = {id(loss) for loss in present}
        needed = {
            "aux": features(self.inputs).loss,
            "policy_dyn_loss": self.inputs.once(dynamics.prediction_error),
        }
        return {name: loss for name, loss in needed.items() if id(loss) not in have}

    def _add_imagination(self) -> None:
        config = self.config
        has_model = self.inputs.has_built(dynamics.prediction) and not config.dyn_from_pixels
        self.imagination = (
            dynamics.imagination(self.actor.inputs) if config.decodes_pixels and has_model else None
        )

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
        self._add_collections()
        self.saver = tf.train.Saver(max_to_keep=None, save_relative_paths=True)

    def _add_collections(self) -> None:
        """Lets a TensorFlow 1 script act with the saved graph alone."""
        feeds, outputs = self.actor.inputs.feeds, self.actor.outputs
        collections = {
            "ph_ob": feeds["observations"],
            "a_samp": outputs["actions"],
            "vpred": tf.tensordot(outputs["values"], value_weights(self.config), 1),
            "nlp_samp": outputs["neglogp"],
            "entropy": self.actor.policy.distribution.entropy(),
        }
        if "state" in outputs:
            collections |= {"ph_state": feeds["state"], "next_state": outputs["state"]}
            collections["ph_starts"] = feeds["starts"]
        for name, tensor in collections.items():
            tf.add_to_collection(name, tensor)


def value_weights(config: Config) -> list[float]:
    """How the value heads add up to the one value that the policy is trained to raise."""
    return [1.0] if config.num_vf == 1 else [config.int_coeff, config.ext_coeff]


def check_spaces(config: Config, spaces: Spaces) -> None:
    """Refuses settings that this environment cannot serve. It loads no TensorFlow."""
    if not spaces.is_image and config.decodes_pixels:
        raise UsageError(
            f"--feat_learning {config.feat_learning} needs images, but {config.env} gives vectors."
        )
    rewards.method(config.method).check_spaces(config, spaces)
