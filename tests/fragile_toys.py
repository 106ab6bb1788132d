"""Environments that go wrong when a test says so."""

import os
import subprocess
from pathlib import Path

import numpy as np

from .toys import Rich

ORDERS = "TOY_ORDERS"
"""The variable that names a folder. A file there, named by a worker's id, holds its fault."""


class Fragile(Rich):
    """Has a simulator in a process of its own, and takes orders."""

    def __init__(self):
        super().__init__()
        self.simulator = subprocess.Popen(["sleep", "3600"])
        self.order = Path(os.environ.get(ORDERS, os.devnull), str(os.getpid()))

    def step(self, action):
        if self.simulator.poll() is not None:
            raise ConnectionError("the simulator has gone")
        observation, reward, *rest = super().step(action)
        match self.order.exists() and self.order.read_text():
            case "exception":
                raise KeyError("the toy broke")
            case "nan":
                observation = observation * np.nan
            case "divergence":
                reward = 1e39  # Finite here, but not in float32.
        return observation, reward, *rest

    def close(self):
        self.simulator.terminate()
        self.simulator.wait()


class Cursed(Rich):
    """Goes wrong in the episode of one seed, and so on every exact repeat.

    That is the first episode of number `episode` in a process that has made `among` environments.
    The file `curse` then holds its seed.
    """

    made = 0

    def __init__(self, fault, curse, episode, among):
        super().__init__()
        Cursed.made += 1
        self.fault, self.curse, self.among, self.left = fault, Path(curse), among, episode

    def reset(self, *, seed=None, options=None):
        self.left -= 1
        if self.left == 0 and self.made >= self.among and not self.curse.exists():
            self.curse.write_text(str(seed))
        self.cursed = self.curse.exists() and self.curse.read_text() == str(seed)
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.cursed and self.steps == 5:
            if self.fault == "nan":
                return observation * np.nan, reward, *rest
            return observation, 1e39, *rest
        return observation, reward, *rest
