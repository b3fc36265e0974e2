"""Features of vectors that are written out whole (Sutton & Barto 2018, section 9.5)."""

import math
from typing import ClassVar

import numpy as np
from gymnasium import spaces

from rl_triad.approximation import functions
from rl_triad.approximation.features.base import Coding, DenseCoder, Features, Matrix
from rl_triad.approximation.features.finite import matrix_coding
from rl_triad.approximation.functions import Function, UserFunction
from rl_triad.approximation.observations import Observations, States, Vectors
from rl_triad.compiled import Fixed, Flag, Floats, constant, interpreted, kernel
from rl_triad.settings.fields import Count, Numbers, Positive, Switch

MAX_FUNCTIONS = 1_000_000
MAX_TABULATED = 10_000_000
SLACK = 1e-5
"""A share of its range by which rounding may carry an observation past a bound."""


class OfVectors(Features):
    """The base of features of a Box. A discrete observation is a point on a line or grid."""

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        raise NotImplementedError

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        if isinstance(observations, Vectors):
            return self.vector_coding(observations, actions)
        return matrix_coding(self._rows(observations), observations, actions)

    def matrix(self, states: int) -> Matrix:
        return self._rows(States(spaces.Discrete(states)))

    def _rows(self, states: States) -> Matrix:
        from scipy.sparse import csr_array

        low, sizes = np.array(states.parts).T
        coding = self.vector_coding(
            Vectors(spaces.Box(low, low + sizes - 1, dtype=np.float64)), None
        )
        coder = interpreted(coding.coder)
        count = coder.count(0, 0)
        if states.count * count > MAX_TABULATED:
            raise ValueError(
                f"{states.count:,} states × {count:,} features is more than {MAX_TABULATED:,}"
            )
        entries = []
        for point in (low + np.indices(sizes).reshape(len(sizes), -1).T).tolist():
            code = coder.encode(point, 0)
            entries += [coder.entry(code, 0, k) for k in range(count)]
        column, value = np.array(entries).T
        places = np.arange(states.count).repeat(count), column.astype(int)
        return csr_array((value, places), (states.count, coding.size))


class Raw(OfVectors):
    """The observation's own numbers, and with `bias`, a 1 after them."""

    bias: Switch = True

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        size = vectors.dimensions + self.bias
        reach = np.abs(np.array(vectors.usual_range, float)).max(0)
        squared_norm = float((np.where(reach < 1e30, reach, 1) ** 2).sum() + self.bias)
        return RawCoder.coding(size, actions, vectors.dimensions, squared_norm=squared_norm)


@kernel
class RawCoder(DenseCoder):
    dimensions: Fixed

    def write(self, observation: Floats, features: Floats) -> None:
        features[self.size - 1] = 1.0  # The bias, if there is room for one.
        for d in range(self.dimensions):
            features[d] = observation[d]


class FunctionFeatures(OfVectors):
    function: UserFunction

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        points, results = functions.sampled(self.function, vectors, "features")
        if results.ndim > 2:
            raise ValueError("on a Box, the function for features must give a flat list of numbers")
        function = functions.as_kernel(self.function, vectors, points, results)
        size = results[0].size
        squared_norm = float(np.nanmax((results.reshape(-1, size) ** 2).sum(1))) or 1.0
        return FunctionCoder.coding(size, actions, function, squared_norm=squared_norm)


@kernel
class FunctionCoder(DenseCoder):
    function: Function

    def write(self, observation: Floats, features: Floats) -> None:
        self.function.apply(observation, features)


class _Basis(OfVectors):
    """Every product of one function for each dimension, on the range scaled to 0 to 1."""

    sequences: ClassVar = ("low", "high")

    low: Numbers = None
    high: Numbers = None

    def _coding(self, vectors: Vectors, actions: int | None, terms: int, width: float) -> Coding:
        name = type(self).__name__
        low, high = vectors.bounds(self.low, self.high, name)
        size = terms ** len(low)
        if size > MAX_FUNCTIONS:
            raise ValueError(
                f"{name} needs {terms}^{len(low)} features here, and the limit is {MAX_FUNCTIONS:,}"
            )
        grid = len(low), terms, not width, width, constant(low), constant(1 / (high - low))
        return ProductCoder.coding(
            size, actions, *grid, np.zeros(size), squared_norm=self._squared_norm(len(low))
        )

    def _squared_norm(self, dimensions: int) -> float:
        raise NotImplementedError


class Fourier(_Basis):
    """cos(π c·s), for every c in {0, ..., `order`} to the power of the dimensions."""

    positional: ClassVar = ("order",)
    order: Count = 3

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        return self._coding(vectors, actions, self.order + 1, 0.0)

    def _squared_norm(self, dimensions: int) -> float:
        return float((self.order + 1) ** dimensions)


class RBF(_Basis):
    """exp(−‖s − c‖²/2σ²), on a grid of `centers` a side. σ is `width` times their spacing."""

    positional: ClassVar = ("centers",)
    centers: Count = 8
    width: Positive = 0.75

    def vector_coding(self, vectors: Vectors, actions: int | None) -> Coding:
        return self._coding(vectors, actions, self.centers, self.width)

    def _squared_norm(self, dimensions: int) -> float:
        distance = np.arange(self.centers) - self.centers // 2
        return np.exp(-((distance / self.width) ** 2)).sum() ** dimensions


@kernel
class ProductCoder(DenseCoder):
    """Builds the features a dimension at a time, so each costs a product and not a cosine."""

    dimensions: Fixed
    terms: Fixed
    is_fourier: Flag
    width: float
    low: Floats
    scale: Floats
    imaginary: Floats
    """cos(π c·s) is the real part of the product of exp(iπ c_d s_d)."""

    def is_outside(self, observation: Floats) -> bool:
        outside = False
        for d in range(self.dimensions):
            outside |= abs((observation[d] - self.low[d]) * self.scale[d] - 0.5) > 0.5 + SLACK
        return outside

    def write(self, observation: Floats, features: Floats) -> None:
        real, imaginary = features, self.imaginary
        real[0], imaginary[0] = 1.0, 0.0
        done = 1
        for d in range(self.dimensions - 1, -1, -1):
            s = min(max((observation[d] - self.low[d]) * self.scale[d], 0.0), 1.0)
            if self.is_fourier:
                cos, sin = math.cos(math.pi * s), math.sin(math.pi * s)
                for k in range(done, done * self.terms, done):
                    x, y = real[k - done : k], imaginary[k - done : k]
                    _turn(x, y, cos, sin, real[k : k + done], imaginary[k : k + done])
            else:
                for center in range(self.terms - 1, -1, -1):
                    bump = math.exp(-0.5 * ((s * (self.terms - 1) - center) / self.width) ** 2)
                    for k in range(done):
                        real[center * done + k] = real[k] * bump
            done *= self.terms


def _turn(x: Floats, y: Floats, cos: float, sin: float, new_x: Floats, new_y: Floats) -> None:
    for k in range(len(x)):
        new_x[k], new_y[k] = x[k] * cos - y[k] * sin, x[k] * sin + y[k] * cos
