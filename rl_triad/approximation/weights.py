"""Where weights are kept, and how a step reaches them.

Every store offers `at(index)`, `step(alpha, direction)`, `snapshot()` and `peak()`.
"""

import math
from typing import Any

from rl_triad.approximation.vectors import Vector
from rl_triad.compiled import Floats, Real, Reals, kernel, larger_magnitude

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

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)

    def snapshot(self) -> Floats:
        return self.values

    def peak(self) -> float:
        return self.largest


@kernel
class Optimizer:
    """Weights whose steps are reshaped on their way."""

    weights: Weights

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

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)


@kernel
class Adaptive(Optimizer):
    """G ← keep·G + gain·g², and w ← w + α·g/(√G + ε), for each weight.

    Adagrad keeps and gains 1; RMSProp keeps 0.99 and gains 0.01.
    """

    pending: Reals
    squares: Reals
    keep: float
    gain: float

    def add(self, index: int, amount: float) -> None:
        self.pending[index] += amount

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, 1.0)
        for i in range(len(self.pending)):
            g = self.pending[i]
            self.pending[i] = 0.0
            self.squares[i] = self.keep * self.squares[i] + self.gain * g * g
            self.weights.add(i, alpha * g / (math.sqrt(self.squares[i]) + EPSILON))


@kernel
class Adam(Optimizer):
    """Kingma & Ba 2015, with β₁ = 0.9 and β₂ = 0.999."""

    pending: Reals
    means: Reals
    squares: Reals
    mean_weight: float = 0.0
    """1 − β₁ᵗ"""
    square_weight: float = 0.0
    """1 − β₂ᵗ"""

    def add(self, index: int, amount: float) -> None:
        self.pending[index] += amount

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, 1.0)
        self.mean_weight = 0.9 * self.mean_weight + 0.1
        self.square_weight = 0.999 * self.square_weight + 0.001
        rate, unbias = alpha / self.mean_weight, 1.0 / self.square_weight
        for i in range(len(self.pending)):
            g = self.pending[i]
            self.pending[i] = 0.0
            self.means[i] = 0.9 * self.means[i] + 0.1 * g
            self.squares[i] = 0.999 * self.squares[i] + 0.001 * g * g
            scale = math.sqrt(self.squares[i] * unbias) + EPSILON
            self.weights.add(i, rate * self.means[i] / scale)
