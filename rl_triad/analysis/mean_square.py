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
PRECISION = 1e-6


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
    spreading = (1 + guess * typical) * np.eye(t.nodes) - moves[1:] - np.outer(t.start, moves[0])
    spreading = np.linalg.solve(spreading, np.eye(t.nodes) - d[:, None])
    triangle, U = linalg.schur(-slow.mean)
    source = np.tile(np.eye(size), (t.nodes, 1, 1))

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

        Q, residual = _solve(lambda Q: Q - steps.advance(Q, alpha), rough_inverse, source)
        noise = abs(alpha * np.vdot(Q.sum(0), slow.mean_square))
        if residual < 0.5:  # Then Q − TQ is positive, which is all that the test needs.
            return (1 if _is_positive(Q) else -1) / noise
        if residual < 1e-13 * np.linalg.norm(Q) and noise * abs(margin(low)) > 1 / PRECISION:
            return 0.0
        raise Unsolved

    low = high = guess
    while margin(low) < 0:
        low, high = low / 2, low
        if low < 1e-12 * guess:
            return 0.0
    while margin(high) > 0:
        low, high = high, high * 1.5
        if high > 1e12 * guess:
            return np.inf
    return _root(margin, low, high)


def _root(f: Callable[[float], float], low: float, high: float) -> float:
    """By secants, with a bisection whenever one leaves the bracket or gains too little."""
    last, here, stride = low, high, np.inf
    while high - low > PRECISION * low and f(here):
        slope = (f(here) - f(last)) / (here - last)
        guess = here - f(here) / slope if slope else np.nan
        if low <= guess <= high and abs(guess - here) < PRECISION * low > stride / 1000:
            return float(guess)
        if not (low < guess < high and abs(guess - here) < stride):
            guess = (low + high) / 2
        last, here, stride = here, guess, abs(guess - here)
        low, high = (here, high) if f(here) > 0 else (low, here)
    return float(here)


def _is_positive(Q: Floats) -> bool:
    try:
        np.linalg.cholesky(Q)
    except np.linalg.LinAlgError:
        return False
    return True


def _solve(
    apply: Callable[[Floats], Floats], rough_inverse: Callable[[Floats], Floats], b: Floats
) -> tuple[Floats, float]:
    """Restarted GMRES. Returns the solution, and the size of its residual."""
    most = min(300, MAX_BASIS // b.size)
    x, residual, size = np.zeros_like(b), b, float(np.linalg.norm(b))
    enough = 1e-4 * size
    basis, H = np.empty((most + 1, b.size)), np.zeros((most + 1, most))
    for _ in range(8):
        basis[0], null = residual.ravel() / size, np.ones(most + 1)
        for k in range(most):
            v, known = apply(rough_inverse(basis[k].reshape(b.shape))).ravel(), basis[: k + 1]
            H[:, k] = 0
            for _ in range(2):  # Once is not enough to keep the basis orthogonal.
                overlap = known @ v
                v -= overlap @ known
                H[: k + 1, k] += overlap
            H[k + 1, k] = length = np.linalg.norm(v)
            if length <= 1e-14 * np.abs(H[:, k]).max():
                break
            basis[k + 1], null[k + 1] = v / length, -null[: k + 1] @ H[: k + 1, k] / length
            if size < enough * np.linalg.norm(null[: k + 2]):
                break
        y = np.linalg.lstsq(H[: k + 2, : k + 1], size * np.eye(k + 2)[0], rcond=1e-15)[0]
        x = x + rough_inverse((y @ basis[: k + 1]).reshape(b.shape))
        residual = b - apply(x)
        size, before = float(np.linalg.norm(residual)), size
        if size < 2 * enough or size > before / 2:
            break
    return x, size
