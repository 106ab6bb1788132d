"""Small environments with known answers. Workers import them by name."""

import multiprocessing
import os
import subprocess
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Cue(gymnasium.Env):
    """Shows one of two cues, and pays 1 for the action of the same number."""

    observation_space = spaces.Box(0, 1, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, length=10):
        self.length = length

    def observe(self):
        return np.eye(2, dtype=np.float32)[self.cue]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.cue = 0, int(self.np_random.integers(2))
        return self.observe(), {}

    def step(self, action):
        reward = float(action == self.cue)
        self.steps, self.cue = self.steps + 1, int(self.np_random.integers(2))
        return self.observe(), reward, self.steps == self.length, False, self.info(action)

    def info(self, action):
        return {}


class Rooms(Cue):
    """Goes to and fro between two rooms, which only `info` tells. No observation repeats."""

    def observe(self):
        return self.np_random.random(2, np.float32)

    def reset(self, **arguments):
        return super().reset(**arguments)[0], self.info(None)

    def info(self, action):
        return {"room": ("floor", 2**40 + self.steps % 2)}


class Rich(Cue):
    """Has everything that a method or a policy may want: sound, velocity, a summary, a screen."""

    render_mode = "rgb_array"

    def render(self):
        return np.full((16, 16, 3), 255 * self.cue, np.uint8)

    def info(self, action):
        return {
            "sound": self.np_random.random(6) * (1 + action),
            "velocity": [self.cue, -1.0, 0.5],
            "summary": {
                "cues": {self.cue},
                "pairs": {(self.cue, np.int64(action))},
                "last_action": float(action),
            },
        }


class Memory(Cue):
    """Shows the cue at the first step only, and pays for it at the last."""

    observation_space = spaces.Box(0, 1, (3,), np.float32)

    def observe(self):
        return np.eye(3, dtype=np.float32)[self.cue if self.steps == 0 else 2]

    def step(self, action):
        self.steps += 1
        over = self.steps == 4
        return self.observe(), float(over and action == self.cue), over, False, {}


class Reach(gymnasium.Env):
    """Steer a point to the origin of the plane. Each step costs its distance."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Box(-0.25, 0.25, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.place = 0, self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.place, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps, self.place = self.steps + 1, self.place + action
        return self.place, -float(np.linalg.norm(self.place)), False, self.steps == 16, {}


class Anything(gymnasium.Env):
    """Random observations from any space. It checks the actions that it gets."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        return self.observation_space.sample(), 1.0, self.steps == 5, False, {}


class Box:
    """As the old gym's, which shares no class with Gymnasium's."""

    def __init__(self, shape):
        self.shape, self.dtype = shape, np.float32
        self.low, self.high = np.zeros(shape, np.float32), np.ones(shape, np.float32)


class Discrete:
    n = 3


class OldStyle:
    """The old gym's API: `seed`, a bare observation from `reset`, four values from `step`."""

    observation_space, action_space = Box((4,)), Discrete()

    def seed(self, seed):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.steps = 0
        return self.rng.random(4)

    def step(self, action):
        self.steps += 1
        return self.rng.random(4), 1, self.steps == 7, {}


class Unrepeatable(Cue):
    def observe(self):
        return np.random.default_rng().random(2, np.float32)


class ShortOrLong(Cue):
    """Half its episodes take 1 step and pay 0; the others take 100 steps and pay 1."""

    def step(self, action):
        self.steps += 1
        over = self.steps == (100 if self.cue else 1)
        return self.observe(), float(over and self.cue), over, False, {}


class Faulty(Cue):
    """Goes wrong, in the way named, once the file `trigger` exists."""

    def __init__(self, fault, trigger):
        super().__init__()
        self.fault, self.trigger = fault, trigger

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if os.path.exists(self.trigger):  # noqa: PTH110
            match self.fault:
                case "raise":
                    raise KeyError("the toy broke")
                case "hang":
                    time.sleep(600)
                case "exit":
                    os._exit(3)
                case "shape":
                    observation = observation[:1]
                case "nan":
                    observation = observation * np.nan
                case "reward":
                    reward = np.inf
        return observation, reward, *rest


