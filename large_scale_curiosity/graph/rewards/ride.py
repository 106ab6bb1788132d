"""Raileanu and Rocktäschel (2020), "RIDE: Rewarding Impact-Driven Exploration"."""

from ...config import NoOptions
from ..inputs import Inputs
from ..layers import length
from ..losses import Loss
from .base import Method, RewardOps, refuse_features
from .icm import curiosity_module


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    """r_t = ‖φ(o′_t) − φ(o_t)‖, which `--episodic count` divides by √N(o′_t).

    The loss is 10 ‖F(φ(o_t), a_t) − φ(o′_t)‖ + 0.1 inverse error.
    """
    module = curiosity_module(inputs)
    losses = {
        "aux": Loss(module.inverse_error, "aux_coeff"),
        "dyn_loss": Loss(length(module.miss), "dyn_coeff"),
    }
    return RewardOps(length(module.next_phi - module.phi), losses, features=module.phi)


_DEFAULTS = {"episodic": "count", "aux_coeff": 0.1, "dyn_coeff": 10, "final_obs": 1}

BUILT_IN = {"ride": Method(build, defaults=_DEFAULTS, settle=refuse_features, stepwise=True)}
