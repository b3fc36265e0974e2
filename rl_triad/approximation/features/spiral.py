"""A non-linear approximator on which even on-policy TD diverges (Tsitsiklis & Van Roy 1997)."""

import math
from typing import ClassVar

import numpy as np

from rl_triad.approximation.copies import Copies
from rl_triad.approximation.features import Coding, Features
from rl_triad.approximation.features.finite import OneHot
from rl_triad.approximation.linear import Stored
from rl_triad.approximation.observations import AgentState, Observations
from rl_triad.approximation.protocols import Approximator, Encoder, WeightStore
from rl_triad.approximation.vectors import FeatureVector, Vector
from rl_triad.compiled import Floats, constant, kernel
from rl_triad.settings.fields import Number

OMEGA = math.sqrt(3) / 2
_A = np.array([10.0, -7.0, -3.0])
_Q = np.array([[1, 0.5, 1.5], [1.5, 1, 0.5], [0.5, 1.5, 1]])


class Spiral(Features):
    """The values of three states from one weight: v(θ) = exp(εθ)(a cos ωθ + (Qa/ω) sin ωθ)."""

    is_linear: ClassVar = False
    epsilon: Number = 0.05

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        if actions is not None or getattr(observations, "count", None) != 3:
            raise ValueError("the spiral gives the state values of three states")
        return Coding(OneHot(1), (1,), False, float(_A @ _A), is_sparse=False)

    def approximator(
        self, coder: Encoder, outputs: int, store: WeightStore, is_random: bool, batch: int
    ) -> Approximator:
        return SpiralValues(
            coder,
            1,
            np.zeros(1),
            store,
            Copies.of(1),
            self.epsilon,
            constant(_A),
            constant(_Q @ _A / OMEGA),
        )


@kernel
class SpiralValues(Stored):
    fits_lanes: ClassVar = False

    epsilon: float
    a: Floats
    b: Floats

    def value(self, s: AgentState, action: int = 0) -> float:
        return self.curve(self.a[s.code], self.b[s.code])

    def gradient(self, s: AgentState, action: int = 0) -> Vector:
        a, b = self.a[s.code], self.b[s.code]
        slope = self.curve(self.epsilon * a + OMEGA * b, self.epsilon * b - OMEGA * a)
        return slope * FeatureVector(self.coder, 0, 0, 1)

    def curve(self, a: float, b: float) -> float:
        theta = self.store.at(0)
        turn = OMEGA * theta
        return math.exp(self.epsilon * theta) * (a * math.cos(turn) + b * math.sin(turn))
