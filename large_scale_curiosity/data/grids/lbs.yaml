# Its authors' Breakout, with no reward from the game. They report 11.3 at this length.
defaults:
  env: Breakout
  method: lbs
  num_timesteps: 2e6
grid:
  seed: [0]
