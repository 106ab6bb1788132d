"""The names that variables have in checkpoints: those of the 2018 program and of its forks.

Our scopes are phrases, and layers are numbered from 0 within each. The other programs'
names came from nested scopes and from counters that ran across networks. A phrase has a space,
which no TensorFlow name may, so a plug-in's own scope never meets this table.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Stored:
    """How the variables of one of our scopes are named.

    Attributes:
        scope: The scope in checkpoints.
        first: The number of a kind's first layer, if it is not 0.
        layers: The names of the layers that follow no rule.
        brief: Kernels are `w` and biases `b`, and a convolution's bias is `[1, filters, 1, 1]`.
    """

    scope: str
    first: Mapping[str, int] = field(default_factory=dict)
    layers: Mapping[str, str] = field(default_factory=dict)
    brief: bool = False


def numbered(kind: str, number: int) -> str:
    return f"{kind}_{number}" if number else kind


def _in_order(kind: str, names: Sequence[str]) -> dict[str, str]:
    return {numbered(kind, number): name for number, name in enumerate(names)}


def _dense(*layers: int | tuple[str, int]) -> dict[str, str]:
    """Each is a dense layer's number, or a residual block's scope and its first layer's."""
    names = []
    for layer in layers:
        if isinstance(layer, int):
            names.append(f"dense_{layer}")
        else:
            names += [f"{layer[0]}/dense_{layer[1] + later}" for later in (0, 1)]
    return _in_order("dense", names)


def _rnd(suffix: str, head: Sequence[str]) -> Stored:
    convolutions = _in_order("conv2d", [f"c{number}{suffix}" for number in (1, 2, 3)])
    layers = convolutions | {"input": f"fc0{suffix}"} | _in_order("dense", head)
    return Stored("ppo", layers=layers, brief=True)


_SOUND = "intrinsic_model_loss"
_TABLE = {
    "policy encoder": Stored("pol/pol_features"),
    "policy critic encoder": Stored("pol/critic_features"),
    "policy head": Stored(
        "pol/pol",
        layers={
            "actions": "pd",
            "value": "value_function_output",
            "intrinsic_value": "value_function_int",
            "extrinsic_value": "value_function_ext",
        },
    ),
    "policy lstm {}": Stored("pol/pol/lstm{}"),
    "random features": Stored("feature_extractor/feature_extractor_features"),
    "inverse features": Stored("inverse_dynamics/inverse_dynamics_features"),
    "inverse model": Stored("inverse_dynamics/inverse_dynamics"),
    "vae encoder": Stored("vae/vae_features"),
    "vae decoder": Stored("vae/vae/vaedecoder", layers={"position_bias": "pos_bias/pos_bias"}),
    "forward model": Stored("dynamics_loss/dynamics"),
    "forward model {}": Stored("dynamics_{0}_loss/dynamics_{0}"),
    "forward model encoder": Stored("dynamics_features"),
    "pixel forward model": Stored("pixel_dynamics_loss/pixel_dynamics"),
    "bottleneck encoder": Stored("DB/DB_features/DB_main", {"conv2d": 3, "dense": 3}),
    "bottleneck momentum encoder": Stored(
        "DB/DB_features_1/DB_momentum", {"conv2d": 6, "dense": 4}
    ),
    "bottleneck transition": Stored(
        "DB/DB_transition", layers=_dense(5, ("res_block", 6), ("res_block_1", 8), 10)
    ),
    "bottleneck decoder": Stored(
        "DB/DB_generative",
        layers=_dense(11, ("sequential", 13), ("sequential_1", 15), 12, ("sequential_2", 17)),
    ),
    "bottleneck projection": Stored("DB/DB_projection_main", {"dense": 19}),
    "bottleneck momentum projection": Stored(
        "DB/DB_projection_momentum", {"dense": 21, "layer_normalization": 2}
    ),
    "bottleneck scalars": Stored("DB", layers={"deviation": "Variable", "bilinear": "W_Contras"}),
    "vdm posterior": Stored(
        "dvae_reward/proposal_network",
        layers=_dense(5, ("res_block", 6), ("res_block_1", 8), ("res_block_2", 10), 12),
    ),
    "vdm prior": Stored(
        "dvae_reward/prior_network", layers=_dense(13, ("res_block_3", 14), ("res_block_4", 16), 18)
    ),
    "vdm decoder": Stored(
        "dvae_reward/generative_network",
        layers=_dense(19, ("sequential", 22), ("sequential_1", 24), 20, ("sequential_2", 26), 21),
    ),
    "rnd target": _rnd("r", ["fc1r"]),
    "rnd predictor": _rnd("rp_pred", [f"fc1r_hat{number}_pred" for number in (1, 2, 3)]),
    "audio model": Stored(f"{_SOUND}/intrinsic_model"),
    "audio sound model": Stored(f"{_SOUND}/intrinsic_model_audio"),
    "audio visual model": Stored(f"{_SOUND}/intrinsic_model_visual"),
    "audio discriminator": Stored(f"{_SOUND}/discriminator"),
}
_BRIEF = {"kernel": "w", "bias": "b"}


def stored_form(scope: str, name: str, shape: Sequence[int]) -> tuple[str, list[int]]:
    """The name and shape in checkpoints of a scope's variable, such as `dense_1/kernel`."""
    stored = _TABLE.get(re.sub(r"\d+$", "{}", scope))
    if stored is None:
        return f"{scope.replace(' ', '_')}/{name}", list(shape)
    layer, *leaf = name.split("/")
    kind, _, number = layer.rpartition("_") if re.search(r"_\d+$", layer) else (layer, "", "0")
    if kind in stored.first:
        layer = numbered(kind, int(number) + stored.first[kind])
    if stored.brief:
        shape = [1, *shape, 1, 1] if (kind, leaf) == ("conv2d", ["bias"]) else shape
        leaf = [_BRIEF[word] for word in leaf]
    path = [stored.scope.format(scope.split()[-1]), stored.layers.get(layer, layer), *leaf]
    return "/".join(path), list(shape)
