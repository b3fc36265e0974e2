"""Numbers that may change with time or place: step sizes, exploration, γ and λ.

Each kernel gives `at(sight)`, and `advance(sight, action, ended)` counts a transition and
returns the value that applies to it.
"""

from typing import Annotated, Any, ClassVar

import numpy as np

from rl_triad.approximation.features import Coding
from rl_triad.approximation.observations import Sight
from rl_triad.compiled import Flag, Floats, Ints, Real, kernel
from rl_triad.settings import checks
from rl_triad.settings.base import Part
from rl_triad.settings.fields import Check, NonNegative, Positive


class Decay(Part):
    """max(`floor`, `start` × n^−`power`) at the n-th step, episode or visit, counting from 1.

    Visits are counted for each weight when this is a step size, and for each state when it is ε or
    a temperature. Robbins and Monro's conditions hold for ½ < `power` ≤ 1.
    """

    positional: ClassVar = ("start", "power", "by")

    start: Positive = 1.0
    power: NonNegative = 1.0
    by: Annotated[str, Check(checks.one_of("step", "episode", "visit"))] = "step"
    floor: NonNegative = 0.0


def schedule_check(check: Any) -> Check:
    def check_schedule(value: Any) -> Any:
        if isinstance(value, Decay):
            check(max(value.start, value.floor))
            return value
        return None if value is None else check(value)

    return Check(check_schedule)


def schedule(value: float | Decay, coding: Coding, per_weight: bool = False) -> Any:
    if not isinstance(value, Decay):
        return Constant(value) if per_weight else Shared(value)
    if value.by != "visit":
        first = max(value.floor, value.start)
        return Decaying(value.start, value.power, value.floor, value.by == "episode", first)
    size = coding.size
    settings = coding.coder, value.start, value.power, value.floor, np.zeros(size, np.int64)
    return WeightVisits(*settings, np.ones(size)) if per_weight else StateVisits(*settings)


class Steady:
    def at(self, sight: Sight) -> float:
        raise NotImplementedError

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        return self.at(sight)


@kernel
class Constant(Steady):
    value: Real

    def at(self, sight: Sight) -> float:
        return self.value


@kernel
class Shared(Steady):
    """A constant that settings in lanes have in common."""

    value: float

    def at(self, sight: Sight) -> float:
        return self.value


@kernel
class PerState(Steady):
    values: Floats

    def at(self, sight: Sight) -> float:
        return self.values[sight.observation]


@kernel
class Decaying:
    start: float
    power: float
    floor: float
    by_episode: Flag
    value: float
    n: int = 1

    def at(self, sight: Sight) -> float:
        return self.value

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        value = self.value
        if ended or not self.by_episode:
            self.n += 1
            self.value = max(self.floor, self.start * float(self.n) ** -self.power)
        return value


@kernel
class StateVisits:
    """A state has been visited as often as the least visited of its features."""

    coder: Any
    start: float
    power: float
    floor: float
    visits: Ints

    def at(self, sight: Sight) -> float:
        fewest = 0
        for k in range(self.coder.count(sight.code, 0)):
            seen = self.visits[self.coder.entry(sight.code, 0, k)[0]]
            fewest = min(fewest, seen) if k else seen
        return max(self.floor, self.start * (fewest + 1.0) ** -self.power)

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        value = self.at(sight)
        for k in range(self.coder.count(sight.code, 0)):
            self.visits[self.coder.entry(sight.code, 0, k)[0]] += 1
        return value


@kernel
class WeightVisits:
    """The step size is `start`, times each weight's factor, which `PerVisit` applies."""

    coder: Any
    start: float
    power: float
    floor: float
    visits: Ints
    factors: Floats

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        for k in range(self.coder.count(sight.code, action)):
            index = self.coder.entry(sight.code, action, k)[0]
            self.visits[index] += 1
            factor = float(self.visits[index]) ** -self.power
            self.factors[index] = max(self.floor / self.start, factor)
        return self.start
