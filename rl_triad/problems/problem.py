"""A problem: what agents, planners and the runner need to know of an environment."""

import copy
import dataclasses
import pickle
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import cloudpickle
import gymnasium as gym
from gymnasium import spaces

from rl_triad.approximation.observations import Observations, observations
from rl_triad.compiled import fingerprint
from rl_triad.envs.adapters import make_env, observation_space
from rl_triad.envs.dynamics import Dynamics
from rl_triad.envs.world import World, make_world
from rl_triad.mdp import FiniteMDP
from rl_triad.mdp.tables import from_env

T = TypeVar("T")

DEFAULT_GAMMA = 0.99
MEMORY = 10_000


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    name: str
    model: FiniteMDP | Dynamics | None
    """What compiled code can step. Without one, `env` is stepped through its Python interface."""
    env: gym.Env[Any, Any] | None = None
    """Someone else's environment. With a `model` too, the two give the same numbers."""
    limit: int | None = None

    @cached_property
    def observations(self) -> Observations:
        if self.env is not None:
            return observations(self.env.observation_space)
        assert self.model is not None
        return observations(observation_space(self.model), getattr(self.model, "usual_range", None))

    @cached_property
    def action_space(self) -> spaces.Discrete[Any]:
        if self.model is not None:
            return spaces.Discrete(self.model.actions)
        assert self.env is not None
        if not isinstance(self.env.action_space, spaces.Discrete):
            raise ValueError(
                f"these agents choose among discrete actions, but {self.name} has "
                f"{self.env.action_space}; gymnasium.wrappers.DiscretizeAction can wrap it"
            )
        return self.env.action_space

    @cached_property
    def actions(self) -> int:
        return int(self.action_space.n)

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        """The exact model, if there is one."""
        if self.model is not None or self.env is None:
            return self.model if isinstance(self.model, FiniteMDP) else None
        try:
            return from_env(self.env)
        except ValueError:
            return None

    @cached_property
    def terminates(self) -> bool | None:
        """Whether episodes can end by themselves. None for an environment that does not tell."""
        if self.mdp is not None:
            return bool(self.mdp.ending.any())
        return None if self.model is None else self.model.ends  # type: ignore[union-attr]

    @property
    def ends(self) -> bool:
        """Whether episodes may end. Someone else's environment gets the benefit of the doubt."""
        return bool(self.limit or self.model is None or self.terminates)

    @property
    def draws(self) -> bool:
        """Whether each run draws part of the model."""
        return isinstance(self.model, FiniteMDP) and self.model.draw is not None

    @property
    def defaults(self) -> Any:
        """The model that holds the problem's defaults, under any wrappers."""
        return self.model if self.env is None else getattr(self.env.unwrapped, "model", None)

    def default(self, setting: str) -> Any:
        """The problem's own `gamma`, `features`, `target`, `behavior` or `initial`, or None."""
        # A wrapper may have changed the observations that the other defaults speak of.
        is_valid = self.env is None or setting == "gamma" or self._sees_model_states()
        return getattr(self.defaults, setting, None) if is_valid else None

    def _sees_model_states(self) -> bool:
        assert self.env is not None
        return self.env.observation_space == self.env.unwrapped.observation_space and (
            self.env.action_space == self.env.unwrapped.action_space
        )

    def for_seed(self, seed: int) -> "Problem":
        if not self.draws:
            return self
        model: Any = self.model
        return self.remember(
            ("seed", seed), lambda: dataclasses.replace(self, model=model.for_seed(seed))
        )

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, kept for the other settings of a sweep."""
        memory = vars(self).setdefault("_memory", {})
        found = memory.get(key)
        if found is None:
            if len(memory) >= MEMORY:
                memory.clear()
            found = memory[key] = make()
        return found

    def world(self, cap: int | None = None) -> World:
        """A simulator for compiled code. `cap` is for problems with no time limit of their own."""
        world = copy.copy(self._world)
        if cap:
            world.limit = world.cap = cap
        return world

    @cached_property
    def _world(self) -> World:
        assert self.model is not None
        return make_world(self.model, self.limit, always_draws=self.env is not None)

    def make_env(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """A Gymnasium environment that shares nothing with any other."""
        if self.env is not None:
            return pickle.loads(self._pickled_env)
        assert self.model is not None
        env = make_env(self.model, render_mode)
        return gym.wrappers.TimeLimit(env, self.limit) if self.limit else env

    @cached_property
    def _pickled_env(self) -> bytes:
        try:
            return cloudpickle.dumps(self.env)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(
                f"each run needs a copy of {self.name}, which failed: {error}"
            ) from None

    @cached_property
    def digest(self) -> str:
        """Changes whenever the problem's code or content does."""
        return fingerprint(self.model or self.env, self.env is None, self.limit)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
