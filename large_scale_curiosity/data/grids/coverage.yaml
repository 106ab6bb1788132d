# The cells of 400 that each bonus visits with no reward from the task. `none` is the control.
defaults:
  env: MountainCarCoverage-v0
  num_timesteps: 100000
grid:
  method: [none, prediction, db, vdm, disagreement, rnd, multistep, patience,
           icm, ride, noveld, e3b, ngu, re3, lbs, ama, count]
  seed: [0, 1, 2]
