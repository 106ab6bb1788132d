"""Inverse dynamics features (Pathak et al., 2017): those that tell the action taken."""

from ...config import NoOptions
from ..framework import Tensor
from ..inputs import Inputs
from ..inverse import inverse_error
from ..observed import Observed
from .base import FeatureSpace, feature_network


def build(inputs: Observed, observations: Tensor, options: NoOptions) -> Tensor:
    return feature_network(inputs, "inverse features", observations)


def loss(inputs: Inputs, phi: Tensor, next_phi: Tensor) -> Tensor:
    return inverse_error(inputs, "inverse model", phi, next_phi, inputs.config.width)


BUILT_IN = {"idf": FeatureSpace(build, loss=loss)}
