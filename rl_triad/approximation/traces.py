"""Eligibility traces: dense, listed, or lazy."""

from typing import ClassVar

from rl_triad.approximation.protocols import Indexed
from rl_triad.approximation.vectors import Dense, Sink, Vector
from rl_triad.approximation.weights import Weights
from rl_triad.compiled import (
    Fixed,
    Flag,
    Flags,
    Floats,
    Ints,
    Reals,
    anywhere,
    copy_words,
    kernel,
    like,
    record,
    select,
    total_magnitude,
    unchecked,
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
class DenseTrace(Vector, Sink):
    """Every entry is kept up to date: the fastest way for few weights, or dense features."""

    remembers: ClassVar[bool] = True
    saved_as: ClassVar = {"z": "trace"}

    size: Fixed
    replacing: Flag
    z: Reals

    def length(self) -> int:
        return self.size

    def advance(self, decay: float, x: Vector) -> Vector:
        z, factor = self.z, like(self.z, decay)
        for i in range(self.size):
            z[i] *= factor
        x.add_to(self, 1.0)
        return self

    def add(self, index: int, amount: float) -> None:
        self.z[index] = amount if self.replacing else self.z[index] + amount

    def at(self, index: int) -> float:
        return self.z[index]

    def add_to(self, sink: Sink, scale: float) -> None:
        z, factor = self.z, like(self.z, scale)
        for i in range(self.size):
            sink.add(i, factor * z[i])


@kernel
class NetworkTrace(DenseTrace):
    """It decays as it takes a gradient in, since a pass over so many entries waits on memory."""

    work: Floats

    def advance(self, decay: float, x: Vector) -> Vector:
        x.add_once(_Decaying(unchecked(self.z), like(self.z, decay)), 1.0, self.work)
        return self

    def add_to(self, sink: Sink, scale: float) -> None:
        Dense(unchecked(self.z)).add_to(sink, scale)

    def add_once(self, sink: Sink, scale: float, work: Floats) -> None:
        self.add_to(sink, scale)

    def sum_of_magnitudes(self) -> float:
        return total_magnitude(self.z)


@kernel
class SteppedTrace(NetworkTrace):
    """It advances only as it is stepped along, in the same pass as the optimizer's."""

    is_behind: bool = False

    def advance(self, decay: float, x: Vector) -> Vector:
        self.is_behind = True
        return _Advancing(self, decay, x)


@record
class _Advancing(Vector):
    trace: SteppedTrace
    decay: float
    x: Vector

    def decaying(self) -> _Decaying:
        self.trace.is_behind = False
        return _Decaying(unchecked(self.trace.z), like(self.trace.z, self.decay))

    def advanced(self) -> SteppedTrace:
        if self.trace.is_behind:
            self.x.add_once(self.decaying(), 1.0, self.trace.work)
        return self.trace

    def length(self) -> int:
        return self.trace.size

    def at(self, index: int) -> float:
        return self.advanced().at(index)

    def sum_of_magnitudes(self) -> float:
        return self.advanced().sum_of_magnitudes()

    def add_to(self, sink: Sink, scale: float) -> None:
        self.advanced().add_to(sink, scale)

    def add_once(self, sink: Sink, scale: float, work: Floats) -> None:
        if self.trace.is_behind:
            onward = _Onward(self.decaying(), sink, like(self.trace.z, scale))
            self.x.add_once(onward, 1.0, self.trace.work)
        else:
            self.trace.add_to(sink, scale)


@record
class _Onward(Sink):
    trace: _Decaying
    sink: Sink
    scale: float

    def add(self, index: int, amount: float) -> None:
        self.trace.add(index, amount)
        self.sink.add(index, self.scale * self.trace.z[index])


@record
class _Decaying(Sink):
    z: Floats
    decay: float

    def add(self, index: int, amount: float) -> None:
        self.z[index] = self.decay * self.z[index] + amount


@kernel
class SparseTrace(Vector, Sink):
    """Only the entries that are not negligible are listed and kept up to date."""

    remembers: ClassVar[bool] = True
    saved_as: ClassVar = {
        "z": "trace",
        "is_listed": "is_listed",
        "listed": "listed",
        "count": "count",
    }

    replacing: Flag
    z: Reals
    is_listed: Flags
    listed: Ints
    """Has one place to spare, so that an index can be written before it is known to be new."""
    count: int

    def length(self) -> int:
        return len(self.z)

    def advance(self, decay: float, x: Vector) -> Vector:
        self.rescale(decay)
        x.add_to(self, 1.0)
        return self

    def rescale(self, factor: float) -> None:
        kept = 0
        for k in range(self.count):
            index = self.listed[k]
            value = self.z[index] * factor
            self.z[index] = select(abs(value) > NEGLIGIBLE, value, 0.0)
            keep = anywhere(abs(value) > NEGLIGIBLE)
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

    def add_to(self, sink: Sink, scale: float) -> None:
        for k in range(self.count):
            sink.add(self.listed[k], scale * self.z[self.listed[k]])

    def dot(self, other: Indexed) -> float:
        total = 0.0
        for k in range(self.count):
            total += self.z[self.listed[k]] * other.at(self.listed[k])
        return total


@kernel
class LazyTrace(Vector, Sink):
    """A trace whose decays and steps cost nothing, for one weight vector with plain steps.

    The true trace is `scale`·z. `total` sums the steps taken along z, and a weight is paid its
    share z·(total − stamp) only when its entry changes or the accounts are settled.
    """

    remembers: ClassVar[bool] = True
    saved_as: ClassVar = {"entries": "", "stamp": "stamp", "scale": "scale", "total": "total"}
    fits_lanes: ClassVar = False

    entries: SparseTrace
    weights: Weights
    stamp: Floats
    tag: int
    """Tells it from any other lazy trace."""
    scale: float = 1.0
    total: float = 0.0

    def length(self) -> int:
        return len(self.stamp)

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

    def add_to(self, sink: Sink, scale: float) -> None:
        sink.add_trace(self, scale)

    def dot(self, other: Indexed) -> float:
        return self.scale * self.entries.dot(other)


@record
class _Owing(Sink):
    """The weights under a lazy trace, which take a step along that trace by noting it."""

    trace: LazyTrace

    def add(self, index: int, amount: float) -> None:
        self.trace.weights.add(index, amount)

    def add_trace(self, trace: LazyTrace, scale: float) -> None:
        if trace.tag == self.trace.tag:
            trace.total += scale * trace.scale
        else:
            trace.entries.add_to(self, scale * trace.scale)


@kernel
class LazyWeights:
    """The weights that a `LazyTrace` steps: what they hold, plus what they are owed."""

    saved_as: ClassVar = {"weights": "", "trace": "lazy"}

    trace: LazyTrace
    weights: Weights
    """The trace's."""
    settled: Floats

    def at(self, index: int) -> float:
        return self.weights.values[index] + self.trace.owed(index)

    def step(self, alpha: float, direction: Vector) -> None:
        direction.add_to(_Owing(self.trace), alpha)

    def put(self, index: int, value: float) -> None:
        self.trace.stamp[index] = self.trace.total
        self.weights.put(index, value)

    def snapshot(self) -> Floats:
        # Settling here would make a run's rounding depend on when it is looked at.
        copy_words(self.settled, self.weights.values)
        for k in range(self.trace.entries.count):
            index = self.trace.entries.listed[k]
            self.settled[index] = self.at(index)
        return self.settled

    def peak(self) -> float:
        return self.weights.largest
