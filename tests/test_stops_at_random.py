"""Many stops along one run, which must end as an unbroken one does. Set STOPS for more."""

import os
import random
import time

import pytest

from . import helpers
from .helpers import ATARI, MPICH, STEPS, needs_mpich, rows
from .stopping import (
    FAILURES,
    FRAGILE,
    OPEN_MPI,
    SIGNALS,
    SMALL,
    needs_open_mpi,
    running,
    saved,
    stop,
    wait_for_an_update,
)

STOPS = int(os.environ.get("STOPS", 8))
QBERT = ATARI | SMALL | {"env": "Qbert", "feat_learning": "idf"}
FOR_ANY = [*SIGNALS, "scheduler", "dead worker"]
CASES = {
    "own": (FRAGILE | {"eval_every": 40 * STEPS, "eval_episodes": 2}, [*FOR_ANY[:-1], *FAILURES]),
    "atari": (QBERT, FOR_ANY),
}
# Unbound, as MPICH's are, its ranks get the same share of cores and so round alike.
LAUNCHERS = {1: [[]], 2: [MPICH, [*OPEN_MPI, "--bind-to", "none"]]}


@pytest.mark.slow
@pytest.mark.timeout(600 + 60 * STOPS)
@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=[needs_mpich, needs_open_mpi])])
@pytest.mark.parametrize("case", CASES)
def test_stops_at_random_moments(case, ranks, tmp_path):
    (flags, ways), launchers = CASES[case], LAUNCHERS[ranks]
    rng, folder = random.Random(f"{case} {ranks}"), tmp_path / "stopped"
    # Each launcher meets every way, before it meets any again.
    decks = [rng.sample(ways, len(ways)) for _ in launchers]
    for number in range(STOPS // 4):
        turn, which = divmod(number, len(launchers))
        launcher, way = launchers[which], decks[which][turn % len(ways)]
        before = saved(folder)
        with running(folder, flags, launcher) as process:
            if starting := number > 1 and way in SIGNALS and rng.random() < 0.2:
                time.sleep(rng.uniform(0.5, 6))
            else:
                wait_for_an_update(process, folder)
                time.sleep(rng.uniform(0, 1))
            output = stop(process, folder, way, rng.randrange(ranks))
        logged = len(rows(folder))
        print(*launcher[:1], way, "at the start" * starting, f"{logged=} saved={saved(folder)}")
        assert saved(folder) >= max(logged, before), output
        assert "cannot be brought back" not in output and "damaged" not in output
        if way in FAILURES:
            assert process.returncode and FAILURES[way] in output and "--new_episodes" in output
        elif not starting:
            assert "Traceback" not in output

    length = {"env": flags["env"], "num_timesteps": (saved(folder) + 2) * ranks * STEPS}
    whole = flags | length | {"logdir": tmp_path / "whole"}
    for options in (length | {"resume": folder}, whole):
        helpers.command("train", *helpers.as_flags(options), launcher=launchers[0])
    helpers.assert_same_run(tmp_path / "whole", folder)
