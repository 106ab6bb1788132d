"""Feature spaces φ, and the losses that train them. Each is one file here, or a plug-in."""

from .base import (
    FEATURE_SPACES,
    POLICY_ENCODER,
    Features,
    FeatureSpace,
    embed,
    feature_network,
    features,
    register_features,
)

__all__ = [
    "FEATURE_SPACES",
    "POLICY_ENCODER",
    "FeatureSpace",
    "Features",
    "embed",
    "feature_network",
    "features",
    "register_features",
]
