"""From a rollout's rewards to the advantages and returns that PPO trains on."""

import numpy as np

from ..batch import Batch
from ..config import Config
from ..interfaces import Array, Comm
from ..maths.advantages import explained_variance, gae
from ..maths.moments import Moments, RewardScaler


class Advantages:
    """With one value head, the two rewards are added and then scaled. With two, each has its
    own return, only the intrinsic one is scaled, and their advantages are added.
    """

    def __init__(self, config: Config, comm: Comm) -> None:
        self._config = config
        self._comm = comm
        self.scaler = RewardScaler(config.envs_per_process, config.gamma, comm)

    def _estimate(
        self, batch: Batch, rewards: Array, head: int, gamma: float, stops: bool
    ) -> Array:
        """A return that `stops` at episode ends goes on from `final_values` at a time limit."""
        assert batch.values is not None
        values, ends = batch.values[..., head], batch.ends & stops
        final = 0 if batch.final_values is None else batch.final_values[..., head]
        following = np.where(ends, final, values[:, 1:])
        return gae(rewards, values[:, :-1], following, ends, gamma, self._config.lambda_)

    def add_to(self, batch: Batch, intrinsic: Array, int_coeff: float) -> dict[str, float]:
        """Sets the batch's `advantages` and `returns`. Returns log columns."""
        config, extrinsic, values = self._config, batch.rewards, batch.values
        assert values is not None
        mixed = config.ext_coeff * extrinsic + int_coeff * intrinsic
        first = mixed if config.num_vf == 1 else intrinsic
        scaled = self.scaler(first) if config.norm_rew else first
        log = {"rew_mean": mixed.mean(), "rew_int_mean": intrinsic.mean()}
        by_head = [self._estimate(batch, scaled, 0, config.gamma, stops=config.use_news)]
        if config.num_vf == 1:
            advantages, suffixes = by_head[0], [""]
            log["rew_mean_norm"] = scaled.mean()
        else:
            by_head.append(self._estimate(batch, extrinsic, 1, config.gamma_ext, stops=True))
            advantages = int_coeff * by_head[0] + config.ext_coeff * by_head[1]
            suffixes = ["_int", "_ext"]
            log["rew_int_max"] = log["recent_best_int_rew"] = intrinsic.max()
            log |= {"rew_int_mean_norm": scaled.mean(), "rew_int_max_norm": scaled.max()}
        returns = np.stack(by_head, -1) + values[:, :-1]

        log |= {"advmean": advantages.mean(), "advstd": advantages.std()}
        for head, suffix in enumerate(suffixes):
            value, target = values[:, :-1, head], returns[..., head]
            log |= {f"retmean{suffix}": target.mean(), f"retstd{suffix}": target.std()}
            log |= {f"vpredmean{suffix}": value.mean(), f"vpredstd{suffix}": value.std()}
            log[f"ev{suffix}"] = explained_variance(value, target)
        if config.norm_adv:
            moments = Moments.of(advantages.ravel()).over_ranks(self._comm)
            advantages = (advantages - moments.mean) / (np.sqrt(moments.variance) + 1e-7)
        batch.advantages, batch.returns = advantages.astype(np.float32), returns.astype(np.float32)
        return {name: float(value) for name, value in log.items()}
