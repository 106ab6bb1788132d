# Defaults outside the paper's environments, where config.py's are the paper's.
# docs/defaults.md gives the reasons, and the scores.

any:
  final_obs: 1
  obs_norm: bounded
  scale_actions: 1

# The blocks that follow go by what the agent sees. Images keep the paper's networks and sizes.
flat: &flat
  policy: separate
  encoder: mlp
  width: 64
  feature_size: 32
  lstm1_size: 64
  init: orthogonal
  envs_per_process: 16
  nlumps: 2
  nsteps_per_seg: 64
  nepochs: 8
  nminibatches: 4
  lr: 1.0e-3
  adam_eps: 1.0e-5
  clip_range: 0.2
  max_grad_norm: 0.5
  ent_coeff: 0.001

symbols:
  <<: *flat
  nlumps: 1
  ent_coeff: 0.01

# Over either of those. A bonus changes with every update, and a hasty policy collapses on it.
with_bonus:
  lr: 3.0e-4
  nepochs: 4
  ent_coeff: 0.01
