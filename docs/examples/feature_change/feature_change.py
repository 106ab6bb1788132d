"""A reward method in a package of its own."""

from dataclasses import dataclass

from large_scale_curiosity.graph.features import features
from large_scale_curiosity.graph.framework import tf
from large_scale_curiosity.graph.inputs import Inputs
from large_scale_curiosity.graph.rewards import Method, RewardOps
from large_scale_curiosity.options import option


@dataclass(frozen=True)
class Options:
    change_power: float = option(2.0, "the power of each feature's change", low=0.1)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """Rewards movement in feature space: mean(|φ(o′) − φ(o)|^p), `[B, T]`."""
    phi = features(inputs)
    change = tf.reduce_mean(tf.abs(phi.next - phi.current) ** options.change_power, -1)
    return RewardOps(reward=change, losses={"aux": phi.loss})


METHOD = Method(build, Options, defaults={"feat_learning": "idf"})
