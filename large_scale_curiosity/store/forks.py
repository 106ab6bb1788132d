"""Reads what a checkpoint of the TensorFlow 1 forks says about its agent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..graph.framework import tf
from ..interfaces import Actions, Array, Spaces

_LOGITS = "pol/pol/pd/kernel"
_STATISTICS = {"pol/pol_features/sub/y": "ob_mean", "pol/pol_features/truediv/y": "ob_std"}
_LAYER_NORMS = {f"{s}/{s}_features/moments/mean" for s in ("feature_extractor", "inverse_dynamics")}
_OTHER_LAYOUTS = {
    "pol/pol/cu_dnnlstm": "the cuDNN LSTM navigation policy",
    "pol/pol/value_function_int": "the two-value fork's policy",
    "pol/feature_extractor_features/": "the multi-step fork's networks",
    "intrinsic_model_loss/": "the audio fork's networks",
    "ppo/pol/": "the policy of random network distillation",
}


def infer_flags(prefix: Path, values: Mapping[str, Array]) -> dict[str, Any]:
    """The method and features, from the variables' scopes."""
    for start, layout in _OTHER_LAYOUTS.items():
        if any(name.startswith(start) for name in values):
            raise UsageError(f"{prefix} has {layout} ({start}…), not the original's networks.")
    scopes = {name.split("/")[0] for name in values if "/" in name}
    if _LOGITS not in values:
        found = ", ".join(sorted(scopes)[:8]) or "none"
        raise UsageError(f"{prefix} lacks the original's policy ({_LOGITS}). Its scopes: {found}.")
    if "DB" in scopes:
        return {"method": "db"}
    if scopes == {"pol"}:
        return {"method": "none"}
    spaces = {
        "pixel_dynamics_loss": "pix2pix",
        "vae": "vaesph" if "vae/vae/vaedecoder/scale" in values else "vaenonsph",
        "inverse_dynamics": "idf",
    }
    flags: dict[str, Any] = {
        "feat_learning": next(
            (space for scope, space in spaces.items() if scope in scopes), "none"
        ),
        "dyn_from_pixels": "dynamics_features" in scopes,
    }
    members = sum(f"dynamics_{number}_loss" in scopes for number in range(len(scopes)))
    if members:
        flags |= {"method": "disagreement", "num_dynamics": members}
    return flags | ({"method": "vdm"} if "dvae_reward" in scopes else {})


def infer_spaces(values: Mapping[str, Array]) -> Spaces:
    return Spaces((84, 84, 1), 4, Actions("discrete", (values[_LOGITS].shape[-1],)))


def read_meta(meta: Path) -> tuple[dict[str, Array], bool]:
    """The observation statistics, if present, and whether features have a layer norm.

    The file is read as a protocol buffer. Its graph is never imported, let alone run.
    """
    from google.protobuf.message import DecodeError

    try:
        nodes = tf.MetaGraphDef.FromString(meta.read_bytes()).graph_def.node
    except DecodeError:
        raise UsageError(f"{meta} is damaged: it is not a TensorFlow meta graph.") from None
    statistics = {
        _STATISTICS[node.name]: tf.make_ndarray(node.attr["value"].tensor)
        for node in nodes
        if node.name in _STATISTICS and node.op == "Const"
    }
    return statistics, any(node.name in _LAYER_NORMS for node in nodes)
