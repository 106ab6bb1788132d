# Presets for `--preset NAME`. docs/experiments.md says what each is for.

quick:
  env: Breakout
  envs_per_process: 8
  num_timesteps: 307200

# The paper's figures.
figure2: {emulator: atari-py, num_timesteps: 1e8}
figure3a: {env_kind: mario}
figure3c: {env_kind: retro_multi}
figure4: {env_kind: mario, level: 2-1}
figure5: {env_kind: maze, tv: 0, ext_coeff: 1, int_coeff: 0.01, use_news: 1}
figure6: {env_kind: maze, tv: 1, ext_coeff: 1, int_coeff: 0.01, use_news: 1}

# The settings of each method's published program.
prediction: {method: prediction, feat_learning: none}
db: {method: db}
vdm: {method: vdm, env: MontezumaRevenge}
disagreement: {method: disagreement, stickyAtari: 1}
rnd:
  method: rnd
  env: MontezumaRevenge
  envs_per_process: 128
  nepochs: 4
  nminibatches: 4
  shuffle: 0
  stickyAtari: 1
multistep: {method: multistep, num_preds: 2, pred_discount: 0.2}
patience: {method: patience, feat_learning: idf}
audio: {method: audio, feature_space: fft, train_discriminator: 1, discriminator_weighted: 1}
navigation: {policy: lstm, lstm1_size: 256, lstm2_size: 512, aux_input: 1, nsteps_per_seg: 900, ext_reward: raw}
errorlstm: {policy: errorlstm, feat_learning: idf, feat_sharedWpol: 1, ext_coeff: 1, int_coeff: 0}

# One PPO for every MiniGrid task. The bonus has a value of its own, whose return is scaled and runs
# on past an episode's end, so reaching the goal forfeits none of it.
minigrid:
  nsteps_per_seg: 128
  nepochs: 4
  nminibatches: 4
  lr: 5.0e-4
  ent_coeff: 0.005
  num_vf: 2
  gamma_ext: 0.99
  norm_adv: 1
  ext_coeff: 1
  int_coeff: 0.1
# A block `minigrid/METHOD` has what that method needs besides.
minigrid/none: {int_coeff: 0, num_vf: 1, norm_rew: 0}  # The value of the task alone.
minigrid/e3b: {ellipse_limit: 1}
minigrid/ama: {ama_lambda: 0.1, ama_reward: floored}  # As its authors have them on MiniGrid.
