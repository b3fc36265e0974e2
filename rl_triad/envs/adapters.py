"""Gymnasium environments that step the same dynamics in Python, with nothing to compile."""

import copy
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rl_triad.compiled import interpreted
from rl_triad.envs import catalog
from rl_triad.envs.dynamics import Dynamics, table_dynamics
from rl_triad.mdp import FiniteMDP

Transition = tuple[Any, float, bool, bool, dict[str, Any]]

METADATA = {"render_modes": ["rgb_array", "ansi"], "render_fps": 30}


def observation_space(model: FiniteMDP | Dynamics) -> spaces.Space[Any]:
    if isinstance(model, FiniteMDP):
        return spaces.Discrete(model.states)
    return spaces.Box(np.array(model.low, np.float32), np.array(model.high, np.float32))


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array", "ansi"):
        raise ValueError(f"render_mode must be 'rgb_array', 'ansi' or None, not {render_mode!r}")
    return render_mode


class ModelEnv(gym.Env[Any, Any]):
    metadata = METADATA

    def __init__(self, model: FiniteMDP | Dynamics, render_mode: str | None = None) -> None:
        self.model = model
        self.render_mode = check_render_mode(render_mode)
        self.observation_space = observation_space(model)
        self.action_space = spaces.Discrete(model.actions)
        self.state: Any = None
        self._actions = model.actions
        self._scene: Any = None

    def _refusal(self, action: Any) -> Exception:
        if self.state is None:
            return gym.error.ResetNeeded("call reset() before step() or render()")
        return ValueError(f"the action {action!r} is not in {self.action_space}")

    def _shown(self) -> Any:
        return self.model

    def render(self) -> Any:
        from rl_triad.envs.scenes import render

        if self.state is None:
            raise self._refusal(None)
        if self.render_mode == "rgb_array" and getattr(self.model, "scene", None):
            self._scene = self._scene or self.model.scene()  # type: ignore[union-attr, misc]
            return self._scene.draw(self.state).array()
        return self.render_mode and render(self._shown(), self.state, self.render_mode)


class FiniteEnv(ModelEnv):
    """A `FiniteMDP`. Where it forbids some actions, `info["action_mask"]` gives the others."""

    metadata = METADATA | {"render_fps": 4}
    model: FiniteMDP

    def __init__(self, mdp: FiniteMDP, render_mode: str | None = None) -> None:
        super().__init__(mdp, render_mode)
        self.mdp = mdp
        """The model of the current run, which for some problems `reset(seed=...)` draws."""
        self._masks = None if mdp.allowed.all() else mdp.allowed.astype(np.int8)
        self._dynamics: Any = None

    @property
    def P(self) -> Any:
        return self._shown().P

    @property
    def initial_state_distrib(self) -> Any:
        return self.mdp.start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        changes = self.model.draw or self.model.switch
        if self._dynamics is None or (changes and seed is not None):
            drawn_from = self.np_random_seed
            self.mdp = self.model.for_seed(drawn_from if drawn_from >= 0 else 0)
            self._dynamics = interpreted(table_dynamics(self.mdp))
        self.state = self._dynamics.start(self.np_random)
        return self.state, {} if self._masks is None else self._info()

    def step(self, action: Any) -> Transition:
        try:
            action = index(action)
        except TypeError:
            raise self._refusal(action) from None
        state = self.state
        if state is None or not 0 <= action < self._actions:
            raise self._refusal(action)
        if self._masks is None:
            self.state, reward, terminated = self._dynamics.step(state, action, self._np_random)
            return self.state, reward, terminated, False, {}
        if not (self._masks[state, action] or self.model.lenient):
            raise ValueError(f"action {action} is not allowed in state {state}; see action_mask")
        self.state, reward, terminated = self._dynamics.step(state, action, self._np_random)
        return self.state, reward, terminated, False, self._info()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._masks[self.state].copy()}  # type: ignore[index]

    def _shown(self) -> FiniteMDP:
        switch = self.mdp.switch
        return switch[1] if switch and self._steps_left() <= 0 else self.mdp

    def _steps_left(self) -> int:
        return getattr(self._dynamics, "steps_left", 1)

    # The dynamics hold memoryviews, which do not pickle.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_dynamics": self._dynamics and (self._steps_left(),)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._dynamics:
            self._dynamics = interpreted(table_dynamics(self.mdp))
            (self._dynamics.steps_left,) = state["_dynamics"]


class ContinuousEnv(ModelEnv):
    """Some `Dynamics`, with single-precision observations."""

    model: Dynamics

    def __init__(self, dynamics: Dynamics, render_mode: str | None = None) -> None:
        super().__init__(dynamics, render_mode)
        self.dynamics = copy.deepcopy(dynamics)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.dynamics = copy.deepcopy(self.model)
        self.state = self.dynamics.start(self.np_random)
        observation = np.array(self.dynamics.observe(self.state), np.float32)
        return observation, self.dynamics.info(self.state)

    def step(self, action: Any) -> Transition:
        try:
            action = index(action)
        except TypeError:
            raise self._refusal(action) from None
        if self.state is None or not 0 <= action < self._actions:
            raise self._refusal(action)
        dynamics = self.dynamics
        rng: Any = self._np_random
        self.state, reward, terminated = dynamics.step(self.state, action, rng)
        observation = np.array(dynamics.observe(self.state), np.float32)
        return observation, reward, terminated, False, dynamics.info(self.state)

    def _shown(self) -> Dynamics:
        return self.dynamics


def make_env(model: FiniteMDP | Dynamics, render_mode: str | None = None) -> ModelEnv:
    """The Gymnasium environment of a model."""
    if isinstance(model, FiniteMDP):
        return FiniteEnv(model, render_mode)
    return ContinuousEnv(model, render_mode)


def make(problem: str, render_mode: str | None = None, **settings: Any) -> ModelEnv:
    """The entry point of every registered environment."""
    return make_env(catalog.model(problem, **settings), render_mode)


make.metadata = METADATA  # type: ignore[attr-defined]
