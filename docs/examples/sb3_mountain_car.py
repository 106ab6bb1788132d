"""The steps until Stable-Baselines3's DQN first reaches MountainCar's goal.

python sb3_mountain_car.py rnd --seed 0
"""

import argparse

import gymnasium
from stable_baselines3 import DQN

from large_scale_curiosity import add_bonus

parser = argparse.ArgumentParser()
parser.add_argument("method")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=120_000)
flags = parser.parse_args()

env = gymnasium.make("MountainCar-v0")
if flags.method != "none":
    env = add_bonus(env, flags.method, weight=10, seed=flags.seed)
# RL Baselines3 Zoo's settings for this task.
model = DQN(
    "MlpPolicy",
    env,
    learning_rate=4e-3,
    buffer_size=10_000,
    learning_starts=1000,
    batch_size=128,
    gamma=0.98,
    train_freq=16,
    gradient_steps=8,
    target_update_interval=600,
    exploration_fraction=0.2,
    exploration_final_eps=0.07,
    policy_kwargs={"net_arch": [256, 256]},
    seed=flags.seed,
    device="cpu",
)


def has_not_arrived(state, _):
    return not state["dones"][0] or state["infos"][0]["TimeLimit.truncated"]


model.learn(flags.steps, callback=has_not_arrived)
arrived = model.num_timesteps < flags.steps
print(f"goal after {model.num_timesteps:,} steps" if arrived else "no goal")
