"""Stable-Baselines3's PPO in a maze of seven rooms, with one of our bonuses or with `none`.

python sb3_multiroom.py noveld --seed 0
"""

import argparse

import gymnasium
from minigrid.wrappers import ImgObsWrapper, OneHotPartialObsWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from large_scale_curiosity import add_bonus

MAZE = "large_scale_curiosity.envs.minigrid_tasks:MiniGrid-MultiRoom-N7-S4-v0"


def maze():
    view = ImgObsWrapper(OneHotPartialObsWrapper(gymnasium.make(MAZE)))
    bits = gymnasium.spaces.MultiBinary(7 * 7 * 20)
    return gymnasium.wrappers.TransformObservation(view, lambda x: x.ravel().view("int8"), bits)


parser = argparse.ArgumentParser()
parser.add_argument("method")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=400_000)
parser.add_argument("--episodes", type=int, default=100)
flags = parser.parse_args()

env = make_vec_env(maze, 16, flags.seed)
if flags.method != "none":
    env = add_bonus(env, flags.method, weight=0.03, seed=flags.seed)
model = PPO("MlpPolicy", env, 5e-4, 128, 512, 4, ent_coef=0.005, seed=flags.seed, device="cpu")
model.learn(flags.steps)
played = make_vec_env(maze, 4, 1000 + flags.seed)
print(f"score {evaluate_policy(model, played, flags.episodes, deterministic=False)[0]:.2f}")
