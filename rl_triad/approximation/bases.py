"""Smooth features: the Fourier basis and radial basis functions (Sutton & Barto 2018, 9.5)."""

import math
from typing import Any, ClassVar

import numpy as np

from rl_triad.approximation.features import SLOTS, Coding, Features, weight_shape
from rl_triad.approximation.observations import Observations
from rl_triad.compiled import Fixed, Flag, Floats, constant, kernel
from rl_triad.settings.fields import Count, Numbers, Positive

MAX_FUNCTIONS = 1_000_000


class _Basis(Features):
    """Every product of one function for each dimension, on the range scaled to 0 to 1."""

    sequences: ClassVar = ("low", "high")
    low: Numbers = None
    high: Numbers = None

    def _coding(
        self, observations: Observations, actions: int | None, terms: int, width: float
    ) -> Coding:
        name = type(self).__name__
        low, high = self.vectors(observations).bounds(self.low, self.high, name)
        size = terms ** len(low)
        if size > MAX_FUNCTIONS:
            raise ValueError(
                f"{name} needs {terms}^{len(low)} features here, and the limit is {MAX_FUNCTIONS:,}"
            )
        coder = ProductCoder(
            actions or 1,
            len(low),
            terms,
            size,
            not width,
            width,
            constant(low),
            constant(1 / (high - low)),
            np.zeros(SLOTS * size),
            np.zeros(size),
        )
        return Coding(coder, weight_shape(size, actions), False, self._squared_norm(len(low)))

    def _squared_norm(self, dimensions: int) -> Any:
        raise NotImplementedError


class Fourier(_Basis):
    """cos(π c·s), for every c in {0, ..., `order`} to the power of the dimensions."""

    positional: ClassVar = ("order",)
    order: Count = 3

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        return self._coding(observations, actions, self.order + 1, 0.0)

    def _squared_norm(self, dimensions: int) -> float:
        return float((self.order + 1) ** dimensions)


class RBF(_Basis):
    """exp(−‖s − c‖²/2σ²), on a grid of `centers` a side. σ is `width` times their spacing."""

    positional: ClassVar = ("centers",)
    centers: Count = 8
    width: Positive = 0.75

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        return self._coding(observations, actions, self.centers, self.width)

    def _squared_norm(self, dimensions: int) -> Any:
        distance = np.arange(self.centers) - self.centers // 2
        return np.exp(-((distance / self.width) ** 2)).sum() ** dimensions


@kernel
class ProductCoder:
    """Builds the features a dimension at a time, so each costs a product and not a cosine."""

    actions: Fixed
    dimensions: Fixed
    terms: Fixed
    size: Fixed
    is_fourier: Flag
    width: float
    low: Floats
    scale: Floats
    real: Floats
    imaginary: Floats
    """cos(π c·s) is the real part of the product of exp(iπ c_d s_d)."""

    def encode(self, observation: Floats, slot: int) -> int:
        code = slot * self.size
        real, imaginary = self.real[code : code + self.size], self.imaginary
        real[0], imaginary[0] = 1.0, 0.0
        done = 1
        for d in range(self.dimensions - 1, -1, -1):
            s = min(max((observation[d] - self.low[d]) * self.scale[d], 0.0), 1.0)
            if self.is_fourier:
                cos, sin = math.cos(math.pi * s), math.sin(math.pi * s)
                for k in range(done * (self.terms - 1)):
                    real[done + k] = real[k] * cos - imaginary[k] * sin
                    imaginary[done + k] = real[k] * sin + imaginary[k] * cos
            else:
                for center in range(self.terms - 1, -1, -1):
                    bump = math.exp(-0.5 * ((s * (self.terms - 1) - center) / self.width) ** 2)
                    for k in range(done):
                        real[center * done + k] = real[k] * bump
            done *= self.terms
        return code

    def count(self, code: int, action: int) -> int:
        return self.size

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        return k * self.actions + action, self.real[code + k]
