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

    With a `scale`, n grows by 1 for every `scale` of them, which delays the fall. Visits are
    counted for each weight when this is a step size, and for each state when it is ε or a
    temperature. Robbins and Monro's conditions hold for ½ < `power` ≤ 1.
    """

    positional: ClassVar = ("start", "power", "by")

    start: Positive = 1.0
    power: NonNegative = 1.0
    by: Annotated[str, Check(checks.one_of("step", "episode", "visit"))] = "step"
    floor: NonNegative = 0.0
    scale: Positive = 1.0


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
    curve = Curve(value.start, value.power, value.floor, value.scale)
    if value.by != "visit":
        return Decaying(curve, value.by == "episode", curve.after(0))
    counting = curve, coding.coder, np.zeros(coding.size, np.int64)
    return WeightVisits(*counting, np.ones(coding.size)) if per_weight else StateVisits(*counting)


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
class Curve:
    start: float
    power: float
    floor: float
    scale: float

    def after(self, count: int) -> float:
        return max(self.floor, self.start * (1.0 + count / self.scale) ** -self.power)


@kernel
class Decaying:
    curve: Curve
    by_episode: Flag
    value: float
    count: int = 0

    def at(self, sight: Sight) -> float:
        return self.value

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        value = self.value
        if ended or not self.by_episode:
            self.count += 1
            self.value = self.curve.after(self.count)
        return value


@kernel
class StateVisits:
    curve: Curve
    coder: Any
    visits: Ints

    def at(self, sight: Sight) -> float:
        return self.curve.after(times_seen(self.coder, self.visits, sight, 0))

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        value = self.at(sight)
        count_visit(self.coder, self.visits, sight, 0)
        return value


@kernel
class WeightVisits:
    """The step size is the curve's start, times each weight's factor, which `PerVisit` applies."""

    curve: Curve
    coder: Any
    visits: Ints
    factors: Floats

    def advance(self, sight: Sight, action: int, ended: bool) -> float:
        for k in range(self.coder.count(sight.code, action)):
            index = self.coder.entry(sight.code, action, k)[0]
            self.factors[index] = self.curve.after(self.visits[index]) / self.curve.start
            self.visits[index] += 1
        return self.curve.start


def times_seen(coder: Any, visits: Ints, sight: Sight, action: int) -> int:
    """A state and action have been seen as often as the least seen of their features."""
    fewest = 0
    for k in range(coder.count(sight.code, action)):
        seen = visits[coder.entry(sight.code, action, k)[0]]
        fewest = min(fewest, seen) if k else seen
    return fewest


def count_visit(coder: Any, visits: Ints, sight: Sight, action: int) -> None:
    for k in range(coder.count(sight.code, action)):
        visits[coder.entry(sight.code, action, k)[0]] += 1
