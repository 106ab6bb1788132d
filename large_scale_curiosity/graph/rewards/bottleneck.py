"""Bai et al. (2021), "Dynamic Bottleneck for Robust Self-Supervised Exploration"."""

import csv
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ... import files
from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ...options import option
from ..framework import Tensor, Variable, tf, tfp
from ..initialisers import constant, glorot, unit_uniform
from ..inputs import Inputs
from ..layers import Layers, leaky, on_rows, relu, without_first, without_last
from ..networks import WIDTH, encoder
from .base import Method, RewardOps, refuse_features
from .latents import HIDDEN, LATENTS, gaussian, latent_encoder

_ENCODER, _MOMENTUM_ENCODER = "DB/DB_features/DB_main", "DB/DB_features_1/DB_momentum"
_PROJECTION, _MOMENTUM_PROJECTION = "DB/DB_projection_main", "DB/DB_projection_momentum"
_CODE = 128  # The width at which predictions and outcomes are compared.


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
    views = [_shift(inputs, name) if options.aug else inputs.view for name in ("main", "momentum")]
    main = inputs.layers(_ENCODER, {"conv2d": 3, "dense": 3})
    s = without_last(encoder(main, views[0], start=glorot))
    transition = inputs.layers("DB/DB_transition", {"dense": 5})
    code, _ = latent_encoder(transition, s, inputs.actions, range(2))
    kl = tf.reduce_sum(code.kl_divergence(tfp.distributions.Normal(0.0, 1.0)), -1)
    outcome = _generate(inputs, code.loc + code.scale * inputs.normal("latent", LATENTS))

    # The targets have no gradient, so they are computed first for the whole minibatch. Each
    # part can then rank its own predictions among all of them.
    momentum = inputs.layers(_MOMENTUM_ENCODER, {"conv2d": 6, "dense": 4})
    next_s = without_first(encoder(momentum, views[1], start=glorot))
    first = {"dense": 21, "layer_normalization": 2}
    keys = inputs.whole_minibatch(_project(inputs.layers(_MOMENTUM_PROJECTION, first), next_s))
    target = tf.gather(inputs.whole_minibatch(next_s), inputs.positions)

    y = outcome.loc + outcome.scale * inputs.normal("outcome", WIDTH)
    query = _project(inputs.layers(_PROJECTION, {"dense": 19}), y)
    query @= inputs.layers("DB").variable("W_Contras", [_CODE, _CODE], unit_uniform)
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
    pairs = _pairs(_ENCODER, _MOMENTUM_ENCODER) + _pairs(_PROJECTION, _MOMENTUM_PROJECTION)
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


def _generate(inputs: Inputs, z: Tensor) -> Any:
    """A Gaussian over the next features, with one deviation for all."""
    net = inputs.layers("DB/DB_generative", {"dense": 13})
    x = net.dense(z, HIDDEN, leaky, name="dense_11")
    x = net.within("sequential_1").residual(net.within("sequential").residual(x))
    x = net.within("sequential_2").residual(net.dense(x, WIDTH, leaky, name="dense_12"))
    return gaussian(x, inputs.layers("DB").variable("Variable", [], constant(1)), 0.1)


def _project(net: Layers, x: Tensor) -> Tensor:
    x = net.dense(x, HIDDEN)
    x = net.dense(relu(net.layer_norm(1e-3, HIDDEN)(x)), _CODE)
    return net.layer_norm(1e-3, _CODE)(x)


def _pairs(source: str, copy: str) -> list[tuple[Variable, Variable]]:
    sources, copies = tf.trainable_variables(f"{source}/"), tf.trainable_variables(f"{copy}/")
    return list(zip(sources, copies, strict=True))


def _shift(inputs: Inputs, name: str) -> Tensor:
    """A random 80×80 crop, symmetric padding of 4, and a random 84×84 crop; one draw for all."""
    key = inputs.key_for(name, inputs.shared_key)
    top, left, down, right = tf.unstack(tf.random.stateless_uniform([4], key, 0, 5, tf.int32))

    def shift(x: Tensor) -> Tensor:
        x = tf.slice(x, [0, top, left, 0], [-1, 80, 80, x.shape[-1]])
        x = tf.pad(x, [[0, 0], [4, 4], [4, 4], [0, 0]], "SYMMETRIC")
        return tf.slice(x, [0, down, right, 0], [-1, 84, 84, x.shape[-1]])

    return on_rows(shift, inputs.sequence, 3)


def settle(config: Config, given: Collection[str]) -> Config:
    """Takes the weights that were not given from the authors' table."""
    noises = ("pixelNoise", "randomBoxNoise", "stickyAtari")
    noise = next((name for name in noises if getattr(config, name)), "none")
    file = files.DATA / "bottleneck_weights.csv"
    lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
    table = {row["game"]: row for row in csv.DictReader(lines) if row["noise"] == noise}
    row = table.get(config.short_env, table["other"])
    unset = [k for k in ("loss_kl_weight", "loss_nce_weight") if getattr(config.options, k) is None]
    options = dataclasses.replace(config.options, **{name: float(row[name]) for name in unset})
    return refuse_features(dataclasses.replace(config, options=options), given)


def check_spaces(config: Config, spaces: Spaces) -> None:
    if config.options.aug and not spaces.is_image:
        raise UsageError(f"--aug shifts images, but {config.env} gives vectors.")


METHOD = Method(
    build,
    Options,
    settle=settle,
    check_spaces=check_spaces,
    aliases={"DB_rew": "rew_mean", "DB_rew_norm": "rew_mean_norm"},
)
