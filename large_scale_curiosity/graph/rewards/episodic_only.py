"""Methods with no lifelong bonus: E3B (Henaff et al., 2022), and 1 / √N(o′_t)."""

from ...config import NoOptions
from ..episodic.base import alone
from ..framework import tf
from ..inputs import Inputs
from .base import Method, RewardOps


def build(inputs: Inputs, options: NoOptions) -> RewardOps:
    return RewardOps(tf.ones(inputs.shape))


BUILT_IN = {
    name: Method(build, defaults={"episodic": part}, settle=alone(part), stepwise=True)
    for name, part in {"e3b": "ellipse", "count": "count"}.items()
}
