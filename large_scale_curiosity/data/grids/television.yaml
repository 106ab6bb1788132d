# The `multiroom` maze with a noisy television and without. `tv_share` is the time spent on it.
defaults:
  num_timesteps: 2e6
  eval_every: 1e6
  eval_episodes: 100
grid:
  env: [MiniGrid-MultiRoom-N7-S4-v0, MiniGrid-MultiRoomNoisyTV-N7-S4-v0]
  preset: [minigrid]
  method: [none, prediction, disagreement, lbs, ama, ride]
  seed: [0, 1, 2]
