"""The optimizers' kernels. Those that treat each weight alone take a direction in one pass."""

import math
from typing import ClassVar

from rl_triad.approximation.vectors import Into, Sink, Vector
from rl_triad.approximation.weights import StoredVector, Weights
from rl_triad.compiled import Floats, Reals, anywhere, kernel, like, record, select, unchecked


@record
class _Moment:
    """A running mean for each weight."""

    values: Floats
    keep: float
    gain: float

    def after(self, index: int, sample: float) -> float:
        mean = self.values[index] = self.keep * self.values[index] + self.gain * sample
        return mean


@kernel
class AdaptiveStep:
    saved_as: ClassVar = {"squares": "second_moment"}
    takes_lanes: ClassVar = True

    g: Reals
    squares: Reals
    keep: float
    gain: float
    epsilon: float

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        g = self.g
        squares = _Moment(unchecked(self.squares), like(g, self.keep), like(g, self.gain))
        sink = _Adaptive(weights.sink(), squares, like(g, alpha), like(g, self.epsilon))
        direction.add_once(sink, 1.0, g)


@record
class _Adaptive(Sink):
    weights: Sink
    squares: _Moment
    rate: float
    epsilon: float

    def add(self, index: int, amount: float) -> None:
        square = self.squares.after(index, amount * amount)
        self.weights.add(index, self.rate * amount / (math.sqrt(square) + self.epsilon))


@kernel
class AdamStep:
    saved_as: ClassVar = {
        "means": "first_moment",
        "squares": "second_moment",
        "mean_weight": "first_moment_weight",
        "square_weight": "second_moment_weight",
    }
    takes_lanes: ClassVar = True

    g: Reals
    means: Reals
    squares: Reals
    beta1: float
    beta2: float
    epsilon: float
    mean_weight: float = 0.0
    """1 − β₁ᵗ"""
    square_weight: float = 0.0
    """1 − β₂ᵗ"""

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        g = self.g
        self.mean_weight = self.beta1 * self.mean_weight + (1.0 - self.beta1)
        self.square_weight = self.beta2 * self.square_weight + (1.0 - self.beta2)
        sink = _Adam(
            weights.sink(),
            _Moment(unchecked(self.means), like(g, self.beta1), like(g, 1.0 - self.beta1)),
            _Moment(unchecked(self.squares), like(g, self.beta2), like(g, 1.0 - self.beta2)),
            like(g, alpha / self.mean_weight),
            like(g, 1 / self.square_weight),
            like(g, self.epsilon),
        )
        direction.add_once(sink, 1.0, g)


@record
class _Adam(Sink):
    weights: Sink
    means: _Moment
    squares: _Moment
    rate: float
    unbias: float
    epsilon: float

    def add(self, index: int, amount: float) -> None:
        mean, square = self.means.after(index, amount), self.squares.after(index, amount * amount)
        self.weights.add(index, self.rate * mean / (math.sqrt(square * self.unbias) + self.epsilon))


@kernel
class MaxPropStep:
    saved_as: ClassVar = {"peaks": "peaks"}
    takes_lanes: ClassVar = True

    g: Reals
    peaks: Reals
    beta: float
    epsilon: float

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        g = self.g
        beta, rate, epsilon = like(g, self.beta), like(g, alpha), like(g, self.epsilon)
        sink = _MaxProp(weights.sink(), unchecked(self.peaks), beta, rate, epsilon)
        direction.add_once(sink, 1.0, g)


@record
class _MaxProp(Sink):
    weights: Sink
    peaks: Floats
    beta: float
    rate: float
    epsilon: float

    def add(self, index: int, amount: float) -> None:
        faded = self.beta * self.peaks[index]
        peak = self.peaks[index] = select(faded > abs(amount), faded, abs(amount))
        self.weights.add(index, self.rate * amount / (peak + self.epsilon))


@kernel
class IDBDStep:
    saved_as: ClassVar = {"gains": "gains", "h": "h"}
    takes_lanes: ClassVar = True

    x: Reals
    gains: StoredVector
    """αᵢ/α"""
    h: StoredVector
    theta: float

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        delta, x, gains, h = direction.factor(), self.x, self.gains.values, self.h.values
        direction.unscaled().add_to(Into(x), 1.0)
        for i in range(len(x)):
            if anywhere(x[i] != 0.0):
                gains[i] *= math.exp(self.theta * delta * x[i] * h[i])
                size = alpha * gains[i]
                weights.add(i, size * delta * x[i])
                h[i] = h[i] * max(0.0, 1.0 - size * x[i] * x[i]) + size * delta * x[i]
                x[i] = 0.0


@kernel
class AutostepStep:
    saved_as: ClassVar = {"gains": "gains", "h": "h", "v": "v"}
    takes_lanes: ClassVar = True

    x: Reals
    gains: StoredVector
    h: StoredVector
    v: StoredVector
    mu: float
    tau: float

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        delta, x = direction.factor(), self.x
        gains, h, v = self.gains.values, self.h.values, self.v.values
        direction.unscaled().add_to(Into(x), 1.0)
        effective = 0.0
        for i in range(len(x)):
            if anywhere(x[i] != 0.0):
                pull, reach = delta * x[i] * h[i], alpha * x[i] * x[i]
                v[i] = max(abs(pull), v[i] + gains[i] * reach / self.tau * (abs(pull) - v[i]))
                gains[i] *= math.exp(self.mu * pull / select(v[i] != 0.0, v[i], 1.0))
                effective += gains[i] * reach
        excess = max(effective, 1.0)
        for i in range(len(x)):
            gains[i] /= excess
            size = alpha * gains[i]
            weights.add(i, size * delta * x[i])
            h[i] = h[i] * (1.0 - size * x[i] * x[i]) + size * delta * x[i]
            x[i] = 0.0


@kernel
class BoundedStep:
    saved_as: ClassVar[dict[str, str]] = {}
    takes_lanes: ClassVar = True

    kappa: float

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None:
        delta, z = direction.factor(), direction.unscaled()
        excess = alpha * self.kappa * max(1.0, abs(delta)) * z.norm(1)
        weights.step(alpha / max(1.0, excess), direction)
