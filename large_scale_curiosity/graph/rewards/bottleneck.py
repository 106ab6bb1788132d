"""Bai et al. (2021), "Dynamic Bottleneck for Robust Self-Supervised Exploration"."""

import csv
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ... import files
from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ...options import option
from ..encoders import encode
from ..framework import Tensor, tf, tfp
from ..initialisers import constant, glorot, unit_uniform
from ..inputs import Inputs
from ..layers import Layers, leaky, on_rows, relu
from .base import Method, RewardOps, refuse_features
from .latents import gaussian, latent_encoder

_BY_GAME = ("loss_kl_weight", "loss_nce_weight")


@dataclass(frozen=True)
class Options:
    loss_kl_weight: float | None = option(None, "by game and noise unless given", low=0)
    loss_l2_weight: float = option(0.1, "weight of the prediction's log-density", low=0)
    loss_nce_weight: float | None = option(None, "by game and noise unless given", low=0)
    momentum_tau: float = option(0.001, "step of the momentum copies", low=0, high=1)
    aug: bool = option(False, "shift the encoders' inputs at random")


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = KL(q(z | o_t, a_t) ‖ N(0, 1)): the information that a transition puts into z.

    z must predict the next features, both in density (L2) and among the minibatch's (NCE).
    """
    size = inputs.config.feature_size
    s = inputs.pairs(_encode(inputs, "encoder", options.aug))[0]
    transition = inputs.layers("bottleneck transition")
    code, _ = latent_encoder(transition, s, inputs.actions, blocks=2, latents=size // 4)
    kl = tf.reduce_sum(code.kl_divergence(tfp.distributions.Normal(0.0, 1.0)), -1)
    outcome = _generate(inputs, code.loc + code.scale * inputs.normal("latent", size // 4))

    # The targets have no gradient, so they are computed first for the whole minibatch. Each
    # part can then rank its own predictions among all of them.
    next_s = inputs.pairs(_encode(inputs, "momentum encoder", options.aug))[1]
    keys = inputs.whole_minibatch(_project(inputs.layers("bottleneck momentum projection"), next_s))
    target = tf.gather(inputs.whole_minibatch(next_s), inputs.positions)

    y = outcome.loc + outcome.scale * inputs.normal("outcome", size)
    query = _project(inputs.layers("bottleneck projection"), y)
    query @= inputs.layers("bottleneck scalars").variable("bilinear", [size // 4] * 2, unit_uniform)
    rivals = on_rows(
        lambda q: tf.reduce_logsumexp(tf.matmul(q, keys, transpose_b=True), -1, True), query
    )
    own = tf.reduce_sum(query * tf.gather(keys, inputs.positions), -1)

    terms = {
        "DB_KLLoss": (kl, options.loss_kl_weight),
        "DB_L2Loss": (-tf.reduce_sum(outcome.log_prob(target), -1), options.loss_l2_weight),
        "DB_NCELoss": (rivals[..., 0] - own, options.loss_nce_weight),
    }
    weighted = {f"{name}_w": term * weight for name, (term, weight) in terms.items()}
    loss = tf.add_n(list(weighted.values()))
    pairs = [
        pair
        for network in ("encoder", "projection")
        for pair in zip(
            inputs.layers(f"bottleneck {network}").variables(),
            inputs.layers(f"bottleneck momentum {network}").variables(),
            strict=True,
        )
    ]
    tau = options.momentum_tau
    return RewardOps(
        kl,
        losses={"db": loss},
        diagnostics={name: term for name, (term, _) in terms.items()}
        | weighted
        | {"DB_Loss": loss},
        features=s,
        after_init=tf.group([copy.assign(source) for source, copy in pairs]),
        after_epoch=tf.group([copy.assign((1 - tau) * copy + tau * src) for src, copy in pairs]),
    )


def _encode(inputs: Inputs, name: str, shifted: bool) -> Tensor:
    observations = _shift(inputs, name) if shifted else inputs.distinct
    size = inputs.config.feature_size
    return encode(inputs, f"bottleneck {name}", observations, size, start=glorot)


def _generate(inputs: Inputs, z: Tensor) -> Any:
    """A Gaussian over the next features, with one deviation for all."""
    net = inputs.layers("bottleneck decoder")
    x = net.residual(net.residual(net.dense(z, net.width // 2, leaky)))
    x = net.residual(net.dense(x, inputs.config.feature_size, leaky))
    deviation = inputs.layers("bottleneck scalars").variable("deviation", [], constant(1))
    return gaussian(x, deviation, 0.1)


def _project(net: Layers, x: Tensor) -> Tensor:
    """To a quarter of the features' size, at which predictions and outcomes are compared."""
    hidden, size = net.width // 2, x.shape[-1] // 4
    x = net.dense(x, hidden)
    x = net.dense(relu(net.layer_norm(1e-3, hidden)(x)), size)
    return net.layer_norm(1e-3, size)(x)


def _shift(inputs: Inputs, name: str) -> Tensor:
    """A random 80×80 crop, symmetric padding of 4, and a random 84×84 crop; one draw for all."""
    key = inputs.minibatch_key(name)
    top, left, down, right = tf.unstack(tf.random.stateless_uniform([4], key, 0, 5, tf.int32))

    def shift(x: Tensor) -> Tensor:
        x = tf.slice(x, [0, top, left, 0], [-1, 80, 80, x.shape[-1]])
        x = tf.pad(x, [[0, 0], [4, 4], [4, 4], [0, 0]], "SYMMETRIC")
        return tf.slice(x, [0, down, right, 0], [-1, 84, 84, x.shape[-1]])

    return on_rows(shift, inputs.distinct, 3)


def settle(config: Config, given: Collection[str]) -> Config:
    """Takes the weights that were not given from the authors' table."""
    noises = ("pixelNoise", "randomBoxNoise", "stickyAtari")
    noise = next((name for name in noises if getattr(config, name)), "none")
    file = files.DATA / "bottleneck_weights.csv"
    lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
    table = {row["game"]: row for row in csv.DictReader(lines) if row["noise"] == noise}
    row = table.get(config.short_env, table["other"])
    unset = [name for name in _BY_GAME if getattr(config.options, name) is None]
    return refuse_features(config.with_options(**{k: float(row[k]) for k in unset}), given)


def check_spaces(config: Config, spaces: Spaces) -> None:
    if config.options.aug and not spaces.is_image:
        raise UsageError(f"--aug shifts images, but {config.env} gives vectors.")


BUILT_IN = {
    "db": Method(
        build,
        Options,
        settle=settle,
        check_spaces=check_spaces,
        stepwise=True,
        by_environment=_BY_GAME,
        aliases={"DB_rew": "rew_mean", "DB_rew_norm": "rew_mean_norm"},
    )
}
