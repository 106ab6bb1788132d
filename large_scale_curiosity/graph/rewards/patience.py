"""Patience-weighted curiosity: prediction error, scaled by how much it is expected to change."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ...config import NoOptions
from ...interfaces import Array, Batch, State
from ...maths.seeding import graph_key
from ...options import option
from ..descent import Descent
from ..dynamics import prediction_error
from ..features import features
from ..framework import Tensor, tf
from ..initialisers import constant
from ..inputs import Inputs
from ..layers import relu
from ..networks import WIDTH
from . import prediction
from .base import Hooks, Method, RewardOps, Runner, refuse_pixel_models

_SCOPE = "patience"
_FEATURES = "features"
_BATCH = 64
_DROP = 0.2


@dataclass(frozen=True)
class Options:
    nthe: int = option(1, "N, the lag in updates over which progress is measured", low=1, high=100)
    patience_epochs: int = option(20, "epochs of fitting the progress model", low=1, high=1000)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = error_t × max(0, g([φ(o_t), a_t])), and the error alone until g is first fitted."""
    progress = LearningProgress(inputs, options)
    expected = relu(
        _progress_model(inputs, tf.concat([features(inputs).current, inputs.actions], -1))
    )
    weight = tf.where_v2(progress.fitted > 0, expected, 1.0)
    original = prediction.build(inputs, NoOptions())
    return dataclasses.replace(original, reward=original.reward * weight, hooks=progress)


def _progress_model(inputs: Inputs, x: Tensor, dropout_key: Tensor | None = None) -> Tensor:
    """g, from `[…, 512 + A]` to `[…]`."""
    net = inputs.layers(_SCOPE)
    x = net.dense(net.dense(x, 256, relu), 128, relu)
    if dropout_key is not None:
        kept = tf.random.stateless_uniform(tf.shape(x), dropout_key) >= _DROP
        x *= tf.cast(kept, tf.float32) / (1 - _DROP)
    return net.dense(net.dense(net.dense(x, 64, relu), 32, relu), 1)[..., 0]


class LearningProgress(Hooks):
    """Keeps the last N rollouts, and fits g to c = 10 |old error − new error| on the oldest."""

    def __init__(self, inputs: Inputs, options: Options) -> None:
        self._options = options
        self._history: list[dict[str, Array]] = []
        self._error = inputs.once(prediction_error)
        self._encoded_actions = inputs.actions
        # Stored features stand in for both the input and the target when scoring again.
        self._features = inputs.feeds[_FEATURES] = features(inputs).sequence
        self.fitted = inputs.layers(_SCOPE).variable("fitted", [], constant(0), trainable=False)
        self._key = inputs.key
        self._x = tf.placeholder(tf.float32, [None, WIDTH + inputs.spaces.actions.width])
        self._c = tf.placeholder(tf.float32, [None])
        with tf.name_scope(f"{_SCOPE}_optimiser"):
            optimiser = tf.train.AdamOptimizer(1e-4)
            loss = tf.abs(_progress_model(inputs, self._x, self._key) - self._c)
            self._descent = Descent(loss, optimiser)
        self._begin_fit = [tf.variables_initializer(optimiser.variables()), self.fitted.assign(1.0)]

    def before_scoring(self, runner: Runner) -> None:
        if len(self._history) < self._options.nthe:
            return
        old = self._history.pop(0)
        batch = Batch(old["error"].shape[1], {name: old[name] for name in (_FEATURES, "actions")})
        now = runner.evaluate(batch, {"error": self._error, "actions": self._encoded_actions})
        c = 10 * np.abs(old["error"] - now["error"]).ravel()
        x = np.concatenate([old[_FEATURES][:, :-1], now["actions"]], -1).reshape(len(c), -1)
        runner.run(self._begin_fit)
        for _ in range(self._options.patience_epochs):
            order = runner.rng.permutation(len(c))
            for rows in np.split(order, range(_BATCH, len(c), _BATCH)):
                feed = {self._x: x[rows], self._c: c[rows], self._key: graph_key(runner.rng)}
                runner.descend(self._descent, feed)

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        kept = runner.evaluate(batch, {_FEATURES: self._features, "error": self._error})
        self._history.append(kept | {"actions": batch.arrays["actions"].copy()})

    def get_state(self) -> State:
        return {"history": self._history}

    def set_state(self, state: State) -> None:
        self._history = state["history"]


METHOD = Method(build, Options, defaults={"feat_learning": "idf"}, settle=refuse_pixel_models)
