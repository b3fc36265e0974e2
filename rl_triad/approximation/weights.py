"""Where weights are kept, and how a step reaches them.

Every store offers `at(index)`, `step(alpha, direction)`, `snapshot()` and `peak()`.
"""

import math
from typing import Any

from rl_triad.approximation.vectors import Dense, Vector
from rl_triad.compiled import Floats, Real, Reals, flushed, kernel, larger_magnitude, like

OPTIMIZERS = ("sgd", "adagrad", "rmsprop", "adam")
EPSILON = 1e-8


@kernel
class Weights:
    """w ← w + α·direction"""

    values: Reals
    largest: Real
    """The largest magnitude ever held. Kept as weights are written, it needs no scan."""

    def at(self, index: int) -> float:
        return self.values[index]

    def add(self, index: int, amount: float) -> None:
        value = self.values[index] + amount
        self.values[index] = value
        self.largest = larger_magnitude(self.largest, value)

    def add_itself(self, scale: float) -> None:
        for i in range(len(self.values)):
            self.add(i, scale * self.values[i])

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)

    def snapshot(self) -> Floats:
        return self.values

    def peak(self) -> float:
        return self.largest


@kernel
class ScannedWeights(Weights):
    """The largest is found when asked for: cheaper where steps write every weight, or none asks."""

    def add(self, index: int, amount: float) -> None:
        self.values[index] += like(self.values, amount)

    def peak(self) -> float:
        for i in range(len(self.values)):
            self.largest = larger_magnitude(self.largest, self.values[i])
        return self.largest


@kernel
class ShrinkingWeights(Weights):
    """`scale` × `values`, so that a step toward zero costs one product. Only `at` reads them."""

    scale: float = 1.0

    def at(self, index: int) -> float:
        return self.scale * self.values[index]

    def add(self, index: int, amount: float) -> None:
        self.values[index] += amount / self.scale

    def add_itself(self, scale: float) -> None:
        self.scale *= 1.0 + scale
        if not 1e-200 < abs(self.scale) < 1e10:
            self.snapshot()

    def snapshot(self) -> Floats:
        for i in range(len(self.values)):
            self.values[i] *= self.scale
        self.scale = 1.0
        return self.values


@kernel
class Optimizer:
    """Weights whose steps are reshaped on their way."""

    weights: Any

    def at(self, index: int) -> float:
        return self.weights.at(index)

    def snapshot(self) -> Floats:
        return self.weights.snapshot()

    def peak(self) -> float:
        return self.weights.peak()


@kernel
class PerVisit(Optimizer):
    """Each weight has a step size of its own, which falls as its feature is seen."""

    visits: Any

    def add(self, index: int, amount: float) -> None:
        self.weights.add(index, self.visits.factors[index] * amount)

    def add_itself(self, scale: float) -> None:
        for i in range(len(self.visits.factors)):
            self.add(i, scale * self.at(i))

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)


@kernel
class Gathering(Optimizer):
    """Sums a step's terms before acting on them."""

    pending: Reals

    def add(self, index: int, amount: float) -> None:
        self.pending[index] += like(self.pending, amount)

    def add_itself(self, scale: float) -> None:
        for i in range(len(self.pending)):
            self.add(i, scale * self.at(i))


@kernel
class Deferred(Gathering):
    """Averages the steps that a rule takes, each by its `share`, and takes them at `commit`."""

    share: Floats
    alpha: float = 0.0

    def step(self, alpha: float, direction: Vector) -> None:
        self.alpha = alpha
        direction.add_to(self, self.share[0])

    def commit(self) -> None:
        self.weights.step(self.alpha, Dense(self.pending))
        for i in range(len(self.pending)):
            self.pending[i] = 0.0


@kernel
class Adaptive(Gathering):
    """G ← keep·G + gain·g², and w ← w + α·g/(√G + ε), for each weight.

    Adagrad keeps and gains 1; RMSProp keeps 0.99 and gains 0.01.
    """

    squares: Reals
    keep: float
    gain: float

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, 1.0)
        pending, squares = self.pending, self.squares
        keep, gain = like(pending, self.keep), like(pending, self.gain)
        rate, epsilon = like(pending, alpha), like(pending, EPSILON)
        for i in range(len(pending)):
            g = pending[i]
            square = flushed(keep * squares[i] + gain * g * g)
            pending[i], squares[i] = 0.0, square
            self.weights.add(i, rate * g / (math.sqrt(square) + epsilon))


@kernel
class Adam(Gathering):
    """Kingma & Ba 2015, with β₁ = 0.9 and β₂ = 0.999."""

    means: Reals
    squares: Reals
    mean_weight: float = 0.0
    """1 − β₁ᵗ"""
    square_weight: float = 0.0
    """1 − β₂ᵗ"""

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, 1.0)
        self.mean_weight = 0.9 * self.mean_weight + 0.1
        self.square_weight = 0.999 * self.square_weight + 0.001
        pending, means, squares = self.pending, self.means, self.squares
        rate, epsilon = like(pending, alpha / self.mean_weight), like(pending, EPSILON)
        unbias = like(pending, 1 / self.square_weight)
        for i in range(len(pending)):
            g = pending[i]
            mean = flushed(like(pending, 0.9) * means[i] + like(pending, 0.1) * g)
            square = flushed(like(pending, 0.999) * squares[i] + like(pending, 0.001) * g * g)
            pending[i], means[i], squares[i] = 0.0, mean, square
            self.weights.add(i, rate * mean / (math.sqrt(square * unbias) + epsilon))
