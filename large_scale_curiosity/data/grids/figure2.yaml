# The Atari panels of the paper's Figure 2: 400 million frames of each game, on its emulator.
defaults:
  emulator: atari-py
  num_timesteps: 1e8
grid:
  env: [BeamRider, Breakout, MontezumaRevenge, Pong, Qbert, Riverraid, Seaquest, SpaceInvaders]
  feat_learning: [none, idf, vaesph, pix2pix]
  seed: [0, 1, 2]