class Simulated(Cue):
    """Keeps a simulator in a process of its own, and waits for its end on closing."""

    def __init__(self, forked):
        super().__init__()
        if forked:
            context = multiprocessing.get_context("fork")
            started = context.Event()
            self.process = context.Process(target=lambda: (started.set(), time.sleep(600)))
            self.process.start()
            started.wait()
        else:
            self.process = subprocess.Popen(["sleep", "600"])
        self.wait = self.process.join if forked else self.process.wait

    def close(self):
        self.process.terminate()
        self.wait()


class Homemade(Cue):
    """Takes no `render_mode`, and has the loose habits of many a hand-written environment."""

    observation_space = spaces.Box(0, 255, (8, 8), np.uint8)
    action_space = spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (1,))

    def observe(self):
        return self.np_random.integers(256, size=(8, 8), dtype=np.uint8)

    def step(self, action):
        self.steps += 1
        info = {"velocity": {"x": 1.0}, "position": [self.steps, 0]}
        return self.observe(), -(action**2), self.steps == self.length, False, info


gymnasium.register("Homemade-v0", Homemade)


class Counter(gymnasium.Env):
    """Shows its step and a number drawn for the episode. Action 1 ends it, as does step 3."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.mark = 0, self.np_random.random()
        return np.float32([0, self.mark]), {"place": [[-1, -2]]}

    def step(self, action):
        self.steps += 1
        info = {"place": [[self.steps, 0]]} if self.steps != 2 else {}
        info["summary"] = {"steps": self.steps}
        return np.float32([self.steps, self.mark]), 2.5, action == 1, self.steps == 3, info


class Clock(gymnasium.Env):
    """Shows its step, as a number or as a picture's brightness, whatever the agent does."""

    render_mode = "rgb_array"
    action_space = spaces.Discrete(2)

    def __init__(self, length=8, period=100, picture=False):
        self.length, self.period = length, period
        shape, dtype = ((84, 84, 1), np.uint8) if picture else ((1,), np.float32)
        self.observation_space = spaces.Box(0, 255, shape, dtype)

    def show(self):
        space = self.observation_space
        return np.full(space.shape, self.steps % self.period, space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {"third": 0}

    def step(self, action):
        self.steps += 1
        info = {"third": self.steps % 3}
        return self.show(), float(action), self.steps == self.length, False, info

    def render(self):
        return np.full((16, 16, 3), self.steps, np.uint8)


class Corridor(Clock):
    """Shows where the actions have led, in episodes that outlast a toy's rollout."""

    def __init__(self):
        super().__init__(length=11)

    def show(self):
        return np.float32([self.place])

    def reset(self, **arguments):
        self.place = 20
        return super().reset(**arguments)

    def step(self, action):
        self.place += 2 * int(action) - 1
        return super().step(action)


class Steady(gymnasium.Env):
    """Pays 1 at every step. After four, time is up or, with this chance, the episode is lost."""

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, deaths=0.0):
        self.deaths = deaths

    def show(self):
        return np.float32(self.np_random.normal(size=2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        lost = self.steps == 4 and self.np_random.random() < self.deaths
        return self.show(), 1.0, lost, self.steps == 4 and not lost, {}


class Room(gymnasium.Env):
    """One task in any units. A third reading is all but still until step `wakes`."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def __init__(self, low=-1, high=1, unit=1.0, wakes=np.inf):
        self.action_space = spaces.Box(low, high, (1,))
        self.low, self.high, self.unit, self.wakes = low, high, unit, wakes

    def show(self):
        door = (self.steps >= self.wakes) + 1e-4 * self.np_random.normal()
        return np.float32(self.unit * np.array([*self.place, door]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.place = 0, self.np_random.normal(size=2)
        return self.show(), {}

    def step(self, action):
        push = 2 * (action[0] - self.low) / (self.high - self.low) - 1
        self.steps, self.place = self.steps + 1, 0.9 * self.place + [push, 0.1 * self.place[0]]
        return self.show(), 0.0, False, False, {}


class Talkative(Cue):
    """Prints at every turn, as Python does and as a library in C would."""

    def __init__(self):
        super().__init__()
        print("made")

    def observe(self):
        print("observed")
        os.write(1, b"from C\n")
        return super().observe()

    def close(self):
        print("closed")
