"""The linear approximator. A table is the case of one-hot features."""

from typing import Any

from rl_triad.approximation.observations import Sight
from rl_triad.approximation.vectors import FeatureVector, Vector
from rl_triad.compiled import Fixed, Floats, Reals, kernel


@kernel
class Linear:
    """v(s) = w·x(s), or q(s, a) = w·x(s, a)."""

    coder: Any
    store: Any
    actions: Fixed
    scratch: Reals

    def value(self, sight: Sight, action: int = 0) -> float:
        return FeatureVector(self.coder, sight.code, action).dot(self.store)

    def values(self, sight: Sight) -> Floats:
        """The value of every action. The next call overwrites them."""
        for action in range(self.actions):
            self.scratch[action] = self.value(sight, action)
        return self.scratch

    def gradient(self, sight: Sight, action: int = 0) -> Vector:
        return FeatureVector(self.coder, sight.code, action)

    def dot(self, vector: Vector) -> float:
        return vector.dot(self.store)

    def step(self, alpha: float, direction: Vector) -> None:
        self.store.step(alpha, direction)

    def snapshot(self) -> Floats:
        return self.store.snapshot()

    def peak(self) -> float:
        return self.store.peak()
