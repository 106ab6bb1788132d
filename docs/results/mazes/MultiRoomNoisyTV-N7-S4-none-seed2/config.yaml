defaults:
  env: MiniGrid-MultiRoomNoisyTV-N7-S4-v0
  env_kind: gym
  emulator: auto
  max_episode_steps: 0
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
  read_as: auto
  colour: true
  frame_stack: 0
  vector_key: velocity
  method: none
  episodic: none
  feat_learning: none
  dyn_from_pixels: false
  layernorm: false
  feat_sharedWpol: false
  ext_coeff: 1.0
  int_coeff: 0.0
  ext_reward: raw
  aux_coeff: 1.0
  dyn_coeff: 1.0
  use_news: true
  final_obs: true
  norm_rew: false
  policy: separate
  encoder: mlp
  width: 64
  feature_size: 32
  obs_norm: bounded
  scale_actions: true
  aux_input: false
  init: orthogonal
  num_vf: 1
  value_head: scalar
  value_transform: sqrt
  value_bins: 51
  value_limit: 300.0
  lambda: 0.95
  gamma: 0.99
  gamma_ext: 0.99
  nminibatches: 4
  minibatches_of: steps
  nepochs: 4
  shuffle: true
  norm_adv: true
  lr: 0.0005
  adam_eps: 1.0e-05
  max_grad_norm: 0.5
  clip_range: 0.2
  vf_coeff: 0.5
  ent_coeff: 0.005
  lr_schedule: constant
  ent_schedule: constant
  int_schedule: constant
  schedule_steps: 0
  precision: float32
  num_timesteps: 2000000
  nsteps_per_seg: 128
  nsegs_per_env: 1
  envs_per_process: 16
  nlumps: 1
  workers: 0
  env_timeout: 120.0
  seed: 2
  device: auto
  exp_name: ''
  restore: ''
  save_minutes: 5.0
  keep_checkpoints: 2
  save_period: false
  save_freq: 10000000
  eval_every: 1000000
  eval_episodes: 100
  video_every: 0
  wandb: 'off'
  wandb_project: large-scale-curiosity
  profile: false
about:
  environment: MiniGrid-MultiRoomNoisyTV-N7-S4-v0, observations 984, 7 actions
  observation: 'direction as one of 4 symbols; image as 7×7×3 symbols, one-hot in
    980; text is left out: mission'
  method: none, features none, policy separate
  rewards: 1 × the task's reward, as it is
  rollout: 16 environments × 128 steps
  device: CPU, 1 core, float32
  ranks: 1
  format: 2
  versions:
    large-scale-curiosity: 0.2.0
    python: 3.14.8
    tensorflow: 2.22.1
    tensorflow-probability: 0.25.0
    numpy: 2.5.5
    pillow: 13.1.0
    gymnasium: 1.4.0
    ale-py: 0.12.1
    atari-py: 0.1.1
    mpi4py: 4.1.2
