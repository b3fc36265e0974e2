"""Numbers that may change with time or place: step sizes, exploration, γ and λ."""

from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np

from rl_triad.approximation.features import Coding
from rl_triad.approximation.observations import AgentState
from rl_triad.approximation.protocols import Curve, Encoder, Schedule
from rl_triad.compiled import Flag, Floats, Ints, Real, blank, kernel
from rl_triad.settings import checks
from rl_triad.settings.base import Part
from rl_triad.settings.fields import Check, Fraction, NonNegative, Positive

REMEMBERED = 4096


class Scheduled(Part):
    """The base of settings that change with the count of steps, episodes or visits so far.

    Visits are counted for each weight when this is a step size, and for each state when it is ε or
    a temperature.
    """

    by: Annotated[str, Check(checks.one_of("step", "episode", "visit"))] = "step"

    def curve(self) -> Curve:
        raise NotImplementedError


class Decay(Scheduled):
    """max(`floor`, `start` × n^−`power`) at the n-th step, episode or visit, counting from 1.

    With a `scale`, n grows by 1 for every `scale` of them, which delays the fall. Robbins and
    Monro's conditions hold for ½ < `power` ≤ 1.
    """

    positional: ClassVar = ("start", "power", "by")

    start: Positive = 1.0
    power: NonNegative = 1.0
    floor: NonNegative = 0.0
    scale: Positive = 1.0

    def curve(self) -> Curve:
        return PowerCurve(self.start, self.power, self.floor, self.scale)


class ExponentialDecay(Scheduled):
    """max(`floor`, `start` × `rate`ⁿ), after n steps, episodes or visits."""

    positional: ClassVar = ("start", "rate", "by")

    start: Positive
    rate: Fraction
    floor: NonNegative = 0.0

    def curve(self) -> Curve:
        return ExponentialCurve(self.start, self.rate, self.floor)


class LinearDecay(Scheduled):
    """A straight line from `start` to `end`, `over` so many steps, episodes or visits."""

    positional: ClassVar = ("start", "end", "over", "by")

    start: NonNegative
    end: NonNegative
    over: Positive

    def curve(self) -> Curve:
        return LinearCurve(self.start, self.end, self.over)


def schedule_check(check: Callable[[object], float]) -> Check:
    def check_schedule(value: object) -> object:
        if isinstance(value, Scheduled):
            check(max(value.curve().after(0), value.curve().after(2**60)))
            return value
        return None if value is None else check(value)

    return Check(check_schedule)


def schedule(value: float | Scheduled, coding: Coding, per_weight: bool = False) -> Schedule:
    if not isinstance(value, Scheduled):
        return Constant(value) if per_weight else Shared(value)
    curve = value.curve()
    if value.by != "visit":
        return Decaying(curve, value.by == "episode", float(curve.after(0)))
    if not curve.after(0):
        raise ValueError("a schedule by visit must start above 0")
    counting = curve, coding.coder, np.zeros(coding.size, np.int64)
    return (
        WeightVisits(*counting, np.ones(coding.size), blank(REMEMBERED))
        if per_weight
        else StateVisits(*counting)
    )


class Steady:
    saved_as: ClassVar[dict[str, str]] = {}

    def at(self, s: AgentState) -> float:
        raise NotImplementedError

    def advance(self, s: AgentState, action: int, ended: bool) -> float:
        return self.at(s)


@kernel
class Constant(Steady):
    value: Real

    def at(self, s: AgentState) -> float:
        return self.value


@kernel
class Shared(Steady):
    """A constant that settings in lanes have in common."""

    value: float

    def at(self, s: AgentState) -> float:
        return self.value


@kernel
class PerState(Steady):
    values: Floats

    def at(self, s: AgentState) -> float:
        return self.values[int(s.observation)]


@kernel
class PowerCurve:
    start: float
    power: float
    floor: float
    scale: float

    def after(self, count: int) -> float:
        n = 1.0 + count / self.scale
        if not count or self.power == 1.0:  # A power takes ten times as long as a quotient.
            return max(self.floor, self.start / n)
        return max(self.floor, self.start * n**-self.power)


@kernel
class ExponentialCurve:
    start: float
    rate: float
    floor: float

    def after(self, count: int) -> float:
        return max(self.floor, self.start * self.rate ** float(count))


@kernel
class LinearCurve:
    start: float
    end: float
    over: float

    def after(self, count: int) -> float:
        if count >= self.over:
            return self.end
        return self.start + (self.end - self.start) * count / self.over


@kernel
class Decaying:
    saved_as: ClassVar = {"value": "value", "count": "count"}

    curve: Curve
    by_episode: Flag
    value: float
    count: int = 0

    def at(self, s: AgentState) -> float:
        return self.value

    def advance(self, s: AgentState, action: int, ended: bool) -> float:
        value = self.value
        if ended or not self.by_episode:
            self.count += 1
            self.value = self.curve.after(self.count)
        return value


@kernel
class StateVisits:
    saved_as: ClassVar = {"visits": "visits"}

    curve: Curve
    coder: Encoder
    visits: Ints

    def at(self, s: AgentState) -> float:
        return self.curve.after(times_seen(self.coder, self.visits, s, 0))

    def advance(self, s: AgentState, action: int, ended: bool) -> float:
        value = self.at(s)
        count_visit(self.coder, self.visits, s, 0)
        return value


@kernel
class WeightVisits:
    """The step size is the curve's start, times each weight's factor, which `PerVisit` applies."""

    saved_as: ClassVar = {"visits": "visits", "factors": "factors"}

    curve: Curve
    coder: Encoder
    visits: Ints
    factors: Floats
    known: Floats
    """The factor after each of the first counts, or 0 until it is needed."""

    def at(self, s: AgentState) -> float:
        return self.curve.after(0)

    def advance(self, s: AgentState, action: int, ended: bool) -> float:
        for k in range(self.coder.count(s.code, action)):
            index = self.coder.entry(s.code, action, k)[0]
            self.factors[index] = self.factor(self.visits[index])
            self.visits[index] += 1
        return self.curve.after(0)

    def factor(self, count: int) -> float:
        if count < len(self.known) and self.known[count]:
            return self.known[count]
        factor = self.curve.after(count) / self.curve.after(0)
        if count < len(self.known):
            self.known[count] = factor
        return factor


def times_seen(coder: Encoder, visits: Ints, s: AgentState, action: int) -> int:
    """A state and action have been seen as often as the least seen of their features."""
    fewest = 0
    for k in range(coder.count(s.code, action)):
        seen = visits[coder.entry(s.code, action, k)[0]]
        fewest = min(fewest, seen) if k else seen
    return fewest


def count_visit(coder: Encoder, visits: Ints, s: AgentState, action: int) -> None:
    for k in range(coder.count(s.code, action)):
        visits[coder.entry(s.code, action, k)[0]] += 1


@kernel
class VisitFactors:
    saved_as: ClassVar[dict[str, str]] = {}

    visits: WeightVisits

    def at(self, index: int) -> float:
        return self.visits.factors[index]
