"""Many copies of a problem, stepped by one compiled call."""

import copy
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from rl_triad.compiled import Block, Flag, Flags, Floats, Ints, is_kernel, kernel
from rl_triad.envs import catalog
from rl_triad.envs.adapters import METADATA, check_render_mode, observation_space
from rl_triad.envs.dynamics import Dynamics
from rl_triad.envs.world import World, make_world
from rl_triad.mdp import FiniteMDP
from rl_triad.settings import checks

MAX_COPIES = 1_000_000


@kernel
class Fleet:
    worlds: list[World]
    lenient: Flag
    actions: Ints
    observations: Any
    rewards: Floats
    terminated: Flags
    truncated: Flags
    masks: Ints
    seeds: Ints
    """For `reset`: −1 keeps a copy's stream, and −2 leaves the copy alone."""

    def reset(self) -> None:
        for k in range(len(self.actions)):
            if self.seeds[k] >= 0:
                self.worlds[k].seed(self.seeds[k])
            if self.seeds[k] >= -1:
                self.worlds[k].reset()
                self.report(k, 0.0, False, False)

    def step(self) -> int:
        """Returns −1, or without stepping any, a copy whose action is not allowed."""
        for k in range(len(self.actions)):
            world, action = self.worlds[k], self.actions[k]
            if not 0 <= action < world.actions:
                return k
            if world.masked and not (self.lenient or world.allowed()[action] or self.has_ended(k)):
                return k
        for k in range(len(self.actions)):
            if self.has_ended(k):
                self.worlds[k].reset()
                self.report(k, 0.0, False, False)
            else:
                reward, terminated, truncated = self.worlds[k].step(self.actions[k])
                self.report(k, reward, terminated, truncated)
        return -1

    def has_ended(self, k: int) -> bool:
        return self.terminated[k] | self.truncated[k]

    def report(self, k: int, reward: float, terminated: bool, truncated: bool) -> None:
        world = self.worlds[k]
        world.write(self.observations, k)
        self.rewards[k], self.terminated[k], self.truncated[k] = reward, terminated, truncated
        if world.masked:
            for action in range(world.actions):
                self.masks[k * world.actions + action] = world.allowed()[action]


class VectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """As `SyncVectorEnv`: copy k has seed + k, and resets on the step after it ends."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        problem: Any,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.model = catalog.model(problem, **settings) if isinstance(problem, str) else problem
        self.num_envs = checks.checked("num_envs", checks.whole(1, MAX_COPIES), num_envs)
        self.render_mode = check_render_mode(render_mode)
        limit = None if max_episode_steps == -1 else max_episode_steps
        self._limit = checks.checked("max_episode_steps", checks.optional(checks.whole(1)), limit)
        self.single_observation_space = observation_space(self.model)
        self.single_action_space = gym.spaces.Discrete(self.model.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._block: Block | None = None
        self._has_info = getattr(type(self.model), "info", Dynamics.info) is not Dynamics.info

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seeds = self._seeds(seed, (options or {}).get("reset_mask"))
        if isinstance(seed, int):
            super().reset(seed=seed)
        if self._block is None:
            seeds = np.where(seeds >= 0, seeds, self.np_random.integers(2**63, size=self.num_envs))
            self._start(seeds)
        elif (seeds >= 0).any() and self._changes():
            self._start(np.where(seeds >= 0, seeds, self._run_seeds), kept=seeds < 0)
        self._views["seeds"][:] = seeds
        self._reset()
        return self._observations.copy(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self._block is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        actions, views = np.asarray(actions), self._views
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(f"the actions must be {self.num_envs} whole numbers")
        views["actions"][:] = actions
        refused = self._step()
        if refused >= 0:
            raise ValueError(f"action {actions[refused]} is not allowed in environment {refused}")
        return (
            self._observations.copy(),
            views["rewards"].copy(),
            views["terminated"].copy(),
            views["truncated"].copy(),
            self._info(),
        )

    def render(self) -> Any:
        from rl_triad.envs.scenes import render

        if self._block is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self.render_mode and tuple(
            render(*each, self.render_mode) for each in self._copies()
        )

    def _copies(self) -> Iterator[tuple[Any, Any]]:
        """Each copy's model and state, as Python sees them."""
        block: Any = self._block
        for world in block.root.worlds:
            model = self.model
            if not isinstance(model, FiniteMDP):
                model = block.mirror(world.dynamics)
            yield model, block.view(world, "state").tolist()

    def _seeds(self, seed: Any, reset_mask: Any) -> Ints:
        check = checks.whole(0, 2**63 - 1 - self.num_envs)
        if seed is None:
            seeds = np.full(self.num_envs, -1)
        elif np.ndim(seed) == 0:
            seeds = checks.checked("seed", check, seed) + np.arange(self.num_envs)
        else:
            seeds = np.array([-1 if s is None else checks.checked("seed", check, s) for s in seed])
        if len(seeds) != self.num_envs:
            raise ValueError(f"give one seed, or {self.num_envs}")
        return seeds if reset_mask is None else np.where(reset_mask, seeds, -2)

    def _changes(self) -> bool:
        """Whether a run alters the dynamics, so that a new seed needs new ones."""
        if isinstance(self.model, FiniteMDP):
            return bool(self.model.draw or self.model.switch)
        return bool(vars(self.model))

    def _start(self, seeds: Ints, kept: Flags | None = None) -> None:
        if isinstance(self.model, FiniteMDP) and self.model.draw:
            worlds = [make_world(self.model.for_seed(int(s)), self._limit) for s in seeds]
        else:
            first = make_world(self.model, self._limit)
            worlds = [_twin(first) for _ in seeds]
        space, count = self.observation_space, self.num_envs
        fleet = Fleet(
            worlds,
            lenient=getattr(self.model, "lenient", False),
            actions=np.zeros(count, np.int64),
            observations=np.zeros(space.shape or (), space.dtype).ravel(),
            rewards=np.zeros(count),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
            masks=np.zeros(count * self.model.actions * worlds[0].masked, np.int8),
            seeds=np.zeros(count, np.int64),
        )
        block = Block(fleet)
        if kept is not None and kept.any() and self._block is not None:
            prefixes = tuple(f"worlds{k}." for k in np.flatnonzero(kept))
            new = block.state()
            for path, old in self._block.state().items():
                if "." not in path or path.startswith(prefixes):
                    new[path][...] = old
        self._block, self._run_seeds = block, seeds
        self._views = block.fields(fleet)
        self._observations = self._views["observations"].reshape(space.shape or ())
        self._reset, self._step = block.bind(Fleet.reset), block.bind(Fleet.step)

    def _info(self) -> dict[str, Any]:
        masks = self._views["masks"]
        if not (masks.size or self._has_info):
            return {}
        present = np.ones(self.num_envs, bool)
        if self._has_info:  # Entries may differ in shape, so each is an array of objects.
            infos = [model.info(state) for model, state in self._copies()]
            merged = {key: np.fromiter((info[key] for info in infos), object) for key in infos[0]}
            return merged | {f"_{key}": present for key in merged}
        return {"action_mask": masks.reshape(self.num_envs, -1).copy(), "_action_mask": present}

    def __getstate__(self) -> dict[str, Any]:
        live = ("_views", "_observations", "_reset", "_step")
        state = {name: value for name, value in vars(self).items() if name not in live}
        return state | {"_block": self._block and self._block.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_block"]:
            self._start(self._run_seeds)
            for path, view in self._block.state().items():  # type: ignore[union-attr]
                view[...] = state["_block"][path]


def _twin(part: Any) -> Any:
    """A copy of a kernel that shares only its read-only arrays."""
    twin = copy.copy(part)
    for name, value in vars(part).items():
        if is_kernel(value):
            setattr(twin, name, _twin(value))
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            setattr(twin, name, value.copy())
        elif isinstance(value, np.random.Generator):
            setattr(twin, name, np.random.default_rng(0))
    return twin
