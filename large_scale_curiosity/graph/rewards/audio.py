"""Dean et al. (2020), "See, Hear, Explore: Curiosity via Audio-Visual Association"."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ...options import option
from ..features import features
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import leaky
from ..networks import WIDTH, forward_model, mean_squared_error
from .base import Method, RewardOps, refuse_pixel_models

_SCOPE = "intrinsic_model_loss"
_VISUAL_WEIGHT = 40


@dataclass(frozen=True)
class Options:
    feature_space: str = option("fft", "what is predicted", choices=("fft", "joint", "visual"))
    train_discriminator: bool = option(True, "judge whether a sound belongs, not predict it")
    discriminator_weighted: bool = option(True, "weigh a false sound by how far off it is")
    concat: bool = option(False, "predict features and sound together")
    noise_multiplier: float = option(0.0, "Gaussian noise on features and sound", low=0)


def build(inputs: Inputs, options: Options) -> RewardOps:
    """Rewards a sound u_t, made by a_t, that the agent did not expect from φ(o_t) and a_t."""
    phi = features(inputs)
    # sounds[:, t] came with o_t, so u_t is sounds[:, t + 1].
    sounds = inputs.placeholder("sound", [inputs.spaces.sound])
    current, following, sound = phi.current, phi.next, sounds[:, 1:]
    if noise := options.noise_multiplier:
        current += 15 * noise * inputs.normal("visual", WIDTH)
        following += 15 * noise * inputs.normal("next_visual", WIDTH)
        sound += 0.2 * noise * inputs.normal("audio", inputs.spaces.sound)

    def error(scope: str, start: Tensor, target: Tensor) -> Tensor:
        net = inputs.layers(f"{_SCOPE}/{scope}")
        guess = forward_model(net, start, inputs.actions, target.shape[-1])
        return mean_squared_error(guess, target)

    joint, metrics = options.feature_space == "joint", {}
    if options.feature_space == "visual":
        reward = loss = error("intrinsic_model", current, following)
    elif options.train_discriminator:
        reward, loss = _discriminate(inputs, current, sound, options.discriminator_weighted)
        metrics["discrim_train_loss"] = loss
    elif options.concat:
        heard = tf.concat([0.1 * current, sounds[:, :-1] * inputs.continues], -1)
        reward = loss = error("intrinsic_model", heard, tf.concat([0.1 * following, sound], -1))
    else:
        reward = loss = error("intrinsic_model" + "_audio" * joint, current, sound)
    if joint:
        visual = error("intrinsic_model_visual", current, following)
        metrics |= {"dyn_visual_loss": visual, "dyn_audio_loss": reward}
        reward, loss = _VISUAL_WEIGHT * visual + reward, _VISUAL_WEIGHT * visual + loss
    losses = {"aux": phi.loss, "intrinsic_model_loss": loss}
    return RewardOps(reward, losses, metrics, features=phi.current)


def _discriminate(
    inputs: Inputs, phi: Tensor, sound: Tensor, weighted: bool
) -> tuple[Tensor, Tensor]:
    """The reward −log D(φ, a, u), and D's cross-entropy on true and shuffled sounds."""

    def logit(u: Tensor) -> Tensor:
        net = inputs.layers(f"{_SCOPE}/discriminator")
        hidden = net.dense(tf.concat([phi, inputs.actions, u], -1), WIDTH, leaky)
        return net.dense(net.dense(hidden, WIDTH, leaky), 1)[..., 0]

    reward = -tf.log(tf.clip_by_value(tf.sigmoid(logit(sound)), 1e-4, 1 - 1e-4))
    true = inputs.whole_minibatch(sound)
    false = tf.gather(true, tf.argsort(inputs.whole_minibatch(inputs.uniform("shuffle"))))
    distances = tf.norm(true - false, axis=-1)
    weights = tf.div_no_nan(distances, tf.reduce_mean(distances))  # All may be silent.
    false_weight = tf.gather(weights, inputs.positions) if weighted else 1.0
    is_true = inputs.uniform("label") < 0.5
    own, other = (tf.gather(sounds, inputs.positions) for sounds in (true, false))
    guess = logit(tf.where_v2(is_true[..., None], own, other))
    loss = tf.where_v2(is_true, tf.nn.softplus(-guess), false_weight * tf.nn.softplus(guess))
    return reward, loss


def settle(config: Config, given: Collection[str]) -> Config:
    options = config.options
    if options.concat:
        if options.feature_space != "fft":
            raise UsageError("--concat is a form of --feature_space fft.")
        if options.train_discriminator and "train_discriminator" in given:
            raise UsageError("--concat predicts the sound, so it has no --train_discriminator.")
        options = dataclasses.replace(options, train_discriminator=False)
    emulator = config.emulator
    if config.env_kind == "atari":
        if emulator == "atari-py" and "emulator" in given:
            raise UsageError("atari-py has no sound. For --method audio, use --emulator ale-py.")
        emulator = "ale-py"
    config = dataclasses.replace(config, options=options, emulator=emulator)
    return refuse_pixel_models(config, given)


def check_spaces(config: Config, spaces: Spaces) -> None:
    if not spaces.sound:
        raise UsageError(
            f"{config.env} has no sound. --method audio needs Atari, or a Gymnasium "
            "environment that puts sound features in info['sound']."
        )


METHOD = Method(build, Options, settle=settle, check_spaces=check_spaces, needs_sound=True)
