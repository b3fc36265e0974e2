"""What a method is asked for, what it reports, and how a residual bounds the error."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP

ROUNDING = float(8 * np.finfo(float).eps)
"""A relative error that a backup's floating-point sums stay within."""


def magnitude(values: Floats) -> float:
    """The largest absolute value. `argmax` is several times quicker than `max` on a short array."""
    return float(max(values.item(values.argmax()), -values.item(values.argmin())))


class Iterate(NamedTuple):
    """Where a method stands after an iteration. The functions hold until its next."""

    residual: float
    values: Callable[[], Floats]
    actions: Callable[[], Ints]


class Answer(NamedTuple):
    v: Floats | None
    """None for a bias that has not been worked out."""
    actions: Ints
    bound: float
    gain: Floats | None = None
    trapped: Flags | None = None
    """The states from which no episode can end, if the method found them on its way."""


Method = Generator[Iterate, None, Answer]


@dataclass(frozen=True)
class Goal:
    mdp: FiniteMDP
    objective: str
    gamma: float
    tol: float

    @cached_property
    def is_endless(self) -> bool:
        return not self.mdp.terminated.any()

    @cached_property
    def worst_best_reward(self) -> float:
        """The least that a state's best action pays, or 0. Unused penalties do not count."""
        columns = np.where(self.mdp.allowed, self.mdp.mean_reward, -np.inf).T
        best = reduce(np.maximum, columns)  # NumPy's own max is slow along a short axis.
        return min(0.0, float(best.min()))

    @cached_property
    def step_cost(self) -> tuple[float, float] | None:
        """c > 0 and M such that every policy has v ≤ M − c × its expected number of steps."""
        mdp = self.mdp
        reward, ending = mdp.mean_reward[mdp.allowed], mdp.ending[mdp.allowed]
        cost = -reward[ending == 0].max(initial=-1.0)
        if self.objective != "total" or cost <= 0 or not ending.any():
            return None
        return cost, ((reward + cost)[ending > 0] / ending[ending > 0]).max()

    def reach(self, lowest_value: float, residual: float = 0.0) -> float:
        """How many times over a residual can add up in the error of v."""
        if self.gamma < 1:
            return 1 / (1 - self.gamma)
        cost, most = self.step_cost or (0.0, 0.0)
        return max(1.0, (most - lowest_value) / (cost - residual)) if cost > residual else np.inf

    def rounding(self, v: Floats, gain: float = 0.0) -> float:
        """The error of a backup. A best action's reward is within 2|v| of the gain."""
        size = magnitude(v)
        return float(ROUNDING * (size + min(self._largest_reward, abs(gain) + 2 * size)))

    @cached_property
    def _largest_reward(self) -> float:
        return float(max(self.mdp.mean_reward.max(), -self.mdp.mean_reward.min()))
