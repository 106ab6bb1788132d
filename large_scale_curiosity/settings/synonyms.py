"""What other programs call our options, so that a refusal can point to the right one."""

from collections.abc import Iterable

from ..errors import suggestion

# From Stable-Baselines3 and its zoo, CleanRL, Baselines, and the programs of our methods.
_THEIRS = {
    "lr": "learning_rate",
    "num_timesteps": "total_timesteps n_timesteps timesteps total_steps total_frames num_frames",
    "envs_per_process": "num_env num_envs n_envs nenvs num_actors num_processes",
    "nsteps_per_seg": "n_steps num_steps nsteps unroll_length",
    "nepochs": "n_epochs update_epochs noptepochs ppo_epoch epochs num_epochs",
    "nminibatches": "num_minibatches num_mini_batch batch_size minibatch_size",
    "lambda": "gae_lambda lam gae",
    "gamma": "discount discounting int_gamma gamma_int",
    "gamma_ext": "ext_gamma",
    "clip_range": "clip_coef cliprange clip_param clip_eps",
    "ent_coeff": "ent_coef entropy_coef entropy_cost",
    "vf_coeff": "vf_coef value_loss_coef baseline_cost",
    "int_coeff": "int_coef intrinsic_reward_coef beta",
    "ext_coeff": "ext_coef",
    "max_grad_norm": "grad_clip clip_grad_norm max_gradient_norm",
    "adam_eps": "eps epsilon adam_epsilon",
    "norm_adv": "normalize_advantage normalise_advantage",
    "norm_rew": "norm_reward normalize_reward",
    "obs_norm": "norm_obs normalize normalize_obs",
    "lr_schedule": "anneal_lr use_linear_lr_decay",
    "width": "net_arch hidden_size hidden_dim hidsize policy_kwargs",
    "feature_size": "features_dim feat_dim latent_dim rep_size",
    "lstm1_size": "lstm_hidden_size",
    "env": "env_id env_name gym_id",
    "env_args": "env_kwargs",
    "method": "algo model",
    "logdir": "log_dir tensorboard_log log_folder savedir save_dir",
    "restore": "load_path trained_agent",
    "wandb": "track",
    "wandb_project": "wandb_project_name",
    "video_every": "capture_video",
    "eval_every": "eval_freq",
    "eval_episodes": "n_eval_episodes",
    "device": "cuda disable_cuda",
    "frame_stack": "n_stack",
    "warm_up_steps": "num_iterations_obs_norm_init update_ob_stats_from_random_agent",
    "proportion_of_exp_used_for_predictor_update": "update_proportion",
    "greedy": "deterministic",
}
_OURS = {theirs: ours for ours, names in _THEIRS.items() for theirs in names.split()}


def suggest_option(word: str, known: Iterable[str]) -> str:
    """As `suggestion`, among option names or, with their dashes, flags."""
    by_name = {name.lstrip("-"): name for name in known}
    plain = word.lstrip("-").replace("-", "_").lower()
    nearest = suggestion(plain, [*by_name, *(k for k, v in _OURS.items() if v in by_name)])
    name = nearest.removeprefix(" Did you mean ").removesuffix("?")
    return nearest and f" Did you mean {by_name.get(name) or by_name[_OURS[name]]}?"
