# Seven small rooms in a row, which plain PPO never crosses. Counts read the observation alone.
defaults:
  env: MiniGrid-MultiRoom-N7-S4-v0
  num_timesteps: 2e6
  eval_every: 1e6
  eval_episodes: 100
grid:
  preset: [minigrid]
  method: [none, noveld, ride, e3b]
  seed: [0, 1, 2]
