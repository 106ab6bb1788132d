"""Run by `test_mpi` on two ranks: each has half of a batch, and checks against the whole."""

import numpy as np
import pytest

from large_scale_curiosity import RunError
from large_scale_curiosity.runtime import hardware, mpi
from large_scale_curiosity.runtime.advantages import Advantages
from large_scale_curiosity.runtime.snapshots import checked_values

from . import reference as ref


def targets_and_gradient(agent, batch):
    Advantages(agent.config, agent.comm).add_to(batch, ref.score(agent, batch), int_coeff=1)
    settings = {agent.model.entropy_weight: 0.01, agent.model.learning_rate: 1e-4}
    gradients, _ = agent.gradient(agent.model.descent, ref.whole(batch), settings)
    agent.step(agent.model.descent, ref.whole(batch), settings)
    return batch.advantages, gradients


def main():
    comm = mpi.connect()
    assert comm.size == 2 and hardware.claim_share(comm).cores >= 1
    lone = ref.make_agent(feat_learning="idf", envs_per_process=8, cores=1)
    ranked = ref.make_agent(comm=comm, feat_learning="idf", envs_per_process=4, cores=1)
    whole, mine = ref.batch_of(0, 6), slice(4 * comm.rank, 4 * comm.rank + 4)
    ref.add_policy_outputs(lone, whole)
    half = ref.batch_of(0, 6, mine)
    half.values, half.neglogp = whole.values[mine], whole.neglogp[mine]
    advantages, gradients = targets_and_gradient(lone, whole)
    my_advantages, averaged = targets_and_gradient(ranked, half)
    ref.assert_close(my_advantages, advantages[mine])
    for ours, theirs in zip(averaged, gradients, strict=True):
        ref.assert_close(ours, theirs)
    np.testing.assert_equal(*comm.all_gather(ranked.session.get_values()))
    checked_values(ranked)
    ranked.session.set_values({"pol/pol/pd/bias": np.full(4, comm.rank)})
    with pytest.raises(RunError, match="no longer equal"):
        checked_values(ranked)
    print("agrees")


if __name__ == "__main__":
    main()
