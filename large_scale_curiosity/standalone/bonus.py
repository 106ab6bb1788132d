"""A method's bonus and its training, with no policy and no environment."""

import math
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import digests
from ..batch import Batch
from ..config import Config
from ..envs import probe
from ..envs.readers import Shape
from ..errors import UsageError
from ..graph.components import bonus_info, check_spaces
from ..graph.episodic import EPISODIC
from ..graph.rewards import METHODS
from ..interfaces import Array, Comm, InfoEntry, Spaces, State
from ..maths import seeding
from ..maths.moments import Moments, RewardScaler
from ..runtime import hardware, normalisation
from ..runtime.agent import Agent
from ..runtime.learner import Learner
from ..store.bonus_files import write_bonus
from .forms import Forms, naming, shaped
from .steps import Steps, entries


@dataclass
class _Edge:
    """What the latest steps leave to the next: which episodes start, and the last `info`."""

    starts: Array
    info: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def after(cls, steps: Steps) -> _Edge:
        return cls(steps.ends[:, -1].copy(), {k: v[:, -1] for k, v in steps.next_info.items()})


class Bonus:
    """The intrinsic reward of B environments. `make_bonus` and `load_bonus` make one.

    Attributes:
        config: Its settings.
        num_envs: B.
        reads: The names under which the method reads entries of `info`.
        info_keys: Those entries' own keys.
        forms: Reads the environment's own observations and actions.
    """

    def __init__(self, config: Config, spaces: Spaces, forms: Forms) -> None:
        self.config, self.forms, self._spaces = config, forms, spaces
        self.num_envs = envs = config.envs_per_process
        self.reads = bonus_info(config)
        self.info_keys = [name.removeprefix(digests.PREFIX) for name in self.reads]
        parts = METHODS.of(config), EPISODIC.of(config)
        self._stepwise = all(part.stepwise for part in parts)
        self._in_order = not self._stepwise or any(part.in_order for part in parts)
        self._scaler = RewardScaler(envs, config.gamma, Comm())
        self._scored, self._trained = _Edge(np.ones(envs, bool)), _Edge(np.ones(envs, bool))
        self._given: set[str] = set()
        self._updates, self._seen = 0, Moments(count=0)
        self._built: Agent | None = None
        if all(name in spaces.info for name in self.reads):
            self._build()

    def _build(self) -> None:
        check_spaces(self.config, self._spaces)
        cores = hardware.claim_share(Comm()).cores
        self._built = Agent(self.config, self._spaces, cores, with_policy=False)
        if not self._built.model.reward.has_bonus:
            raise UsageError(f"The method {self.config.method} has no bonus.")
        self._memory = self._built.hooks.initial_memory(self.num_envs)
        self._prepare()

    @property
    def agent(self) -> Agent:
        if self._built is None:
            raise UsageError("This bonus is built for its first `infos`, and has had none yet.")
        return self._built

    def _prepare(self) -> None:
        Learner(self.agent).prepare(self._updates)
        self._rng = seeding.stream(self.config.seed, 0, "scoring", self._updates)

    def reward(
        self,
        obs: Any,
        actions: ArrayLike,
        next_obs: Any,
        dones: ArrayLike,
        *,
        infos: Any = None,
        obs_infos: Any = None,
        rewards: ArrayLike | None = None,
        scaled: bool = False,
    ) -> Array:
        """The bonus of the environments' next steps. It moves their memory on, and trains nothing.

        Args:
            obs: `[B, T, …]`, or `[B, …]` for one step.
            actions: Those taken on `obs`.
            next_obs: What they led to. Where an episode ends, that is its last observation.
            dones: The step ended an episode, in any way.
            infos: What the steps returned, for a method that reads `info`.
            obs_infos: What came with `obs`. Without it, an episode's first has zeros.
            rewards: The task's, for a method that reads them.
            scaled: Divide by the running deviation of the bonus's discounted sum, as in the paper.

        Returns:
            float32 `[B, T]`, or `[B]`.
        """
        steps, leading = self._steps(
            self._scored, obs, actions, next_obs, dones, infos, obs_infos, rewards
        )
        if leading[0] != self.num_envs:
            raise UsageError(
                f"obs has {leading[0]} environments, but the bonus follows {self.num_envs}. Pass "
                "all of them, in the same order each time."
            )
        bonus = self.score(steps)
        return (self.scale(bonus) if scaled else bonus).reshape(leading)

    def update(
        self,
        obs: Any,
        actions: ArrayLike,
        next_obs: Any,
        dones: ArrayLike,
        *,
        infos: Any = None,
        obs_infos: Any = None,
        rewards: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Trains on `[B, T, …]` steps or on any `[N, …]` samples. Returns each loss's mean."""
        steps, _ = self._steps(
            self._trained, obs, actions, next_obs, dones, infos, obs_infos, rewards
        )
        return self.train(steps)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Says that all environments, or those in a mask or a list, were reset with no `dones`."""
        with naming("which"):
            rows = np.arange(self.num_envs) if which is None else np.asarray(which)
            is_mask = rows.shape == (self.num_envs,) and len(set(rows)) < len(rows)
            rows = rows.astype(bool if is_mask or rows.dtype == bool else int)
            self._scored.starts[rows] = self._trained.starts[rows] = True

    def _steps(
        self,
        edge: _Edge,
        obs: Any,
        actions: Any,
        next_obs: Any,
        dones: Any,
        infos: Any,
        obs_infos: Any,
        rewards: Any,
    ) -> tuple[Steps, Shape]:
        """A caller's arguments, checked, and the leading axes that they have."""
        before = self.forms.observations("obs", obs)
        leading = before.shape[: -len(self._spaces.observation)]
        after = self.forms.observations("next_obs", next_obs, leading)
        with naming("dones"):
            ends: Array = shaped(dones, leading).astype(bool)
        with naming("rewards"):
            paid = np.zeros(leading) if rewards is None else shaped(rewards, leading)
        arrays: list[Array] = [before, self.forms.read_actions(actions, leading), after, paid, ends]
        before, taken, after, paid, ends = (x if leading[1:] else x[:, None] for x in arrays)
        for t in range(ends.shape[1] - 1):
            differs = (after[:, t] != before[:, t + 1]).reshape(len(ends), -1).any(1)
            for env in np.flatnonzero(differs & ~ends[:, t]):
                raise UsageError(
                    f"next_obs[{env}, {t}] is not obs[{env}, {t + 1}], yet dones[{env}, {t}] is "
                    "false. Environments come first, then time, and a time limit counts as done."
                )
        is_ours = len(ends) == self.num_envs
        starts = np.insert(ends[:, :-1], 0, edge.starts if is_ours else True, 1)
        steps = Steps(before, taken, after, paid.astype("f4"), starts, ends, np.zeros_like(ends))
        steps.next_info = self.read_infos("infos", infos, leading)
        if obs_infos is not None:
            steps.info = self.read_infos("obs_infos", obs_infos, leading)
        for name, values in steps.next_info.items() if obs_infos is None else ():
            last = edge.info.get(name, 0) if is_ours else 0
            steps.info[name] = np.where(starts[..., None], 0, np.insert(values[:, :-1], 0, last, 1))
        return steps, leading

    def read_infos(self, argument: str, infos: Any, leading: Shape) -> dict[str, Array]:
        """The entries that the method reads, each `[B, T, n]`. The first call fixes each n."""
        found = {}
        for name, key in zip(self.reads, self.info_keys, strict=True):
            with naming(argument):
                values = [] if infos is None else entries(infos, name, leading)
                first = next((value for value in values if value is not None), None)
                if first is not None and name not in self._spaces.info:
                    known = {**self._spaces.info, name: InfoEntry(first.shape)}
                    self._spaces = replace(self._spaces, info=known)
                if first is not None:
                    self._given.add(name)
                if not values or name not in self._given:
                    raise ValueError(f"it lacks {key!r}, which this bonus reads")
                zeros = np.zeros(self._spaces.info[name].shape, np.float32)
                if any(value is not None and value.shape != zeros.shape for value in values):
                    raise ValueError(f"its {key!r} must always have {zeros.size} numbers")
            filled = np.stack([zeros if value is None else value for value in values])
            found[name] = filled.reshape(leading[0], -1, zeros.size)
        if self._built is None:
            self._build()
        return found

    def score(self, steps: Steps) -> Array:
        """`reward`, for steps that have been read: `[B, T]`."""
        if steps.ends.shape[1] == 1:
            self.check_single_steps()
        steps.starts[:, 0] = self._scored.starts
        batch = steps.batch(self._spaces)
        if not self._updates:
            self._warm_up(batch, steps)
        bonus, self._memory = self.agent.score(batch, self._memory, self._rng)
        self._scored = _Edge.after(steps)
        return bonus

    def check_single_steps(self) -> None:
        if not self._stepwise or (self._built and self._built.model.reward.looks_ahead):
            raise UsageError(
                f"The method {self.config.method} looks at other steps, so it cannot score one "
                "alone. Give `reward` whole rollouts, with obs as [B, T, …]."
            )

    def scale(self, bonus: Array, learning: bool = True) -> Array:
        return (self._scaler(bonus) if learning else self._scaler.apply(bonus)).astype(np.float32)

    def train(self, steps: Steps) -> dict[str, float]:
        """`update`, for steps that have been read."""
        if self._in_order and len(steps.ends) != self.num_envs:
            raise UsageError(
                f"The method {self.config.method} trains on steps in order, so not on samples. "
                f"obs must be the next steps of all {self.num_envs} environments, [B, T, …]."
            )
        batch = steps.batch(self._spaces)
        self._warm_up(batch, steps)
        learner = Learner(self.agent, self._dealing(batch))
        learner.take_in(batch, self._updates)
        log = learner.train(batch, self._updates, self.config.lr)
        self._updates += 1
        if batch.envs == self.num_envs:
            self._trained = _Edge.after(steps)
        self._prepare()
        return {name: log[f"opt_{name}_mean"] for name in self.agent.model.losses if log}

    def _dealing(self, batch: Batch) -> Config:
        """A batch that is smaller than a rollout gets fewer minibatches, and not smaller ones."""
        config = self.config
        if (batch.envs, batch.steps) == (self.num_envs, config.rollout_steps):
            return config
        share = min(batch.envs * batch.steps / (self.num_envs * config.rollout_steps), 1)
        count = math.ceil(share * config.nminibatches)
        by_steps = self._stepwise and (not self._spaces.is_image or batch.envs < count)
        unit = "steps" if by_steps else "segments"
        return replace(config, nminibatches=count, minibatches_of=unit, nsteps_per_seg=batch.steps)

    def _warm_up(self, batch: Batch, steps: Steps) -> None:
        """The first steps start the statistics, in place of a run's random play."""
        if self._seen.count >= probe.RANDOM_STEPS:
            return
        if self._spaces.symbols:
            self._seen = Moments(count=self._seen.count + steps.ends.size)
        else:
            flat = steps.next_obs.reshape(-1, *self._spaces.observation)
            for piece in np.split(flat, range(256, len(flat), 256)):  # Images are large as floats.
                self._seen = self._seen.merge(Moments.of(piece))
            normalisation.start(self.agent, self._seen)
        if self.agent.hooks.warm_up_steps:
            self.agent.hooks.warm_up(self.agent, batch)

    def take_over(self, run: State | None, same_envs: bool = True) -> None:
        """Goes on from a run whose variables it has, given its first rank's state if it has one."""
        config, self._seen = self.config, Moments(count=probe.RANDOM_STEPS)
        if run is None:
            return
        self._updates = run["updates"]
        if same_envs:
            self.agent.hooks.set_state(run["method"]["state"])
            self._memory = run["method"].get("memory", self._memory)
        if config.num_vf == 2 or (config.int_coeff, config.ext_coeff) == (1, 0):
            self._take_scaler(run["scaler"])  # Otherwise it scaled more than the bonus.
        self._prepare()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, from which `load_bonus` goes on exactly, in mid-episode too."""
        agent = self.agent
        state = {
            "flags": self.config.flags(),
            "spaces": asdict(self._spaces),
            "forms": self.forms.get_state(),
            "values": agent.session.get_values(),
            "updates": self._updates,
            "given": self._given,
            "seen": asdict(self._seen),
            "generators": [rng.bit_generator.state for rng in (self._rng, agent.rng)],
            "of_envs": {
                "state": agent.hooks.get_state(),
                "memory": self._memory,
                "scaler": self._scaler.get_state(),
                "edges": [asdict(self._scored), asdict(self._trained)],
            },
        }
        write_bonus(Path(path).expanduser(), state)

    def set_state(self, state: State) -> None:
        """The inverse of `save`. For another number of environments, their part starts anew."""
        agent, own = self.agent, state["of_envs"]
        self._updates, self._seen = state["updates"], Moments(**state["seen"])
        for rng, saved in zip((self._rng, agent.rng), state["generators"], strict=True):
            rng.bit_generator.state = saved
        self._given = state["given"]
        if state["flags"]["envs_per_process"] == self.num_envs:
            agent.hooks.set_state(own["state"])
            self._memory = own["memory"]
            self._scored, self._trained = (_Edge(**edge) for edge in own["edges"])
        self._take_scaler(own["scaler"])

    def _take_scaler(self, state: State) -> None:
        self._scaler.set_state(state | {"sums": np.resize(state["sums"], self.num_envs)})

    def close(self) -> None:
        """Frees its graph and threads."""
        if self._built is not None:
            self._built.session.close()
