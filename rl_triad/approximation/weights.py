"""Where weights are kept, and how a step reaches them."""

from typing import ClassVar

import numpy as np

from rl_triad.approximation.protocols import Indexed, StepRule, WeightStore
from rl_triad.approximation.vectors import Dense, Into, Itself, Product, Sink, Vector
from rl_triad.compiled import (
    Floats,
    Real,
    Reals,
    kernel,
    larger_magnitude,
    like,
    unchecked,
    vanishes,
)


@kernel
class Weights(Sink):
    """w ← w + α·direction"""

    saved_as: ClassVar = {"values": "weights", "largest": "peak"}

    values: Reals
    largest: Real
    """The largest magnitude ever held. Kept as weights are written, it needs no scan."""

    def at(self, index: int) -> float:
        return self.values[index]

    def put(self, index: int, value: float) -> None:
        self.values[index] = value
        self.largest = larger_magnitude(self.largest, value)

    def add(self, index: int, amount: float) -> None:
        if not vanishes(amount):
            self.put(index, self.values[index] + amount)

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self, alpha)

    def sink(self) -> Sink:
        """The quickest way to add to them, for indices that are known to be right."""
        return self

    def snapshot(self) -> Floats:
        return self.values

    def peak(self) -> float:
        return self.largest


def watched(values: Floats) -> Weights:
    return Weights(values, np.abs(values).max())


@kernel
class ScannedWeights(Weights):
    """The largest is found when asked for: cheaper where steps write every weight, or none asks."""

    def add(self, index: int, amount: float) -> None:
        if not vanishes(amount):
            self.values[index] += like(self.values, amount)

    def peak(self) -> float:
        for i in range(len(self.values)):
            self.largest = larger_magnitude(self.largest, self.values[i])
        return self.largest


@kernel
class NetworkWeights(ScannedWeights):
    """A gradient depends on the weights, so a sum of them is worked out before any is added."""

    work: Floats

    def sink(self) -> Sink:
        return Into(unchecked(self.values))

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_once(self.sink(), alpha, self.work)


@kernel
class ShrinkingWeights(Weights):
    """`scale` × `values`, so that a step toward zero costs one product. Only `at` reads them."""

    saved_as: ClassVar = Weights.saved_as | {"scale": "scale"}
    fits_lanes: ClassVar = False

    scale: float = 1.0

    def at(self, index: int) -> float:
        return self.scale * self.values[index]

    def put(self, index: int, value: float) -> None:
        self.values[index] = value / self.scale

    def add(self, index: int, amount: float) -> None:
        self.values[index] += amount / self.scale

    def add_itself(self, weights: Itself, scale: float) -> None:
        self.scale *= 1.0 + scale
        if not 1e-200 < abs(self.scale) < 1e10:
            self.snapshot()

    def snapshot(self) -> Floats:
        for i in range(len(self.values)):
            self.values[i] *= self.scale
        self.scale = 1.0
        return self.values


@kernel
class Wrapped:
    """Weights whose steps are reshaped on their way."""

    saved_as: ClassVar = {"weights": ""}

    weights: WeightStore

    def at(self, index: int) -> float:
        return self.weights.at(index)

    def put(self, index: int, value: float) -> None:
        self.weights.put(index, value)

    def snapshot(self) -> Floats:
        return self.weights.snapshot()

    def peak(self) -> float:
        return self.weights.peak()


@kernel
class Optimized(Wrapped):
    saved_as: ClassVar = {"weights": "", "optimizer": "optimizer"}

    weights: Weights
    optimizer: StepRule

    def step(self, alpha: float, direction: Vector) -> None:
        self.optimizer.step(self.weights, alpha, direction)


@kernel
class PerVisit(Wrapped):
    """Each weight has a step size of its own, which falls as its feature is seen."""

    factors: Indexed

    def step(self, alpha: float, direction: Vector) -> None:
        self.weights.step(alpha, Product(direction, self.factors))


@kernel
class Deferred(Wrapped):
    """Averages the steps that a rule takes, each by its `share`, and takes them at `commit`."""

    pending: Reals
    share: Floats
    alpha: float = 0.0

    def step(self, alpha: float, direction: Vector) -> None:
        if abs(alpha) > abs(self.alpha):  # The sum is kept in units of the largest step size.
            for i in range(len(self.pending)):
                self.pending[i] *= self.alpha / alpha
            self.alpha = alpha
        part = 1.0 if alpha == self.alpha else alpha / self.alpha
        direction.add_to(Into(self.pending), part * self.share[0])

    def commit(self) -> None:
        self.weights.step(self.alpha, Dense(self.pending))
        self.alpha = 0.0
        for i in range(len(self.pending)):
            self.pending[i] = 0.0


@kernel
class StoredVector(Vector):
    """A vector that a rule or an optimizer keeps, with one number for each weight."""

    saved_as: ClassVar = {"values": "values"}

    values: Reals
    work: Reals

    @staticmethod
    def like(weights: Floats, initial: float = 0.0) -> StoredVector:
        return StoredVector(np.full_like(weights, initial), np.zeros_like(weights))

    def length(self) -> int:
        return len(self.values)

    def at(self, index: int) -> float:
        return self.values[index]

    def assign(self, vector: Vector) -> None:
        """self ← vector, which may be made of it."""
        vector.add_to(Into(self.work), 1.0)
        for i in range(len(self.values)):
            self.values[i], self.work[i] = self.work[i], 0.0
