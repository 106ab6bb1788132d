"""Every setting of a run. The first line of a group's docstring is its heading in `--help`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .options import option, values_of

FORMAT_VERSION = 2
"""Of checkpoints and of a run's `config.yaml`."""

MAX_SEED = 2**31 - 2  # The emulators take a C int, and its greatest value stands in for 0.
ATARI_SUFFIX = "NoFrameskip-v4"
RETRO_KINDS = ("mario", "retro", "retro_multi")
ENV_KINDS = ("atari", "gym", *RETRO_KINDS, "maze", "robopong")
FEATURE_FLAGS = ("feat_learning", "dyn_from_pixels", "layernorm", "feat_sharedWpol")


@dataclass(frozen=True)
class EnvConfig:
    """Environment"""

    env: str = option("BreakoutNoFrameskip-v4", "a game, a Gymnasium id, or module:factory")
    env_kind: str = option("atari", "found from --env for atari and gym", choices=ENV_KINDS)
    emulator: str = option(
        "auto",
        "auto takes atari-py, the paper's, when it is installed",
        choices=("auto", "atari-py", "ale-py"),
    )
    max_episode_steps: int = option(
        4500, "end an episode once it is longer; 0, as outside Atari, is no limit", low=0
    )
    noop_max: int = option(30, "most no-op frames after an Atari reset", low=0, high=10_000)
    stickyAtari: bool = option(False, "a frame keeps the last action with probability 0.25")
    sticky_env: bool = option(False, "a step keeps the last action with probability 0.5")
    pixelNoise: bool = option(False, "add noise to black pixels")
    randomBoxNoise: bool = option(False, "add noise to random boxes of the screen")
    rom: str = option("", "ROM file for mario and retro", incidental=True)
    level: str = option("", "starting level for mario and retro, such as 3-1")
    tv: bool = option(True, "the maze's television is on")
    env_args: dict[str, Any] = option({}, "arguments for a Gymnasium environment, as JSON")  # noqa: RUF009
    obs_key: str = option("", "the entry to use of a dictionary observation")
    read_as: str = option(
        "auto",
        "how a Gymnasium environment's observation is read",
        choices=("auto", "image", "vector", "symbols", "format1"),
    )
    colour: bool = option(True, "0 makes a Gymnasium environment's RGB images grey")
    frame_stack: int = option(0, "0 is 4 frames for images and 1 for vectors", low=0, high=16)
    vector_key: str = option("velocity", "the entry of `info` that --aux_input reads")

    factory: Callable[..., Any] | None = field(default=None, compare=False)
    """Makes the environment, when `train` is given a function. It is never saved."""

    @property
    def short_env(self) -> str:
        """`Breakout` for `BreakoutNoFrameskip-v4`, and any other name as it is."""
        return self.env.removesuffix(ATARI_SUFFIX)


@dataclass(frozen=True)
class RewardConfig:
    """Reward"""

    method: str = option("prediction", "the intrinsic reward")
    episodic: str = option("none", "an episodic bonus, which multiplies it")
    feat_learning: str = option("none", "the feature space")
    dyn_from_pixels: bool = option(False, "the forward model has a convnet of its own")
    layernorm: bool = option(False, "normalise the features")
    feat_sharedWpol: bool = option(False, "the features are those of the policy's convnet")
    ext_coeff: float = option(0.0, "weight of the game's reward")
    int_coeff: float = option(1.0, "weight of the intrinsic reward")
    ext_reward: str = option(
        "clip", "what is done to the game's reward", choices=("clip", "sign", "raw")
    )
    aux_coeff: float = option(1.0, "weight of the features' loss", low=0)
    dyn_coeff: float = option(1.0, "weight of the forward model's loss", low=0)
    use_news: bool = option(False, "returns stop at episode ends")
    final_obs: bool = option(False, "an episode's last step leads to its last observation")
    norm_rew: bool = option(True, "divide rewards by the deviation of their running sum")


@dataclass(frozen=True)
class NetworkConfig:
    """Networks"""

    policy: str = option("cnn", "feed-forward or recurrent")
    encoder: str = option("convnet", "what reads observations, for the policy and the features")
    width: int = option(512, "of hidden layers", low=4, high=8192)
    feature_size: int = option(512, "length of the features", low=4, high=8192)
    obs_norm: str = option(
        "paper", "how observations are standardised", choices=("paper", "bounded")
    )
    scale_actions: bool = option(False, "networks read continuous actions as -1 to 1")
    aux_input: bool = option(False, "also read the last action and reward, and --vector_key")
    init: str = option("paper", "how kernels start", choices=("paper", "orthogonal"))
    num_vf: int = option(1, "2 has intrinsic and extrinsic values", low=1, high=2)
    value_head: str = option("scalar", "how values are learnt", choices=("scalar", "categorical"))
    value_transform: str = option("sqrt", "for categorical values", choices=("sqrt", "symlog"))
    value_bins: int = option(51, "bins of a categorical value", low=2, high=10_001)
    value_limit: float = option(300.0, "largest return that the bins span", low=1e-3, high=1e9)


