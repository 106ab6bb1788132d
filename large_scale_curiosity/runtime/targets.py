"""From a rollout's rewards to the advantages and returns that PPO trains on."""

import numpy as np

from ..config import Config
from ..interfaces import Array, Batch, Comm
from ..maths.advantages import explained_variance, gae
from ..maths.moments import Moments, RewardScaler


class Targets:
    """With one value head, the two rewards are added and then scaled. With two, each has its
    own return, only the intrinsic one is scaled, and their advantages are added.
    """

    def __init__(self, config: Config, comm: Comm) -> None:
        self._config = config
        self._comm = comm
        self.scaler = RewardScaler(config.envs_per_process, config.gamma, comm)

    def add_to(self, batch: Batch, intrinsic: Array, int_coeff: float) -> dict[str, float]:
        """Adds `advantages` `[B, T]` and `returns` `[B, T, heads]`. Returns log columns."""
        config, arrays = self._config, batch.arrays
        extrinsic, values, ends = arrays["rewards"], arrays["values"], arrays["starts"][:, 1:]
        mixed = config.ext_coeff * extrinsic + int_coeff * intrinsic
        first = mixed if config.num_vf == 1 else intrinsic
        scaled = self.scaler(first) if config.norm_rew else first
        log = {"rew_mean": mixed.mean(), "rew_int_mean": intrinsic.mean()}
        by_head = [
            gae(
                scaled,
                values[..., 0],
                ends if config.use_news else None,
                config.gamma,
                config.lambda_,
            )
        ]
        if config.num_vf == 1:
            advantages, suffixes = by_head[0], [""]
            log["rew_mean_norm"] = scaled.mean()
        else:
            by_head.append(gae(extrinsic, values[..., 1], ends, config.gamma_ext, config.lambda_))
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
        arrays["mixed_rewards"] = mixed
        arrays["advantages"] = advantages.astype(np.float32)
        arrays["returns"] = returns.astype(np.float32)
        return {name: float(value) for name, value in log.items()}
