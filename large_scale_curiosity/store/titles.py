"""The names that methods and columns have in print."""

from collections.abc import Mapping
from typing import Any

FEATURES = {
    **dict.fromkeys(("none", "rf"), "Random features"),
    "idf": "Inverse dynamics features",
    "vaesph": "VAE features",
    "vaenonsph": "Non-spherical VAE features",
    "pix2pix": "Pixels",
}
_METHODS = {
    "none": "PPO",
    "db": "Dynamic Bottleneck",
    "disagreement": "Disagreement",
    "multistep": "Multi-step",
    "patience": "Patience",
    "audio": "SHE",
    "noveld": "NovelD",
    "count": "Episodic count",
    **{name: name.upper() for name in "vdm rnd icm ride e3b ngu re3 lbs ama".split()},
}
_COLUMNS = {
    **dict.fromkeys(("eprew", "eprew_recent"), "Episode return"),
    "eplen": "Episode length",
    "best_ext_ret": "Best episode return",
    "eval_mean": "Evaluation return",
    "eval_median": "Median evaluation return",
    "rew_mean": "Reward per step",
    "rew_int_mean": "Intrinsic reward per step",
    "opt_ent": "Policy entropy",
    "opt_dyn_loss": "Forward model loss",
    "opt_aux": "Feature loss",
    "ev": "Explained variance",
    "tps": "Steps per second",
    "tv_share": "Share of steps on the television",
    "cells_total": "Cells visited",
    "visited_rooms_total": "Rooms visited",
    "levels_total": "Levels reached",
}


def of_method(flags: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
    """With its features and its episodic bonus, where those are not the method's `defaults`."""
    method = str(flags.get("method", "prediction"))
    features, episodic = (str(flags.get(flag, "none")) for flag in ("feat_learning", "episodic"))
    title = _METHODS.get(method, method)
    if method == "prediction":
        title = FEATURES.get(features, features)
    elif features != defaults.get("feat_learning", "none"):
        title += f" ({FEATURES.get(features, features)})"
    if episodic != defaults.get("episodic", "none"):
        title += f" × {episodic}" if episodic != "none" else " (no episodic part)"
    return title


def of_column(name: str) -> str:
    return _COLUMNS.get(name.lower(), name)
