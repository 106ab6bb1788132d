"""Burda et al. (2018), "Large-Scale Study of Curiosity-Driven Learning"."""

from ...config import NoOptions
from ..dynamics import prediction_error
from ..features import features
from ..inputs import Inputs
from .base import Method, RewardOps


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    """r_t = mean((F(φ(o_t), a_t) − φ(o_{t+1}))²), which is also F's loss."""
    phi, error = features(inputs), inputs.once(prediction_error)
    return RewardOps(error, losses={"aux": phi.loss, "dyn_loss": error}, features=phi.current)


METHOD = Method(build)