@dataclass(frozen=True)
class PpoConfig:
    """Optimisation"""

    lambda_: float = option(0.95, "GAE's λ", low=0, high=1)
    gamma: float = option(0.99, "discount", low=0, high=1)
    gamma_ext: float = option(0.99, "extrinsic discount with --num_vf 2", low=0, high=1)
    nminibatches: int = option(8, "minibatches in an epoch", low=1)
    minibatches_of: str = option(
        "paper", "what an epoch deals into minibatches", choices=("paper", "segments", "steps")
    )
    nepochs: int = option(3, "epochs in an update", low=1, high=1000)
    shuffle: bool = option(True, "deal them in a new order in each epoch")
    norm_adv: bool = option(True, "standardise the advantages")
    lr: float = option(1e-4, "Adam's learning rate", low=0)
    adam_eps: float = option(1e-8, "Adam's ε", low=1e-30)
    max_grad_norm: float = option(0.0, "clip gradients to this norm; 0 does not", low=0)
    clip_range: float = option(0.1, "PPO clips probability ratios to 1 ± this", low=1e-6)
    vf_coeff: float = option(0.5, "weight of the values' squared error", low=0)
    ent_coeff: float = option(0.001, "weight of the entropy", low=0)
    lr_schedule: str = option(
        "constant",
        "factor on --lr: constant, linear[:END], exponential:DECAY[:FLOOR], middle_drop, "
        "double_linear_con or double_middle_drop",
    )
    ent_schedule: str = option("constant", "factor on --ent_coeff")
    int_schedule: str = option("constant", "factor on --int_coeff")
    schedule_steps: int = option(0, "the schedules' horizon; 0 is --num_timesteps", low=0)
    precision: str = option("float32", "of the networks", choices=("float32", "tf32", "bfloat16"))


@dataclass(frozen=True)
class RolloutConfig:
    """Rollouts"""

    num_timesteps: int = option(
        100_000_000, "steps to train for, over all ranks", low=1, high=10**15, incidental=True
    )
    nsteps_per_seg: int = option(128, "steps in a segment", low=1, high=10**6)
    nsegs_per_env: int = option(1, "segments from an environment in a rollout", low=1, high=10**6)
    envs_per_process: int = option(128, "environments on each rank", low=1, high=65_536)
    nlumps: int = option(1, "groups of environments that take turns with the policy", low=1)
    workers: int = option(
        0, "processes for environments; 0 is up to one a core", low=0, high=1024, incidental=True
    )
    env_timeout: float = option(
        120.0, "seconds after which an environment counts as hung", low=0.1, incidental=True
    )


@dataclass(frozen=True)
class RunConfig:
    """Run"""

    seed: int = option(0, "fixes the whole run", low=0, high=MAX_SEED)
    device: str = option(
        "auto", "gpu refuses to start without one", choices=("auto", "cpu", "gpu"), incidental=True
    )
    exp_name: str = option("", "a label, which starts the folder's name")
    restore: str = option("", "start from the weights of this checkpoint")
    save_minutes: float = option(5.0, "time between checkpoints", low=0, incidental=True)
    keep_checkpoints: int = option(2, "checkpoints kept for resuming", low=2, incidental=True)
    save_period: bool = option(False, "keep a model every --save_freq steps", incidental=True)
    save_freq: int = option(10_000_000, "steps between kept models", low=1, incidental=True)
    eval_every: int = option(0, "steps between evaluations; 0 is never", low=0, incidental=True)
    eval_episodes: int = option(16, "episodes in each", low=1, high=10**6, incidental=True)
    video_every: int = option(0, "steps between videos; 0 is never", low=0, incidental=True)
    wandb: str = option(
        "off", "log to Weights & Biases", choices=("off", "offline", "online"), incidental=True
    )
    wandb_project: str = option("large-scale-curiosity", "its project", incidental=True)
    profile: bool = option(False, "write the second update's trace.json", incidental=True)


GROUPS = (EnvConfig, RewardConfig, NetworkConfig, PpoConfig, RolloutConfig, RunConfig)


@dataclass(frozen=True)
class NoOptions:
    """The options of a component that has none."""


@dataclass(frozen=True)
class Config(RunConfig, RolloutConfig, PpoConfig, NetworkConfig, RewardConfig, EnvConfig):
    """All the settings. `settings.resolve` makes one from what the user gave."""

    options: Any = NoOptions()
    """The method's own options. Those of the other components follow."""
    episodic_options: Any = NoOptions()
    feature_options: Any = NoOptions()
    policy_options: Any = NoOptions()
    encoder_options: Any = NoOptions()

    def with_options(self, **changes: Any) -> Self:
        """This configuration, with changes to the method's own options."""
        return replace(self, options=replace(self.options, **changes))

    @property
    def rollout_steps(self) -> int:
        """T: the steps that each environment takes between updates."""
        return self.nsteps_per_seg * self.nsegs_per_env

    @property
    def segments(self) -> int:
        """In one rank's rollout."""
        return self.envs_per_process * self.nsegs_per_env

    def flags(self) -> dict[str, Any]:
        """Every option by name, from which `settings.resolve` makes this configuration again."""
        groups = [self, *(value for name, value in vars(self).items() if name.endswith("options"))]
        return {name: value for group in groups for name, value in values_of(group).items()}
