defaults:
  env: RiverraidNoFrameskip-v4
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
  read_as: auto
  colour: false
  frame_stack: 0
  vector_key: velocity
  method: prediction
  episodic: none
  feat_learning: none
  dyn_from_pixels: false
  layernorm: false
  feat_sharedWpol: false
  ext_coeff: 0.0
  int_coeff: 1.0
  ext_reward: clip
  aux_coeff: 1.0
  dyn_coeff: 1.0
  use_news: false
  final_obs: false
  norm_rew: true
  policy: cnn
  encoder: convnet
  width: 512
  feature_size: 512
  obs_norm: paper
  scale_actions: false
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
  minibatches_of: paper
  nepochs: 3
  shuffle: true
  norm_adv: true
  lr: 0.0001
  adam_eps: 1.0e-08
  max_grad_norm: 0.0
  clip_range: 0.1
  vf_coeff: 0.5
  ent_coeff: 0.001
  lr_schedule: constant
  ent_schedule: constant
  int_schedule: constant
  schedule_steps: 0
  precision: float32
  num_timesteps: 3750000
  nsteps_per_seg: 128
  nsegs_per_env: 1
  envs_per_process: 128
  nlumps: 1
  workers: 0
  env_timeout: 120.0
  seed: 0
  device: auto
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
  environment: RiverraidNoFrameskip-v4, observations 84×84×4, 18 actions
  emulator: atari-py 0.1.1
  rom_md5: da5096000db5fdaa8d02db57d9367998
  frames: the paper's
  protocol: 4 frames a step, up to 30 no-ops, no sticky actions, step limit 4500
  observation: the screen, made grey and 84×84; the last 4 frames are stacked
  method: prediction, features none, policy cnn
  rewards: 1 × the bonus; the task's reward is ignored (--ext_coeff 0)
  rollout: 128 environments × 128 steps
  device: CPU, 2 cores, float32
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
