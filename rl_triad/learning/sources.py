"""Stand-ins that let the interaction loop drive a Gymnasium environment and a Python learner."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rl_triad.approximation.observations import Observation
from rl_triad.envs.world import NO_LIMIT, Source
from rl_triad.identity.copies import Env, wrappers
from rl_triad.learning.loop import Monitor

Seen = tuple[Observation, Any]
"""An observation, and its mask or None."""


class GymSource:
    """Steps an environment through its own interface, wrappers and all."""

    masked = True

    def __init__(self, env: Env, seed: int, masks: bool = True) -> None:
        self.env, self.masks = env, masks
        self.first_seed: int | None = seed
        self.cap = self.limit = NO_LIMIT
        self.elapsed = 0
        self.reward_scale = 0.0
        has_method = env.has_wrapper_attr("action_masks")
        self._asks_mask = env.get_wrapper_attr("action_masks") if has_method else None

    def reset(self) -> None:
        result = self.env.reset(seed=self.first_seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ValueError(f"reset must return (observation, info), not {result!r:.80}")
        self._observation, self.mask = result[0], result[1].get("action_mask")
        if self.mask is None and self._asks_mask:
            self.mask = self._asks_mask()
        self.first_seed, self.elapsed = None, 0

    def step(self, action: Any) -> tuple[float, bool, bool]:
        result = self.env.step(action)
        try:
            self._observation, given, terminated, truncated, info = result
            reward, self.mask = float(given), info.get("action_mask")
        except (AttributeError, TypeError, ValueError):
            raise ValueError(
                "step must return (observation, a number, terminated, truncated, a dictionary), "
                f"not {result!r:.120}"
            ) from None
        if self._asks_mask and self.mask is None:
            self.mask = self._asks_mask()
        if not abs(reward) <= self.reward_scale:
            if not math.isfinite(reward):
                raise ValueError(f"the environment gave a reward of {reward}")
            self.reward_scale = abs(reward)
        self.elapsed += 1
        return reward, terminated, truncated or self.elapsed >= self.limit

    def observation(self) -> Observation:
        return self._observation

    def allowed(self) -> Any:
        return self.mask if self.masks else None


class WatchedSource(GymSource):
    """Also counts the forbidden actions that it is given and, if asked, keeps them all."""

    def __init__(self, env: Env, seed: int, masks: bool, records: bool) -> None:
        super().__init__(env, seed, masks)
        self.actions: list[object] | None = [] if records else None
        self.forbidden, self.total = 0, 0.0
        self._first_action = int(
            getattr(env.action_space, "start", 0) if not env.action_space.shape else 0
        )

    def step(self, action: Any) -> tuple[float, bool, bool]:
        if self.mask is not None and np.ndim(action) == 0:
            self.forbidden += not self.mask[action - self._first_action]
        result = GymSource.step(self, action)
        if self.actions is not None:
            self.actions.append(copy.copy(action))
            self.total += result[0]
        return result


class RawRewards(gym.Wrapper[Any, Any, Any, Any]):
    """Sums an environment's own rewards, from under its other wrappers."""

    total = at_reset = 0.0

    @staticmethod
    def under(env: Env) -> "RawRewards":
        innermost: Any = wrappers(env)[-1]
        if not isinstance(innermost, RawRewards):
            innermost.env = innermost = RawRewards(innermost.env)
        return innermost

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self.at_reset = self.total
        return self.env.reset(seed=seed, options=options)

    def step(self, action: object) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.total += float(result[1])
        return result


def _copied(observation: Observation) -> Observation:
    """Some environments write each observation over the last."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if isinstance(observation, int | float | str | np.generic):
        return observation
    if type(observation) is dict:
        return {key: _copied(part) for key, part in observation.items()}
    if type(observation) in (list, tuple):
        return type(observation)(map(_copied, observation))
    return copy.deepcopy(observation)


class Driven:
    """Drives anything that has `act` and `update`. Masks are passed only when there are some."""

    def __init__(self, act: Callable[..., Any], update: Callable[..., object]) -> None:
        self.act, self.update = act, update
        self.act_takes_mask, self.update_takes_masks = (
            accepts(act, "mask"),
            accepts(update, "next_mask"),
        )

    def look(self, observation: Observation, allowed: Any, masked: bool) -> Seen:
        if type(observation) is not int:
            observation = _copied(observation)
        return observation, None if allowed is None else np.array(allowed)

    def choose(self, now: Seen) -> Any:
        if now[1] is None or not self.act_takes_mask:
            return self.act(now[0])
        return self.act(now[0], mask=now[1])

    def action(self, source: Source) -> Any:
        return self.choose(self.look(source.observation(), source.allowed(), True))

    def learn(
        self,
        now: Seen,
        action: object,
        reward: float,
        after: Seen,
        terminated: bool,
        truncated: bool,
    ) -> None:
        if (now[1] is None and after[1] is None) or not self.update_takes_masks:
            self.update(now[0], action, reward, after[0], terminated, truncated)
        else:
            self.update(
                now[0], action, reward, after[0], terminated, truncated,
                mask=now[1], next_mask=after[1],
            )  # fmt: skip


def accepts(function: Callable[..., object], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class Relay:
    """Lets a loop in Python use a monitor, which takes states and actions in its own form."""

    def __init__(
        self,
        monitor: Monitor,
        read: Callable[[int], None],
        watch: Callable[[Seen, Any], None] | None,
    ) -> None:
        self.count, self.readings, self.peak = monitor.count, monitor.readings, 0.0
        self._monitor, self._read = monitor, read
        if watch:
            self.watch = watch  # type: ignore[assignment]

    def watch(self, now: Seen, action: int) -> None:
        pass

    def read(self, steps: int) -> None:
        self._read(steps)
        self.peak = self._monitor.peak
