"""The agent that users hold, with the calls that the TensorFlow 1 forks have."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import digests
from ..batch import Batch
from ..config import Config
from ..envs.names import names_env
from ..errors import UsageError
from ..graph.components import bonus_info
from ..graph.distributions import draw_noise
from ..graph.model import value_weights
from ..interfaces import VECTOR, Array, Comm, Spaces
from ..maths import seeding
from ..settings.resolve import resolve, tidy_names
from ..settings.yaml_files import refuse_stored_code
from ..store.weights import SavedAgent, read_agent
from . import devices, hardware, restoring
from .actor import ActingState
from .agent import Agent
from .environments import probe


class TrainedAgent:
    """Acts and scores. Each has its own graph and session, so several can live side by side.

    Attributes:
        config: Its settings.
        spaces: What it sees and does.
        graph: Its `tf.Graph`.
        session: Its `tf.compat.v1.Session`.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.config: Config = agent.config
        self.spaces: Spaces = agent.model.spaces
        self.graph = agent.model.graph
        self.session = agent.session.tf_session
        self._rng = seeding.stream(self.config.seed, 0, "loaded")
        self._state: ActingState | None = None

    def get_ac_value_nlp(
        self,
        ob: ArrayLike,
        reward: ArrayLike | None = None,
        vector: ArrayLike | None = None,
        *,
        greedy: bool = False,
    ) -> tuple[Array, Array, Array]:
        """Samples actions for observations `[B, *observation]`, or takes the likeliest.

        A recurrent agent carries its state from call to call; see `reset`. One trained with
        `--aux_input` also reads the last `reward` `[B]` and the environment's `vector`.

        Returns:
            Actions, values and negative log-probabilities, each `[B]`. Continuous and
            multi-discrete actions are `[B, length]`.
        """
        ob = self._observations("ob", ob, "B")
        envs, config, space = len(ob), self.config, self.spaces.actions
        actor = self._agent.actor
        state = self._state or ActingState.initial(envs, space, actor.state_size)
        if len(state.starts) != envs:
            raise UsageError(
                f"The agent remembers {len(state.starts)} environments, but ob has {envs}. Call "
                "reset() first."
            )
        rewards = np.zeros(envs) if reward is None else np.reshape(reward, envs)
        state.after_step(config, rewards, state.starts[:, 0])
        info = {}
        if config.aux_input and VECTOR in self.spaces.info:
            shape = (envs, *self.spaces.info[VECTOR].shape)
            info[VECTOR] = np.zeros(shape) if vector is None else np.reshape(vector, shape)
        noise = draw_noise(space, self._rng, envs, 1)
        found = actor(ob[:, None], info, state, np.zeros_like(noise) if greedy else noise)
        if actor.state_size or config.aux_input:
            state.after_acting(found)
            state.starts[:], self._state = False, state
        actions = found["actions"][:, 0].copy()
        if space.kind == "continuous":
            actions = np.clip(actions, space.low, space.high).astype(np.float32)
        values = found["values"][:, 0] @ np.array(value_weights(config), np.float32)
        return actions, values, found["neglogp"][:, 0]

    def reset(self, which: ArrayLike | None = None) -> None:
        """Forgets the past: of all environments, or of those in a mask or a list of rows."""
        if which is None:
            self._state = None
        elif self._state and np.size(which):
            self._state.starts[np.asarray(which)] = True

    def calculate_loss(
        self, ob: ArrayLike, last_ob: ArrayLike, acs: ArrayLike, *entries: ArrayLike, **info: Any
    ) -> Array:
        """The intrinsic reward `[B, T]`, before any scaling.

        Each row is taken for the start of an episode, and a method with memory has a new one.

        Args:
            ob: `[B, T, 84, 84, 4]`.
            last_ob: The observation after the last step, `[B, 1, 84, 84, 4]`.
            acs: `[B, T]`.
            *entries: The entries of `info` that the method reads, as each step returned them:
                `[B, T, n]`, in the method's order.
            **info: The same, by name.
        """
        ob, last = (
            self._observations("ob", ob, "B", "T"),
            self._observations("last_ob", last_ob, "B", "1"),
        )
        envs, steps = ob.shape[:2]
        space, actions = self.spaces.actions, np.asarray(acs)
        if last.shape[:2] != (envs, 1) or actions.shape != (envs, steps, *space.shape):
            raise UsageError(
                f"ob starts with {(envs, steps)}, so last_ob must start with {(envs, 1)} and acs "
                f"be {(envs, steps, *space.shape)}, not {last.shape[:2]} and {actions.shape}."
            )
        if (
            space.counts
            and not ((actions >= 0) & (actions < space.counts) & (actions % 1 == 0)).all()
        ):
            raise UsageError(f"acs has values that are none of this agent's {space}.")
        keys, tables = {n: n.removeprefix(digests.PREFIX) for n in bonus_info(self.config)}, {}
        info |= dict(zip(keys.values(), entries, strict=False))
        for name, key in keys.items():
            shape, values = (envs, steps, *self.spaces.info[name].shape), info.get(key, ())
            if key != name:
                values = [[digests.of_value(value) for value in row] for row in values]
            if np.shape(values) != shape:
                raise UsageError(
                    f"This agent needs {key}={list(shape[: None if key == name else 2])}."
                )
            tables[name] = np.pad(np.asarray(values, np.float32), [(0, 0), (1, 0), (0, 0)])
        observations = np.concatenate([ob, last], 1)
        batch = Batch.of(self.spaces, observations, actions.astype(space.dtype), info=tables)
        return self._agent.score(batch, self._agent.hooks.initial_memory(envs), self._rng)[0]

    def _observations(self, name: str, value: ArrayLike, *leading: str) -> Array:
        array, shape = np.asarray(value), self.spaces.observation
        if array.shape[len(leading) :] != shape or not array.size:
            wanted = ", ".join(map(str, (*leading, *shape)))
            raise UsageError(f"{name} must have shape [{wanted}], not {list(array.shape)}.")
        converted = array.astype(self.spaces.dtype, copy=False)
        if converted.dtype == np.uint8 and converted is not array and (converted != array).any():
            raise UsageError(f"{name} must hold whole numbers from 0 to 255.")
        return converted

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Makes this agent's graph and session the default ones."""
        with self.graph.as_default(), self.session.as_default():
            yield self

    def close(self) -> None:
        self._agent.session.close()


