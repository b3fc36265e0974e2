"""Vectors in weight space that are never written out, so `δ * z - c * x` reads as written.

A vector can `add_to(sink, scale)`, by calling `sink.add(index, amount)` for its non-zero entries,
and most can `dot(weights)`, by calling `weights.at(index)`.
"""

from typing import Any

from rl_triad.compiled import Floats, like, record


class Vector:
    def add_to(self, sink: Any, scale: float) -> None:
        raise NotImplementedError

    def dot(self, weights: Any) -> float:
        raise NotImplementedError

    def __rmul__(self, scale: float) -> "Scaled":
        return Scaled(scale, self)

    __mul__ = __rmul__

    def __truediv__(self, divisor: float) -> "Scaled":
        return Scaled(1.0 / divisor, self)

    def __add__(self, other: "Vector") -> "Sum":
        return Sum(self, other, 1.0)

    def __sub__(self, other: "Vector") -> "Sum":
        return Sum(self, other, -1.0)


@record
class Scaled(Vector):
    scale: float
    vector: Vector

    def add_to(self, sink: Any, scale: float) -> None:
        self.vector.add_to(sink, scale * self.scale)

    def dot(self, weights: Any) -> float:
        return self.scale * self.vector.dot(weights)


@record
class Sum(Vector):
    left: Vector
    right: Vector
    sign: float

    def add_to(self, sink: Any, scale: float) -> None:
        self.left.add_to(sink, scale)
        self.right.add_to(sink, self.sign * scale)

    def dot(self, weights: Any) -> float:
        return self.left.dot(weights) + self.sign * self.right.dot(weights)


@record
class FeatureVector(Vector):
    """x(s, a)"""

    coder: Any
    code: int
    action: int

    def add_to(self, sink: Any, scale: float) -> None:
        for k in range(self.coder.count(self.code, self.action)):
            index, value = self.coder.entry(self.code, self.action, k)
            sink.add(index, scale * value)

    def dot(self, weights: Any) -> float:
        total = -0.0  # Unlike +0, adding this changes nothing, so the compiler drops it.
        for k in range(self.coder.count(self.code, self.action)):
            index, value = self.coder.entry(self.code, self.action, k)
            total += weights.at(index) * value
        return total


@record
class MeanGradient(Vector):
    """Σ π(a|s) ∇q(s, a)"""

    q: Any
    sight: Any
    probabilities: Floats

    def add_to(self, sink: Any, scale: float) -> None:
        for action in range(self.q.actions):
            if self.probabilities[action]:
                self.q.gradient(self.sight, action).add_to(sink, scale * self.probabilities[action])


@record
class Dense(Vector):
    values: Floats

    def add_to(self, sink: Any, scale: float) -> None:
        values, factor = self.values, like(self.values, scale)
        for i in range(len(values)):
            sink.add(i, factor * values[i])


@record
class Itself(Vector):
    """The very weights that are being stepped. It must be the first term of a direction."""

    def add_to(self, sink: Any, scale: float) -> None:
        sink.add_itself(scale)
