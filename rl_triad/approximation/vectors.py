"""Vectors in weight space that are never written out, so `δ * z - c * x` reads as written.

A vector gives its entries to a sink with `add_to`, skipping those that it knows to be 0. So
arithmetic on sparse features and traces costs what they hold, and not what the weights do.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

from rl_triad.approximation.protocols import Encoder, Indexed
from rl_triad.compiled import Floats, like, record, select, unchecked

MANY = 24
"""From so many features, a dot product keeps four sums, as one would wait on each addition."""


class Sink:
    """Whatever a vector can be added to."""

    def add(self, index: int, amount: float) -> None:
        raise NotImplementedError

    def add_itself(self, weights: Itself, scale: float) -> None:
        for i in range(weights.length()):
            self.add(i, scale * weights.at(i))

    def add_trace(self, trace: Any, scale: float) -> None:
        """A lazy trace offers itself whole, since its own weights can take it at no cost."""
        trace.entries.add_to(self, scale * trace.scale)

    def add_gradient(self, gradient: Streamed, scale: float) -> None:
        """It is written out first, since `add` may read another gradient of the same network."""
        Dense(gradient.written()).add_to(self, scale)


class Streamed(Protocol):
    """A network's gradient, which is worked out as it is given."""

    def length(self) -> int: ...

    def stream(self, sink: Sink, scale: float) -> None: ...

    def written(self) -> Floats: ...


def empty_into(sink: Sink, work: Floats) -> None:
    sums = unchecked(work)
    for i in range(len(sums)):
        sink.add(i, sums[i])
        sums[i] = 0.0


