"""Kernels that measure a learner as it runs.

`read` takes its approximator at a checkpoint, and `watch` sees every step.
"""

import math
from typing import Any

from rl_triad.approximation.observations import Sight
from rl_triad.compiled import Fixed, Flags, Floats, Ints, kernel, sum_of_squares


class Gauge:
    def watch(self, values: Any, sight: Sight, action: int) -> None:
        pass


@kernel
class WeightNorm(Gauge):
    def read(self, values: Any) -> float:
        return math.sqrt(sum_of_squares(values.snapshot()))


@kernel
class EstimateError(Gauge):
    """√Σ share·(estimate − truth)², over some states or (state, action) pairs."""

    state: Ints
    action: Ints
    share: Floats
    truth: Floats
    unused: Flags

    def read(self, values: Any) -> float:
        total = 0.0
        for k in range(len(self.state)):
            state = self.state[k]
            sight = Sight(state, values.coder.encode(state, 2), self.unused, False)
            error = values.value(sight, self.action[k]) - self.truth[k]
            total += self.share[k] * error * error
        return math.sqrt(total)


@kernel
class Residual(Gauge):
    """‖Mw − c‖"""

    M: Floats
    c: Floats

    def read(self, values: Any) -> float:
        weights, total = values.snapshot(), 0.0
        for row in range(len(self.c)):
            error = -self.c[row]
            for k in range(len(weights)):
                error += self.M[row * len(weights) + k] * weights[k]
            total += error * error
        return math.sqrt(total)


@kernel
class Regret(Gauge):
    """The sum of v*(S) − q*(S, A) over all steps so far."""

    actions: Fixed
    gaps: Floats
    total: float = 0.0

    def watch(self, values: Any, sight: Sight, action: int) -> None:
        self.total += self.gaps[sight.observation * self.actions + action]

    def read(self, values: Any) -> float:
        return self.total


@kernel
class OptimalShare(Regret):
    """The share of the steps since the last reading whose action was optimal."""

    steps: int = 0

    def watch(self, values: Any, sight: Sight, action: int) -> None:
        self.total += self.gaps[sight.observation * self.actions + action] == 0.0
        self.steps += 1

    def read(self, values: Any) -> float:
        share = self.total / max(self.steps, 1)
        self.total, self.steps = 0.0, 0
        return share


@kernel
class LargestValue(Gauge):
    """The largest estimate, of any action, in the states met since the last reading."""

    largest: float = -math.inf

    def watch(self, values: Any, sight: Sight, action: int) -> None:
        self.largest = max(
            self.largest, values.best(sight) if values.actions > 1 else values.value(sight)
        )

    def read(self, values: Any) -> float:
        largest, self.largest = self.largest, -math.inf
        return largest


@kernel
class NoGauges:
    def watch(self, values: Any, sight: Sight, action: int) -> None:
        pass

    def read(self, values: Any, readings: Floats, k: int) -> None:
        pass


@kernel
class Gauges:
    """A list of gauges of any types."""

    first: Any
    rest: Any

    def watch(self, values: Any, sight: Sight, action: int) -> None:
        self.first.watch(values, sight, action)
        self.rest.watch(values, sight, action)

    def read(self, values: Any, readings: Floats, k: int) -> None:
        readings[k] = self.first.read(values)
        self.rest.read(values, readings, k + 1)


def linked(gauges: list[Any]) -> Any:
    return Gauges(gauges[0], linked(gauges[1:])) if gauges else NoGauges()
