"""Dean et al. (2020), "See, Hear, Explore: Curiosity via Audio-Visual Association"."""

from collections.abc import Collection
from dataclasses import dataclass

from ...config import Config
from ...errors import UsageError
from ...interfaces import Spaces
from ...options import option
from ..dynamics import forward_model, mean_squared_error
from ..features import features
from ..framework import Tensor, tf
from ..inputs import Inputs
from ..layers import leaky
from ..losses import Loss
from .base import Method, RewardOps, refuse_pixel_models

_SOUND = "sound"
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
    current, following, sound = phi.current, phi.next, inputs.next_info(_SOUND)
    if noise := options.noise_multiplier:
        current += 15 * noise * inputs.normal("visual", current.shape[-1])
        following += 15 * noise * inputs.normal("next_visual", following.shape[-1])
        sound += 0.2 * noise * inputs.normal("audio", sound.shape[-1])

    def error(scope: str, start: Tensor, target: Tensor) -> Tensor:
        guess = forward_model(inputs.layers(scope), start, inputs.actions, target.shape[-1])
        return mean_squared_error(guess, target)

    joint, metrics = options.feature_space == "joint", {}
    if options.feature_space == "visual":
        reward = loss = error("audio model", current, following)
    elif options.train_discriminator:
        reward, loss = _discriminate(inputs, current, sound, options.discriminator_weighted)
        metrics["discrim_train_loss"] = loss
    elif options.concat:
        heard = tf.concat([0.1 * current, inputs.info(_SOUND) * inputs.continues], -1)
        reward = loss = error("audio model", heard, tf.concat([0.1 * following, sound], -1))
    else:
        reward = loss = error("audio sound model" if joint else "audio model", current, sound)
    if joint:
        visual = error("audio visual model", current, following)
        metrics |= {"dyn_visual_loss": visual, "dyn_audio_loss": reward}
        reward, loss = _VISUAL_WEIGHT * visual + reward, _VISUAL_WEIGHT * visual + loss
    losses = {"aux": Loss(phi.loss, "aux_coeff"), "intrinsic_model_loss": loss}
    return RewardOps(reward, losses, metrics, features=phi.current)


def _discriminate(
    inputs: Inputs, phi: Tensor, sound: Tensor, weighted: bool
) -> tuple[Tensor, Tensor]:
    """The reward −log D(φ, a, u), and D's cross-entropy on true and shuffled sounds."""

    def logit(u: Tensor) -> Tensor:
        net = inputs.layers("audio discriminator")
        hidden = net.dense(tf.concat([phi, inputs.actions, u], -1), net.width, leaky)
        return net.dense(net.dense(hidden, net.width, leaky), 1)[..., 0]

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
        config = config.with_options(train_discriminator=False)
    return refuse_pixel_models(config, given)


def check_spaces(config: Config, spaces: Spaces) -> None:
    if _SOUND not in spaces.info:
        raise UsageError(
            f"{config.env} has no sound. --method audio needs Atari, or a Gymnasium "
            "environment that puts sound features in info['sound']."
        )


BUILT_IN = {
    "audio": Method(
        build,
        Options,
        settle=settle,
        check_spaces=check_spaces,
        info=lambda config: [_SOUND],
        stepwise=True,
    )
}