def configure(saved: SavedAgent, given: Mapping[str, Any], with_env: bool) -> Config:
    """A checkpoint's settings under the user's. Inference is in float32 unless they say."""
    given = tidy_names(given)
    if with_env:
        if not names_env(saved.flags | given):
            raise UsageError(f"{saved.prefix} does not record its game. Name it with --env.")
        refuse_stored_code(saved.flags, given)
    flags = saved.flags | {"precision": "float32"}
    if flags.get("stickyAtari"):
        flags.pop("noop_max", None)  # Its 0 follows from sticky actions, which may be turned off.
    return resolve(flags | given, with_env=with_env)


def revive(saved: SavedAgent, config: Config, cores: int, say: Callable[[str], None]) -> Agent:
    """An agent with a checkpoint's weights. Missing statistics come from `config`'s game."""
    devices.check(config, say)
    agent = Agent(config, saved.spaces, cores)
    restoring.load_weights(agent, saved)
    if not saved.has_statistics:
        with probe(config) as trial:
            saved.check_fits(trial.spaces, config.env)
            restoring.start_estimate(trial, saved, say)
            restoring.finish_estimate(trial, agent)
    return agent


def load_agent(path: str | os.PathLike[str], **flags: Any) -> TrainedAgent:
    """Loads our checkpoint, or that of a TensorFlow 1 fork with the original's networks.

    Args:
        path: A run folder, a prefix with or without `.ckpt`, or one of a checkpoint's files.
        **flags: Training options that override what the checkpoint shows. `env` names the
            game, which is needed only to estimate missing observation statistics.
    """

    def say(message: str) -> None:
        warnings.warn(message, stacklevel=2)

    saved = read_agent(path, say)
    has_env = names_env(flags)
    if not saved.has_statistics and not has_env:
        raise UsageError(
            f"{saved.prefix} has no observation statistics: they are in its .meta file, which is "
            "missing or lacks them. Name the game, as env=…, to estimate them again."
        )
    config = configure(saved, flags, with_env=has_env)
    if has_env and saved.has_statistics:
        with probe(config) as trial:
            saved.check_fits(trial.spaces, config.env)
    return TrainedAgent(revive(saved, config, hardware.claim_share(Comm()).cores, say))
