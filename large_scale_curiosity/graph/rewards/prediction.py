"""Burda et al. (2018), "Large-Scale Study of Curiosity-Driven Learning"."""

from ...config import NoOptions
from ..dynamics import prediction_error
from ..features import features
from ..inputs import Inputs
from ..losses import Loss
from .base import Method, RewardOps


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    """r_t = mean((F(φ(o_t), a_t) − φ(o′_t))²), which is also F's loss."""
    phi, error = features(inputs), inputs.once(prediction_error)
    losses = {"aux": Loss(phi.loss, "aux_coeff"), "dyn_loss": Loss(error, "dyn_coeff")}
    return RewardOps(error, losses, features=phi.current)


BUILT_IN = {"prediction": Method(build, stepwise=True)}
