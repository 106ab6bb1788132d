"""The environments of the stored runs in tests/data. Never change them."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Crane(gymnasium.Env):
    """Continuous actions far from ±1, and a time limit."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Box(5, 9, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.place = 0, self.np_random.normal(size=2)
        return np.float32(self.place), {}

    def step(self, action):
        self.steps, self.place = self.steps + 1, self.place + action - 7
        return np.float32(self.place), -float(abs(self.place).sum()), False, self.steps == 6, {}


class Table(gymnasium.Env):
    """Readings that format 1 took for a picture, and a position that it dropped."""

    observation_space = spaces.Dict(
        readings=spaces.Box(-3, 3, (10, 8), np.float32), position=spaces.Box(0, 9, (1,))
    )
    action_space = spaces.Discrete(3)

    def observe(self):
        readings = np.zeros((10, 8), np.float32)
        readings[self.steps] = self.np_random.integers(-3, 4)
        return {"readings": readings, "position": np.float32([self.steps])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), 2.0 * action, self.steps == 5, False, {}
