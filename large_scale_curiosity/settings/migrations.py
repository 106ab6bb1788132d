"""The settings under which a run of an earlier format goes on as it was trained."""

from collections.abc import Mapping
from typing import Any

_FORMAT_1 = {
    "final_obs": False,
    "episodic": "none",
    "encoder": "convnet",
    "width": 512,
    "feature_size": 512,
    "obs_norm": "paper",
    "scale_actions": False,
    "minibatches_of": "paper",
    "adam_eps": 1e-8,
    "max_grad_norm": 0.0,
    "clip_range": 0.1,
    "vf_coeff": 0.5,
}


def flags_from_format_1(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Adds what format 1 did for each option that it lacked."""
    added = dict(_FORMAT_1)
    if flags.get("env_kind") == "gym":
        added["read_as"] = "format1"
    if flags.get("method") == "vdm":
        added["dvae_coeff"] = 1.0
    return added | dict(flags)