class Vector:
    """With numbers and with each other, `+`, `-`, `*`, `/`, `**` and `abs` work entry by entry."""

    __array_ufunc__ = None

    def length(self) -> int:
        raise NotImplementedError

    def at(self, index: int) -> float:
        raise NotImplementedError

    def add_to(self, sink: Sink, scale: float) -> None:
        for i in range(self.length()):
            sink.add(i, scale * self.at(i))

    def add_once(self, sink: Sink, scale: float, work: Floats) -> None:
        """As `add_to`, but every entry is given, once. `work` holds zeros, and is left so."""
        self.add_to(Into(work), scale)
        empty_into(sink, work)

    def dot(self, other: Indexed) -> float:
        total = 0.0
        for i in range(self.length()):
            total += self.at(i) * other.at(i)
        return total

    def sum_of_magnitudes(self) -> float:
        return self.dot(Signs(self))

    def sum(self) -> float:
        return self.dot(Filled(1.0, self.length()))

    def norm(self, order: float = 2.0) -> float:
        """`order` is 1, 2 or `math.inf`."""
        if order == 2:
            return math.sqrt(self.dot(self))
        if order == 1:
            return self.sum_of_magnitudes()
        if order != math.inf:
            raise ValueError("a norm's order is 1, 2 or math.inf")
        largest = 0.0
        for i in range(self.length()):
            largest = max(largest, abs(self.at(i)))
        return largest

    def map(self, function: Callable[[float], float]) -> Vector:
        """A function of one number, such as `math.sqrt`, applied to every entry."""
        return Mapped(self, function)

    def factor(self) -> float:
        """Of `δ * z`, δ. An optimizer may need it apart from z."""
        return 1.0

    def unscaled(self) -> Vector:
        """Of `δ * z`, z."""
        return self

    def __add__(self, other: Vector | float) -> Vector:
        return self._add_vector(other) if isinstance(other, Vector) else self._add_number(other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._sub_vector(other) if isinstance(other, Vector) else self._sub_number(other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._mul_vector(other) if isinstance(other, Vector) else self._mul_number(other)

    def __truediv__(self, other: Vector | float) -> Vector:
        is_vector = isinstance(other, Vector)
        return self._truediv_vector(other) if is_vector else self._truediv_number(other)  # type: ignore[arg-type]

    def _add_vector(self, other: Vector) -> Vector:
        return Sum(self, other, 1.0)

    def _sub_vector(self, other: Vector) -> Vector:
        return Sum(self, other, -1.0)

    def _mul_vector(self, other: Vector) -> Vector:
        return Product(self, other)

    def _truediv_vector(self, other: Vector) -> Vector:
        return Product(self, Power(other, -1))

    def _add_number(self, number: float) -> Vector:
        return Sum(self, Filled(number, self.length()), 1.0)

    def _sub_number(self, number: float) -> Vector:
        return self._add_number(-number)

    def _mul_number(self, number: float) -> Vector:
        return Scaled(number, self)

    def _truediv_number(self, number: float) -> Vector:
        return Scaled(1.0 / number, self)

    __radd__ = _add_number
    __rmul__ = _mul_number

    def __rsub__(self, number: float) -> Vector:
        return Sum(Filled(number, self.length()), self, -1.0)

    def __rtruediv__(self, number: float) -> Vector:
        return Scaled(number, Power(self, -1))

    def __pow__(self, exponent: float) -> Vector:
        return Power(self, exponent)

    def __rpow__(self, base: float) -> Vector:
        return Exponential(self, base)

    def __neg__(self) -> Vector:
        return Scaled(-1.0, self)

    def __abs__(self) -> Vector:
        return Product(self, Signs(self))


@record
class Derived(Vector):
    vector: Vector

    def length(self) -> int:
        return self.vector.length()


@record
class Scaled(Vector):
    scale: float
    vector: Vector

    def length(self) -> int:
        return self.vector.length()

    def at(self, index: int) -> float:
        return self.scale * self.vector.at(index)

    def add_to(self, sink: Sink, scale: float) -> None:
        self.vector.add_to(sink, scale * self.scale)

    def add_once(self, sink: Sink, scale: float, work: Floats) -> None:
        self.vector.add_once(sink, scale * self.scale, work)

    def dot(self, other: Indexed) -> float:
        return self.scale * self.vector.dot(other)

    def factor(self) -> float:
        return self.scale

    def unscaled(self) -> Vector:
        return self.vector


@record
class Sum(Derived):
    other: Vector
    sign: float

    def at(self, index: int) -> float:
        return self.vector.at(index) + self.sign * self.other.at(index)

    def add_to(self, sink: Sink, scale: float) -> None:
        self.vector.add_to(sink, scale)
        self.other.add_to(sink, self.sign * scale)

    def dot(self, other: Indexed) -> float:
        return self.vector.dot(other) + self.sign * self.other.dot(other)


@record
class Product(Derived):
    """It visits only the entries of its first vector."""

    other: Indexed

    def at(self, index: int) -> float:
        return self.vector.at(index) * self.other.at(index)

    def add_to(self, sink: Sink, scale: float) -> None:
        self.vector.add_to(_Multiplying(sink, self.other), scale)

    def dot(self, other: Indexed) -> float:
        return self.vector.dot(Product(self.other, other))  # type: ignore[arg-type]


@record
class _Multiplying(Sink):
    sink: Sink
    factors: Indexed

    def add(self, index: int, amount: float) -> None:
        self.sink.add(index, amount * self.factors.at(index))


@record
class Power(Derived):
    exponent: float

    def at(self, index: int) -> float:
        return self.vector.at(index) ** float(self.exponent)


@record
class Exponential(Derived):
    base: float

    def at(self, index: int) -> float:
        return float(self.base) ** self.vector.at(index)


@record
class Signs(Derived):
    def at(self, index: int) -> float:
        return select(self.vector.at(index) < 0.0, -1.0, 1.0)


@record
class Mapped(Derived):
    function: Callable[[float], float]

    def at(self, index: int) -> float:
        return self.function(self.vector.at(index))


@record
class Filled(Vector):
    value: float
    size: int

    def length(self) -> int:
        return self.size

    def at(self, index: int) -> float:
        return self.value


@record
class FeatureVector(Vector):
    """x(s, a)"""

    coder: Encoder
    code: int
    action: int
    size: int

    def length(self) -> int:
        return self.size

    def at(self, index: int) -> float:
        return self.coder.value_at(self.code, self.action, index)

    def add_to(self, sink: Sink, scale: float) -> None:
        for k in range(self.coder.count(self.code, self.action)):
            index, value = self.coder.entry(self.code, self.action, k)
            sink.add(index, scale * value)

    def dot(self, other: Indexed) -> float:
        count = self.coder.count(self.code, self.action)
        whole = count - count % 4 if count >= MANY else 0
        a = b = c = d = -0.0  # Unlike +0, adding this changes nothing, so the compiler drops it.
        for k in range(0, whole, 4):
            a, b = a + self.term(k, other), b + self.term(k + 1, other)
            c, d = c + self.term(k + 2, other), d + self.term(k + 3, other)
        total = (a + b) + (c + d)
        for k in range(whole, count):
            total += self.term(k, other)
        return total

    def term(self, k: int, other: Indexed) -> float:
        index, value = self.coder.entry(self.code, self.action, k)
        return other.at(index) * value


@record
class Dense(Vector):
    values: Floats

    def length(self) -> int:
        return len(self.values)

    def at(self, index: int) -> float:
        return self.values[index]

    def add_to(self, sink: Sink, scale: float) -> None:
        values, factor = self.values, like(self.values, scale)
        for i in range(len(values)):
            sink.add(i, factor * values[i])


@record
class Into(Sink):
    """An array to sum a vector's terms in."""

    values: Floats

    def add(self, index: int, amount: float) -> None:
        self.values[index] += like(self.values, amount)

    def add_gradient(self, gradient: Streamed, scale: float) -> None:
        gradient.stream(Into(unchecked(self.values[0 : gradient.length()])), scale)


@record
class Itself(Vector):
    """The very weights that are being stepped."""

    weights: Indexed
    size: int

    def length(self) -> int:
        return self.size

    def at(self, index: int) -> float:
        return self.weights.at(index)

    def add_to(self, sink: Sink, scale: float) -> None:
        sink.add_itself(self, scale)
