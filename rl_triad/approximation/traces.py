"""Eligibility traces. `advance(decay, x)` makes z ← decay·z + x and returns z as a vector.

A replacing trace sets the entries of x instead of adding to them.
"""

from typing import Any, ClassVar

from rl_triad.approximation.vectors import Vector
from rl_triad.approximation.weights import Weights
from rl_triad.compiled import (
    Fixed,
    Flag,
    Flags,
    Floats,
    Ints,
    Reals,
    copy_words,
    flushed,
    kernel,
    like,
    select,
)

NEGLIGIBLE = 1e-14
"""Sparse traces forget an entry once it is smaller than this."""


@kernel
class NoTrace:
    """λ = 0"""

    remembers: ClassVar[bool] = False

    def advance(self, decay: float, x: Vector) -> Vector:
        return x

    def at(self, index: int) -> float:
        return 0.0


@kernel
class DenseTrace(Vector):
    """Every entry is kept up to date: the fastest way for few weights, or dense features."""

    remembers: ClassVar[bool] = True
    size: Fixed
    replacing: Flag
    z: Reals

    def advance(self, decay: float, x: Vector) -> Vector:
        z, factor = self.z, like(self.z, decay)
        for i in range(self.size):
            z[i] = flushed(z[i] * factor)
        x.add_to(self, 1.0)
        return self

    def add(self, index: int, amount: float) -> None:
        self.z[index] = amount if self.replacing else self.z[index] + amount

    def at(self, index: int) -> float:
        return self.z[index]

    def add_to(self, sink: Any, scale: float) -> None:
        z, factor = self.z, like(self.z, scale)
        for i in range(self.size):
            sink.add(i, factor * z[i])

    def dot(self, weights: Any) -> float:
        total = 0.0
        for i in range(self.size):
            total += self.z[i] * weights.at(i)
        return total


@kernel
class SparseTrace(Vector):
    """Only the entries that are not negligible are listed and kept up to date."""

    remembers: ClassVar[bool] = True
    replacing: Flag
    z: Floats
    is_listed: Flags
    listed: Ints
    """Has one place to spare, so that an index can be written before it is known to be new."""
    count: int

    def advance(self, decay: float, x: Vector) -> Vector:
        self.rescale(decay)
        x.add_to(self, 1.0)
        return self

    def rescale(self, factor: float) -> None:
        kept = 0
        for k in range(self.count):
            index = self.listed[k]
            value = self.z[index] * factor
            keep = abs(value) > NEGLIGIBLE
            self.z[index] = select(keep, value, 0.0)
            self.is_listed[index] = keep
            self.listed[kept] = index
            kept += keep
        self.count = kept

    def add(self, index: int, amount: float) -> None:
        self.z[index] = amount if self.replacing else self.z[index] + amount
        self.listed[self.count] = index
        self.count += not self.is_listed[index]
        self.is_listed[index] = True

    def at(self, index: int) -> float:
        return self.z[index]

    def add_to(self, sink: Any, scale: float) -> None:
        for k in range(self.count):
            sink.add(self.listed[k], scale * self.z[self.listed[k]])

    def dot(self, weights: Any) -> float:
        total = 0.0
        for k in range(self.count):
            total += self.z[self.listed[k]] * weights.at(self.listed[k])
        return total


@kernel
class LazyTrace(Vector):
    """A trace whose decays and steps cost nothing, for one weight vector with plain steps.

    The true trace is `scale`·z. `total` sums the steps taken along z, and a weight is paid its
    share z·(total − stamp) only when its entry changes or the accounts are settled.
    """

    remembers: ClassVar[bool] = True
    entries: SparseTrace
    weights: Weights
    stamp: Floats
    scale: float = 1.0
    total: float = 0.0

    def advance(self, decay: float, x: Vector) -> Vector:
        self.scale *= decay
        if not 1e-5 < self.scale < 16.0:  # Beyond these, total − stamp would lose precision.
            self.settle()
        x.add_to(self, 1.0 / self.scale)
        return self

    def owed(self, index: int) -> float:
        return self.entries.z[index] * (self.total - self.stamp[index])

    def settle(self) -> None:
        for k in range(self.entries.count):
            index = self.entries.listed[k]
            self.weights.add(index, self.owed(index))
            self.stamp[index] = 0.0
        self.entries.rescale(self.scale)
        self.scale, self.total = 1.0, 0.0

    def add(self, index: int, amount: float) -> None:
        self.weights.add(index, self.owed(index))
        self.stamp[index] = self.total
        self.entries.add(index, amount)

    def at(self, index: int) -> float:
        return self.scale * self.entries.z[index]

    def add_to(self, sink: Any, scale: float) -> None:
        self.total += scale * self.scale


@kernel
class LazyWeights:
    """The weights that a `LazyTrace` steps: what they hold, plus what they are owed."""

    trace: LazyTrace
    settled: Floats

    def at(self, index: int) -> float:
        return self.trace.weights.values[index] + self.trace.owed(index)

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(self.trace.weights, alpha)

    def snapshot(self) -> Floats:
        # Settling here would make a run's rounding depend on when it is looked at.
        copy_words(self.settled, self.trace.weights.values)
        for k in range(self.trace.entries.count):
            index = self.trace.entries.listed[k]
            self.settled[index] = self.at(index)
        return self.settled

    def peak(self) -> float:
        return self.trace.weights.largest
