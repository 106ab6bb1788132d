defaults:
  env: BreakoutNoFrameskip-v4
  env_kind: atari
  emulator: atari-py
  max_episode_steps: 4500
  noop_max: 30
  stickyAtari: false
  sticky_env: false
  pixelNoise: false
  randomBoxNoise: false
  rom: ''
  level: ''
  tv: true
  env_args: {}
  obs_key: ''
  colour: false
  frame_stack: 0
  vector_key: velocity
  method: prediction
  feat_learning: idf
  dyn_from_pixels: false
  layernorm: false
  feat_sharedWpol: false
  ext_coeff: 0.0
  int_coeff: 1.0
  ext_reward: clip
  aux_coeff: 1.0
  dyn_coeff: 1.0
  use_news: false
  norm_rew: true
  policy: cnn
  lstm1_size: 512
  lstm2_size: 0
  aux_input: false
  init: paper
  num_vf: 1
  value_head: scalar
  value_transform: sqrt
  value_bins: 51
  value_limit: 300.0
  lambda: 0.95
  gamma: 0.99
  gamma_ext: 0.99
  nminibatches: 8
  nepochs: 3
  shuffle: true
  norm_adv: true
  lr: 0.0001
  ent_coeff: 0.001
  lr_schedule: constant
  ent_schedule: constant
  int_schedule: constant
  schedule_steps: 3750000
  precision: float32
  num_timesteps: 6250000
  nsteps_per_seg: 128
  nsegs_per_env: 1
  envs_per_process: 128
  nlumps: 1
  workers: 0
  env_timeout: 120.0
  seed: 0
  exp_name: ''
  restore: ''
  save_minutes: 5.0
  keep_checkpoints: 2
  save_period: false
  save_freq: 10000000
  eval_every: 0
  eval_episodes: 16
  video_every: 0
  wandb: 'off'
  wandb_project: large-scale-curiosity
  profile: false
about:
  environment: BreakoutNoFrameskip-v4, observations 84×84×4, 4 actions
  emulator: atari-py 0.1.1
  rom_md5: f34f08e5eb96e500e851a80be3277a56
  frames: the paper's
  protocol: 4 frames a step, up to 30 no-ops, no sticky actions, step limit 4500
  method: prediction, features idf, policy cnn
  rollout: 128 environments × 128 steps
  device: CPU, 2 cores, float32
  ranks: 1
  versions:
    large-scale-curiosity: 0.1.0
    python: 3.11.7
    tensorflow: 2.21.0
    tensorflow-probability: 0.25.0
    numpy: 2.4.6
    pillow: 13.0.0
    gymnasium: 1.4.0
    ale-py: 0.12.1
    atari-py: 0.1.1
    mpi4py: 4.1.2
