# Find a key in one room, unlock another, and pick up the ball. Counts read the observation alone.
defaults:
  env: MiniGrid-KeyCorridorS3R3-v0
  num_timesteps: 3e6
  eval_every: 1e6
  eval_episodes: 100
grid:
  preset: [minigrid]
  method: [none, noveld]
  seed: [0, 1, 2]
