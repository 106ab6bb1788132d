"""Patience-weighted curiosity: prediction error, scaled by how much it is expected to change."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ...batch import Batch
from ...config import NoOptions
from ...interfaces import Array, State
from ...options import option
from .. import dynamics
from ..features import features
from ..framework import Operation, Tensor, tf
from ..initialisers import constant
from ..inputs import Inputs
from ..layers import relu
from ..runner import Runner
from . import prediction
from .base import Hooks, Method, RewardOps, refuse_pixel_models

_SCOPE = "patience"
_BATCH = 64  # For each rank.
_DROP = 0.2


@dataclass(frozen=True)
class Options:
    nthe: int = option(1, "N, the lag in updates over which progress is measured", low=1, high=100)
    patience_epochs: int = option(20, "epochs of fitting the progress model", low=1, high=1000)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = error_t × max(0, g([φ(o_t), a_t])), and the error alone until g is first fitted."""
    original = prediction.build(inputs, NoOptions())
    x = tf.concat([features(inputs).current, inputs.actions], -1)
    expected, hooks = relu(_progress_model(inputs, x)), LearningProgress(inputs, options)
    weight = tf.where_v2(hooks.fitted > 0, expected, 1.0)
    return dataclasses.replace(original, reward=original.reward * weight, hooks=hooks)


def _progress_model(inputs: Inputs, x: Tensor, dropout_key: Tensor | None = None) -> Tensor:
    """g, from `[…, D + A]` to `[…]`. Each layer has half the units of the one before."""
    net = inputs.layers(_SCOPE)
    for depth in range(1, 5):
        x = net.dense(x, max(net.width // 2**depth, 16), relu)
        if depth == 2 and dropout_key is not None:
            kept = tf.random.stateless_uniform(tf.shape(x), dropout_key) >= _DROP
            x *= tf.cast(kept, tf.float32) / (1 - _DROP)
    return tf.squeeze(net.dense(x, 1), -1)


class LearningProgress(Hooks):
    """Keeps the last N rollouts, and fits g to c = 10 |old error − new error| on the oldest."""

    def __init__(self, inputs: Inputs, options: Options) -> None:
        self._options = options
        self._history: list[dict[str, Array]] = []
        phi = features(inputs)
        self._kept = {
            "features": phi.current,
            "next_features": phi.next,
            "actions": inputs.raw_actions,
            "error": inputs.once(dynamics.prediction_error),
        }
        # The old rollout's features stand in for both the input and the target.
        self._old = old = {k: tf.placeholder(x.dtype, x.shape) for k, x in self._kept.items()}
        actions = inputs.encode(old["actions"])
        guess = dynamics.predict(inputs, old["features"], actions)
        change = dynamics.mean_squared_error(guess, old["next_features"]) - old["error"]
        x = tf.concat([old["features"], actions], -1)
        self._examples = tf.reshape(x, [-1, x.shape[-1]]), tf.reshape(10 * tf.abs(change), [-1])

        self._x, self._c = (tf.placeholder(tf.float32, x.shape) for x in self._examples)
        self._orders = tf.placeholder(tf.int64, [None, None])  # [epochs, examples]
        self._batch, self._key = tf.placeholder(tf.int64, []), tf.placeholder(tf.int64, [2])
        self.fitted = inputs.layers(_SCOPE).variable("fitted", [], constant(0), trainable=False)
        self._fit = self._build_fit(inputs)

    def _build_fit(self, inputs: Inputs) -> Operation:
        """All the steps of a new Adam on the absolute error, in one run of the graph."""
        optimiser, variables = tf.train.AdamOptimizer(1e-4), inputs.layers(_SCOPE).variables()
        weights = [variable for variable in variables if variable.trainable]
        with tf.name_scope(f"{_SCOPE}_optimiser"):  # Adam's own variables must precede the loop.
            optimiser.apply_gradients([(tf.zeros(weight.shape), weight) for weight in weights])
        epochs, count = tf.unstack(tf.shape(self._orders, out_type=tf.int64))
        per_epoch = (count + self._batch - 1) // self._batch

        def step(number: Tensor) -> Tensor:
            first = number % per_epoch * self._batch
            rows = self._orders[number // per_epoch, first : first + self._batch]
            guess = _progress_model(inputs, tf.gather(self._x, rows), self._key + number)
            loss = tf.reduce_mean(tf.abs(guess - tf.gather(self._c, rows)))
            with tf.control_dependencies([optimiser.minimize(loss, var_list=weights)]):
                return number + 1

        self._begin_fit = [tf.variables_initializer(optimiser.variables()), self.fitted.assign(1.0)]
        start = [tf.constant(0, tf.int64)]
        return tf.while_loop(lambda n: n < epochs * per_epoch, step, start, parallel_iterations=1)

    def before_scoring(self, runner: Runner) -> None:
        if len(self._history) < self._options.nthe:
            return
        old, comm, rng = self._history.pop(0), runner.comm, runner.rng
        examples = runner.run(self._examples, {self._old[name]: old[name] for name in self._old})
        # Every rank fits on all ranks' examples, in rank 0's order, so their weights stay equal.
        x, c = map(np.concatenate, zip(*comm.all_gather(examples), strict=True))
        orders = np.array([rng.permutation(len(c)) for _ in range(self._options.patience_epochs)])
        orders, key = comm.broadcast((orders, rng.integers(2**62, size=2)))
        runner.run(self._begin_fit)
        settings = {self._orders: orders, self._key: key, self._batch: _BATCH * comm.size}
        runner.run(self._fit, {self._x: x, self._c: c} | settings)

    def after_scoring(self, runner: Runner, batch: Batch) -> None:
        self._history.append(runner.evaluate(batch, self._kept))

    def get_state(self) -> State:
        return {"history": self._history}

    def set_state(self, state: State) -> None:
        self._history = state["history"]


BUILT_IN = {
    "patience": Method(
        build,
        Options,
        defaults={"feat_learning": "idf"},
        settle=refuse_pixel_models,
        bytes_per_step=lambda config: 16 * config.feature_size * config.options.nthe,
        stepwise=True,
    )
}
