"""Stand-ins that let the interaction loop drive a Gymnasium environment and a Python learner."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from rl_triad.envs.world import NO_LIMIT


class GymWorld:
    """Steps an environment through its own interface, wrappers and all."""

    masked = True

    def __init__(self, env: gym.Env[Any, Any], seed: int, cap: int | None) -> None:
        self.env = env
        self.first_seed: int | None = seed
        self.cap = cap or NO_LIMIT
        self.elapsed = 0
        self.reward_scale = 0.0

    def reset(self) -> None:
        result = self.env.reset(seed=self.first_seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ValueError(f"reset must return (observation, info), not {result!r:.80}")
        self._observation, self._mask = result[0], result[1].get("action_mask")
        self.first_seed, self.elapsed = None, 0

    def step(self, action: Any) -> tuple[float, bool, bool]:
        result = self.env.step(action)
        try:
            self._observation, given, terminated, truncated, info = result
            reward, self._mask = float(given), info.get("action_mask")
        except (AttributeError, TypeError, ValueError):
            raise ValueError(
                "step must return (observation, a number, terminated, truncated, a dictionary), "
                f"not {result!r:.120}"
            ) from None
        if not abs(reward) <= self.reward_scale:
            if not math.isfinite(reward):
                raise ValueError(f"the environment gave a reward of {reward}")
            self.reward_scale = abs(reward)
        self.elapsed += 1
        return reward, terminated, truncated or self.elapsed >= self.cap

    def observation(self) -> Any:
        return self._observation

    def allowed(self) -> Any:
        return self._mask


class Driven:
    """Drives anything that has `act` and `update`. Masks are passed only when there are some."""

    def __init__(self, learner: Any, takes_masks: tuple[bool, bool] = (True, True)) -> None:
        self.act, self.update = learner.act, learner.update
        self.act_takes_mask, self.update_takes_masks = takes_masks

    def look(self, observation: Any, allowed: Any, masked: bool) -> tuple[Any, Any]:
        # Some environments write each observation over the last.
        observation = observation.copy() if hasattr(observation, "ndim") else observation
        return observation, None if allowed is None else np.array(allowed)

    def choose(self, now: Any) -> Any:
        if now[1] is None or not self.act_takes_mask:
            return self.act(now[0])
        return self.act(now[0], mask=now[1])

    def learn(
        self, now: Any, action: Any, reward: float, after: Any, terminated: bool, truncated: bool
    ) -> None:
        if (now[1] is None and after[1] is None) or not self.update_takes_masks:
            self.update(now[0], action, reward, after[0], terminated, truncated)
        else:
            self.update(
                now[0], action, reward, after[0], terminated, truncated,
                mask=now[1], next_mask=after[1],
            )  # fmt: skip


class NoProbe:
    count = 0
    peak = 0.0

    def watch(self, now: Any, action: Any) -> None:
        pass

    def read(self) -> None:
        pass
