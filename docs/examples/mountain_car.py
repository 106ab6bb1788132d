"""Compares curiosity alone with random actions on MountainCar: python mountain_car.py SEED."""

import csv
import sys

import gymnasium
import numpy as np

from large_scale_curiosity import train

STEPS = 102_400


class Coverage(gymnasium.Wrapper):
    """Reports the cells of a 20×20 grid of position and velocity that an episode visits."""

    def reset(self, **arguments):
        self.cells = set()
        return super().reset(**arguments)

    def step(self, action):
        state, reward, reached, truncated, _ = super().step(action)
        low, high = self.observation_space.low, self.observation_space.high
        self.cells.add(tuple(np.minimum(20 * (state - low) // (high - low), 19).astype(int)))
        return state, reward, reached, truncated, {"summary": {"cells": self.cells}}


def make():
    return Coverage(gymnasium.make("MountainCar-v0"))


def at_random(seed):
    env, cells, goals = make(), set(), 0
    env.reset(seed=seed)
    for action in np.random.default_rng(seed).integers(3, size=STEPS):
        _, _, reached, truncated, _ = env.step(action)
        if reached or truncated:
            cells, goals = cells | env.cells, goals + reached
            env.reset()
    return len(cells), goals


def with_curiosity(seed):
    _, folder = train(make, seed=seed, num_timesteps=STEPS)
    *_, last = csv.DictReader((folder / "progress.csv").read_text().splitlines())
    monitors = [file.read_text().splitlines()[2:] for file in folder.glob("*.monitor.csv")]
    lengths = [int(line.split(",")[1]) for lines in monitors for line in lines]
    return int(last["cells_total"]), sum(length < 200 for length in lengths)


seed = int(sys.argv[1])
print(f"(cells, goals): curiosity {with_curiosity(seed)}, random {at_random(seed)}")
