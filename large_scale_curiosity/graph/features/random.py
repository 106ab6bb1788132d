"""Random features: an encoder that is never trained."""

from ...config import NoOptions
from ..framework import Tensor
from ..observed import Observed
from .base import FeatureSpace, feature_network


def build(inputs: Observed, observations: Tensor, options: NoOptions) -> Tensor:
    return feature_network(inputs, "random features", observations)


# φ(o) and φ(o′) are kept through an update, as float32.
BUILT_IN = {"none": FeatureSpace(build, bytes_per_step=lambda config: 8 * config.feature_size)}
