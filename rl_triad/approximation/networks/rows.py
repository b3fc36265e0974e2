"""Layers that are written for one row of numbers at a time: the activations, and layer norm."""

import math
from typing import ClassVar

import numpy as np

from rl_triad.approximation.vectors import Sink
from rl_triad.compiled import (
    Fixed,
    Flag,
    Floats,
    Rng,
    dot,
    kernel,
    like,
    select,
    tight,
    total,
    unchecked,
)

ZERO, ONE, FAR = np.float32(0), np.float32(1), np.float32(9)
Single = np.float32


@kernel
class RowLayer:
    """The base of layers. A subclass gives `forward` and `backward`, in single precision."""

    inputs: Fixed
    outputs: Fixed
    dw: Floats
    """Where a batch's gradient is summed: one number for each of its weights."""

    def randomise(self, w: Floats, rng: Rng) -> None:
        """Set the weights at the start of a run. They are 0 until then."""

    def forward(self, w: Floats, x: Floats, y: Floats) -> None:
        """Write the outputs y for the inputs x."""
        raise NotImplementedError

    def backward(self, w: Floats, x: Floats, y: Floats, dy: Floats, dx: Floats, dw: Floats) -> None:
        """From a loss's derivative by y, write that by x into dx, and add that by w to dw."""
        raise NotImplementedError

    @tight
    def forward_rows(self, w: Floats, x: Floats, y: Floats, rows: int) -> None:
        m, n = self.inputs, self.outputs
        for k in range(rows):
            self.forward(w, x[k * m : k * m + m], y[k * n : k * n + n])

    @tight
    def backward_rows(
        self, w: Floats, x: Floats, y: Floats, dy: Floats, dx: Floats, rows: int
    ) -> None:
        m, n, dw = self.inputs, self.outputs, unchecked(self.dw)
        for i in range(len(dw)):
            dw[i] = 0.0
        for k in range(rows):
            a, b = k * m, k * n
            self.backward(w, x[a : a + m], y[b : b + n], dy[b : b + n], dx[a : a + m], dw)

    def give_gradient(self, x: Floats, dy: Floats, rows: int, sink: Sink, start: int) -> None:
        for i in range(len(self.dw)):
            sink.add(start + i, self.dw[i])


@kernel
class Pointwise(RowLayer):
    """The base of activations. A subclass gives `value` and `slope`."""

    saved_as: ClassVar[dict[str, str]] = {}

    def value(self, x: Single) -> Single:
        raise NotImplementedError

    def slope(self, x: Single, y: Single) -> Single:
        """The derivative at x, where the value is y."""
        raise NotImplementedError

    def forward(self, w: Floats, x: Floats, y: Floats) -> None:
        for i in range(self.inputs):
            y[i] = self.value(x[i])

    def backward(self, w: Floats, x: Floats, y: Floats, dy: Floats, dx: Floats, dw: Floats) -> None:
        for i in range(self.inputs):
            dx[i] = dy[i] * self.slope(x[i], y[i])


@kernel
class Rectifier(Pointwise):
    def value(self, x: Single) -> Single:
        return ZERO if x < ZERO else x

    def slope(self, x: Single, y: Single) -> Single:
        return ONE if y > ZERO else ZERO


@kernel
class LeakyRectifier(Pointwise):
    leak: float

    def value(self, x: Single) -> Single:
        return x * self.slope(x, x)

    def slope(self, x: Single, y: Single) -> Single:
        return select(bool(y > ZERO), ONE, np.float32(self.leak))


def _half_angle(x: Single) -> tuple[Single, Single]:
    """sinh and cosh of x/2, up to a factor. Unlike the C library's functions, this vectorises.

    Lambert's continued fraction gives those of x/4. Past 9, tanh x rounds to 1.
    """
    u = np.float32(0.25) * (-FAR if x < -FAR else FAR if x > FAR else x)
    v = u * u
    s = u * (np.float32(135135) + v * (np.float32(17325) + v * (np.float32(378) + v)))
    c = np.float32(135135) + v * (np.float32(62370) + v * (np.float32(3150) + v * np.float32(28)))
    return (s + s) * c, s * s + c * c


def tanh(x: Single) -> Single:
    s, c = _half_angle(x)
    rise, gap = (s + s) * c, c - abs(s)
    return rise / (abs(rise) + gap * gap)  # That is s² + c², in a form that keeps it within ±1.


def logistic(x: Single) -> Single:
    s, c = _half_angle(np.float32(0.5) * x)
    return (c + s) * (c + s) / ((c + s) * (c + s) + (c - s) * (c - s))


@kernel
class Logistic(Pointwise):
    def value(self, x: Single) -> Single:
        return logistic(x)

    def slope(self, x: Single, y: Single) -> Single:
        return y * (ONE - y)


@kernel
class WeightedLogistic(Pointwise):
    def value(self, x: Single) -> Single:
        return x * logistic(x)

    def slope(self, x: Single, y: Single) -> Single:
        return y + logistic(x) * (ONE - y)


@kernel
class HyperbolicTangent(Pointwise):
    def value(self, x: Single) -> Single:
        return tanh(x)

    def slope(self, x: Single, y: Single) -> Single:
        return ONE - y * y


@kernel
class Normaliser(RowLayer):
    """Each `group` of numbers gets mean 0 and variance 1. Its weights are gains, then shifts."""

    saved_as: ClassVar[dict[str, str]] = {}

    group: Fixed
    is_affine: Flag
    epsilon: float
    normal: Floats

    def randomise(self, w: Floats, rng: Rng) -> None:
        for i in range(self.group if self.is_affine else 0):
            w[i] = 1.0

    def normalise(self, x: Floats, out: Floats) -> float:
        """Returns 1/σ."""
        share = like(x, 1.0 / self.group)
        mean = share * total(x)
        for i in range(self.group):
            out[i] = x[i] - mean
        scale = like(x, 1.0) / math.sqrt(share * dot(out, out) + like(x, self.epsilon))
        for i in range(self.group):
            out[i] *= scale
        return scale

    def forward(self, w: Floats, x: Floats, y: Floats) -> None:
        n = self.group
        for first in range(0, self.inputs, n):
            out = y[first : first + n]
            self.normalise(x[first : first + n], out)
            for i in range(n if self.is_affine else 0):
                out[i] = w[i] * out[i] + w[n + i]

    def backward(self, w: Floats, x: Floats, y: Floats, dy: Floats, dx: Floats, dw: Floats) -> None:
        n, normal = self.group, unchecked(self.normal)[0 : self.group]
        for first in range(0, self.inputs, n):
            scale = self.normalise(x[first : first + n], normal)
            given, out = dy[first : first + n], dx[first : first + n]
            for i in range(n):
                out[i] = given[i] * w[i] if self.is_affine else given[i]
            for i in range(n if self.is_affine else 0):
                dw[i] += given[i] * normal[i]
                dw[n + i] += given[i]
            share = like(x, 1.0 / n)
            mean, along = share * total(out), share * dot(out, normal)
            for i in range(n):
                out[i] = scale * (out[i] - mean - along * normal[i])
