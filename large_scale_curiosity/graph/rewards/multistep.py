"""Multi-step curiosity: the forward model's errors over several predicted steps."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...batch import Batch
from ...config import Config, NoOptions
from ...errors import UsageError
from ...interfaces import Array
from ...options import option
from .. import dynamics
from ..features import features
from ..framework import tf
from ..inputs import Inputs
from . import prediction
from .base import Hooks, Method, RewardOps


@dataclass(frozen=True)
class Options:
    num_preds: int = option(2, "K, the steps predicted", low=1, high=64)
    pred_discount: float = option(0.2, "d, the discount on each further step", low=0, high=1)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """r_t = Σ_k d^(k−1) mse(ŷ_t^k, φ_{t+k}), with ŷ_t^(k+1) = F(ŷ_t^k, a_{t+k}).

    The actions are the recorded ones, and F trains on the one-step error alone.
    """
    guess, actions, target = inputs.once(dynamics.prediction), inputs.actions, features(inputs).next
    errors = [inputs.once(dynamics.prediction_error)]
    for _ in range(1, options.num_preds):
        # What wraps round from the start stands past the rollout's end, and is replaced.
        actions, target = (tf.concat([x[:, 1:], x[:, :1]], 1) for x in (actions, target))
        guess = dynamics.predict(inputs, guess, actions)
        errors.append(dynamics.mean_squared_error(guess, target))
    return dataclasses.replace(
        prediction.build(inputs, NoOptions()),
        reward=tf.stack(errors, -1),
        looks_ahead=options.num_preds > 1,
        hooks=DiscountedSum(options.pred_discount, inputs.config.final_obs),
    )


@dataclass
class DiscountedSum(Hooks):
    """Terms past the rollout or, with `--final_obs`, the episode take the mean at their depth.

    Depths that no step reaches take the deepest mean there is.
    """

    discount: float
    within_episodes: bool

    def score(self, batch: Batch, reward: Array, memory: None) -> tuple[Array, None]:
        goes_on = ~(batch.ends & self.within_episodes)
        total, known = np.zeros(goes_on.shape, np.float32), np.ones(goes_on.shape, bool)
        for depth, errors in enumerate(np.moveaxis(reward, -1, 0)):
            if known.any():
                mean = errors[known].mean()
            total += self.discount**depth * np.where(known, errors, mean)
            known = goes_on & np.pad(known[:, 1:], [(0, 0), (0, 1)])
        return total, memory


def settle(config: Config, given: Collection[str]) -> Config:
    depth = config.options.num_preds
    if depth > config.rollout_steps:
        raise UsageError(f"--num_preds {depth} looks past a rollout of {config.rollout_steps}.")
    if depth > 1 and config.dyn_from_pixels:
        raise UsageError("With --dyn_from_pixels the model cannot read its own predictions.")
    return config


BUILT_IN = {"multistep": Method(build, Options, settle=settle, stepwise=True)}
