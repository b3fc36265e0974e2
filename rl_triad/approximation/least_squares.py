"""Weights that solve Aw = b, where A and b are sums over experience."""

from typing import ClassVar

import numpy as np

from rl_triad.approximation.vectors import Into, Sink, Vector
from rl_triad.compiled import Floats, blank, kernel, larger_magnitude, record

MAX_WEIGHTS = 4096


def eliminate(M: Floats, n: int, smallest_pivot: float) -> bool:
    """Solve [A | b], n rows of n + 1, leaving x in place of b. False if A is singular."""
    width = n + 1
    for i in range(n):
        pivot = i
        for j in range(i + 1, n):
            if abs(M[j * width + i]) > abs(M[pivot * width + i]):
                pivot = j
        if not abs(M[pivot * width + i]) > smallest_pivot:
            return False
        row, other = M[i * width : (i + 1) * width], M[pivot * width : (pivot + 1) * width]
        if pivot != i:
            for k in range(i, width):
                row[k], other[k] = other[k], row[k]
        for j in range(i + 1, n):
            other = M[j * width : (j + 1) * width]
            if other[i]:  # Tables leave most rows alone.
                factor = other[i] / row[i]
                for k in range(i, width):
                    other[k] -= factor * row[k]
    for i in range(n - 1, -1, -1):
        total = M[i * width + n]
        for k in range(i + 1, n):
            total -= M[i * width + k] * M[k * width + n]
        M[i * width + n] = total / M[i * width + i]
    return True


@kernel
class System:
    """(A + εI)w = b + εw₀. What the data leave open, as with redundant features, stays at w₀."""

    saved_as: ClassVar = {
        "initial": "prior",
        "sums": "sums",
        "values": "weights",
        "is_solved": "is_solved",
    }
    fits_lanes: ClassVar = False

    size: int
    ridge: float
    initial: Floats
    sums: Floats
    """[A | b]"""
    work: Floats
    values: Floats
    is_solved: bool = True

    def include(self, z: Vector, difference: Vector, reward: float) -> None:
        """A += z differenceᵀ, b += z reward"""
        z.add_to(_Rows(self, difference, reward), 1.0)
        self.is_solved = False

    def clear(self) -> None:
        for k in range(len(self.sums)):
            self.sums[k] = 0.0

    def solve(self) -> float:
        """Returns how far the weights moved."""
        n, work, moved = self.size, self.work, 0.0
        for k in range(len(work)):
            work[k] = self.sums[k]
        for i in range(n):
            work[i * (n + 1) + i] += self.ridge
            work[i * (n + 1) + n] += self.ridge * self.initial[i]
        if eliminate(work, n, 0.0):
            for i in range(n):
                moved = max(moved, abs(work[i * (n + 1) + n] - self.values[i]))
                self.values[i] = work[i * (n + 1) + n]
        self.is_solved = True
        return moved

    def at(self, index: int) -> float:
        return self.snapshot()[index]

    def put(self, index: int, value: float) -> None:
        raise ValueError("least-squares weights are solved for, and cannot be set")

    def step(self, alpha: float, direction: Vector) -> None:
        self.put(0, 0.0)

    def snapshot(self) -> Floats:
        if not self.is_solved:
            self.solve()
        return self.values

    def peak(self) -> float:
        """Of the present solution: an earlier one, from less data, leaves no mark on it."""
        weights, largest = self.snapshot(), 0.0
        for i in range(self.size):
            largest = larger_magnitude(largest, weights[i])
        return largest


@record
class _Rows(Sink):
    system: System
    difference: Vector
    reward: float

    def add(self, index: int, amount: float) -> None:
        width = self.system.size + 1
        row = self.system.sums[index * width : (index + 1) * width]
        self.difference.add_to(Into(row), amount)
        row[width - 1] += amount * self.reward


def system(initial: Floats, ridge: float) -> System:
    n = initial.size
    if n > MAX_WEIGHTS:
        raise ValueError(
            f"least squares costs the square of the {n:,} weights, and is for at most "
            f"{MAX_WEIGHTS:,}; give fewer features"
        )
    entries = n * (n + 1)
    return System(n, ridge, initial.flatten(), np.zeros(entries), blank(entries), initial.flatten())
