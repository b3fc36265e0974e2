"""The step size past which the weights' second moment grows without bound.

The moments follow Q ← TQ. Since T keeps positive matrices positive, they shrink from every start
exactly when Q = TQ + I has a positive solution. That solution has a pole at the limit.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import linalg

from rl_triad.analysis.moments import Steps
from rl_triad.analysis.task import dense
from rl_triad.compiled import Floats

MAX_NODES = 2000
MAX_BASIS = 40_000_000
"""The most numbers that the iterative solver keeps."""
MAX_WORK = 10**10
"""The most that it reads in all. Only large problems that mix slowly need more."""
MAX_FAILURES = 20
PRECISION = 1e-6

Operator = Callable[[Floats], Floats]


class Unsolved(ValueError):
    """The moments are too ill-conditioned for the solver."""


def mean_square_limit(steps_at: Callable[[float], Steps], slow: Steps) -> float:
    """`slow` has the steps as α falls to 0, which must be stable in the mean."""
    size, t = len(slow.shared), slow.transitions
    if t.nodes > MAX_NODES:
        raise Unsolved
    moves = dense(slow.onward)
    d = t.node_shares
    typical = float(-np.trace(slow.mean)) / size
    guess = 2 * size * typical / float(np.trace(slow.mean_square))
    # The solver's rough inverse: moments spread among nodes as the chain does, and their sum
    # decays as the mean update says.
    leaking = (1 + guess * typical) * np.eye(t.nodes) - moves[1:] - np.outer(t.start, moves[0])
    spreading = np.linalg.solve(leaking, np.eye(t.nodes) - d[:, None])
    triangle, U = linalg.schur(-slow.mean)
    solver = _Solver(np.tile(np.eye(size), (t.nodes, 1, 1)))

    @cache
    def margin(alpha: float) -> float:
        """Positive below the limit, and passing smoothly through 0 at it."""
        steps = steps_at(alpha)

        def rough_inverse(R: Floats) -> Floats:
            total, scale, _ = linalg.lapack.dtrsyl(
                triangle, triangle, U.T @ R.sum(0) @ U, tranb="T"
            )
            total = U @ (total + total.T) @ U.T / (2 * scale * alpha)
            return (spreading @ R.reshape(len(R), -1)).reshape(R.shape) + d[:, None, None] * total

        Q, residual = solver.solve(lambda Q: Q - steps.advance(Q, alpha), rough_inverse)
        noise = abs(alpha * np.vdot(Q.sum(0), slow.mean_square))
        if residual < 0.5:  # Then Q − TQ is positive, which is all that the test needs.
            return (1 if _is_positive(Q) else -1) / noise
        unsolved.append(alpha)
        if len(unsolved) > MAX_FAILURES:
            raise Unsolved
        return np.nan

    unsolved: list[float] = []
    low = high = guess / 2
    while not margin(low) > 0:
        low, high = low / 2, low
        if low < 1e-12 * guess:
            return 0.0
    while margin(high) > 0:
        low, high = high, high * 1.5
        if high > 1e12 * guess:
            return np.inf
    return _root(margin, low, high)


def _root(f: Callable[[float], float], low: float, high: float) -> float:
    """By secants, with a bisection whenever one leaves the bracket or gains too little.

    `f` is NaN where the solver fails, as it may far past the root, or right at it.
    """
    last, here, stride = low, high, np.inf
    while high - low > PRECISION * low:
        slope = (f(here) - f(last)) / (here - last)
        guess = here - f(here) / slope if slope else np.nan
        is_inside = low <= guess <= high
        if is_inside and abs(guess - here) < PRECISION * low and stride < 1000 * PRECISION * low:
            return float(guess)
        if not (low < guess < high and abs(guess - here) < stride):
            guess = (low + high) / 2
        stride = abs(guess - here)
        for width in (10 * PRECISION, 1000 * PRECISION) if np.isnan(f(guess)) else ():
            if f(guess * (1 - width)) > 0 > f(guess * (1 + width)):
                return float(guess)
        low, high = (guess, high) if f(guess) > 0 else (low, guess)
        last, here = (last if np.isnan(f(here)) else here), guess
    if np.isnan(f(high)):
        raise Unsolved
    return float(low)


def _is_positive(Q: Floats) -> bool:
    try:
        np.linalg.cholesky(Q)
    except np.linalg.LinAlgError:
        return False
    return True


class _Solver:
    """Restarted GMRES on stacks of symmetric matrices, with one budget for all its solves."""

    def __init__(self, b: Floats) -> None:
        self.b, self.work = b, 0
        size = b.shape[-1]
        rows, columns = np.triu_indices(size)
        self.upper, self.places = rows * size + columns, np.zeros((size, size), int)
        self.places[rows, columns] = self.places[columns, rows] = np.arange(len(rows))

    def packed(self, Q: Floats) -> Floats:
        return Q.reshape(len(Q), -1).take(self.upper, 1).ravel()

    def unpacked(self, v: Floats) -> Floats:
        return v.reshape(len(self.b), -1).take(self.places, 1)

    def solve(self, apply: Operator, rough_inverse: Operator) -> tuple[Floats, float]:
        """The solution, and the size of its largest residual matrix."""
        x, residual = np.zeros_like(self.b), self.b
        enough, before = 1e-4 * float(np.linalg.norm(self.b)), np.inf
        while 2 * enough < (size := float(np.linalg.norm(residual))) < before / 2:
            found = self._cycle(lambda Q: apply(rough_inverse(Q)), self.packed(residual), enough)
            x = x + rough_inverse(found)
            residual, before = self.b - apply(x), size
        return x, float(np.linalg.norm(residual, axis=(1, 2)).max())

    def _cycle(self, apply: Operator, r: Floats, enough: float) -> Floats:
        most, size = min(500, MAX_BASIS // r.size), np.linalg.norm(r)
        basis, H = np.empty((most + 1, r.size)), np.zeros((most + 1, most))
        basis[0], null = r / size, np.ones(most + 1)
        for k in range(most):
            self.work += (k + 50) * r.size
            if self.work > MAX_WORK:
                raise Unsolved
            v, known = self.packed(apply(self.unpacked(basis[k]))), basis[: k + 1]
            for _ in range(2):  # Again only if rounding may have spoilt the first.
                overlap = known @ v
                v -= overlap @ known
                H[: k + 1, k] += overlap
                H[k + 1, k] = length = np.linalg.norm(v)
                if length > 0.05 * np.abs(overlap).max():
                    break
            if length <= 1e-14 * np.abs(H[:, k]).max():
                break
            basis[k + 1], null[k + 1] = v / length, -null[: k + 1] @ H[: k + 1, k] / length
            if size < enough * np.linalg.norm(null[: k + 2]):
                break
        y = np.linalg.lstsq(H[: k + 2, : k + 1], size * np.eye(k + 2)[0], rcond=1e-15)[0]
        return self.unpacked(y @ basis[: k + 1])
