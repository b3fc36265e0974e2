"""Step-size limits from how fast the weights grow in runs with no rewards.

A linear rule's runs diverge almost surely once log ‖u‖ rises in the long run (its top Lyapunov
exponent is positive). Well before that, they have bursts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Floats, Ints

Growth = Callable[[Floats], Floats]
"""From some step sizes to log ‖u‖, as (step size, batch, time)."""

RISE = 1.0
"""A batch grows if its log size rises by more than this. Directions at rest stay under it."""
BURST = 10.0
"""Runs are calm while the weights never swell more than this many times."""
SPAN = 1e9
"""A limit is sought within this factor of the first guess."""


class Estimate(NamedTuple):
    value: float
    error: float = 0.0
    """The standard error; 0 if it is exact."""


def almost_sure_limit(growth: Growth, guess: float, at_once: int) -> Estimate:
    def rise(alphas: Floats) -> Floats:
        logs = growth(alphas)
        return logs[..., -1] - logs[..., 0] - RISE + 1e30 * (logs[..., -1] >= 1e30)

    return _crossing(rise, guess, at_once, overshoot=RISE)


def calm_limit(growth: Growth, guess: float) -> Estimate:
    """The step size at which the first burst appears, in any batch."""

    def excess(alphas: Floats) -> Floats:
        logs = growth(alphas)
        bursts = (logs - np.minimum.accumulate(logs, -1)).max(-1)
        bursts += bursts.max(-1, keepdims=True) - bursts.mean(-1, keepdims=True)
        return bursts - np.log(BURST) + 1e30 * (logs[..., -1] >= 1e30)

    return _crossing(excess, guess, 1)


def _crossing(
    measure: Callable[[Floats], Floats], guess: float, at_once: int, overshoot: float = 0.0
) -> Estimate:
    """Where the mean of a measure, which has one value for each batch, first rises through 0.

    With an `overshoot`, its rise is followed back to where it would have been that much less.
    """
    found: dict[float, Floats] = {}

    def bracket(alphas: Floats) -> tuple[float, float]:
        found.update(zip(alphas.tolist(), measure(alphas), strict=True))
        high = min((alpha for alpha in found if found[alpha].mean() > 0), default=np.inf)
        return max((alpha for alpha in found if alpha < high), default=0.0), high

    ladder = 2 ** (np.arange(1, at_once + 1) / min(2, at_once))
    low, high = bracket(guess * ladder / ladder[0])
    while not 0 < low < high < np.inf:
        if not guess / SPAN < (low or high) < guess * SPAN:
            return Estimate(np.inf if low else 0.0)
        low, high = bracket(low * ladder if low else high / ladder)
    while high > 1.05 * low:
        low, high = bracket(np.geomspace(low, high, at_once + 2)[1:-1])
    below, above = found[low].mean(), found[high].mean()
    value = low + (high - low) * below / (below - above)
    # Each batch crosses at a step size of its own, and their spread gives the error.
    alphas = np.array(sorted(found))
    values = np.array([found[alpha] for alpha in alphas]).T
    crossings = [np.interp(0, np.maximum.accumulate(row), alphas) for row in values]
    error = np.std(crossings, ddof=1) / np.sqrt(len(crossings))
    beyond = np.interp(overshoot, np.maximum.accumulate(values.mean(0)), alphas)
    shift = np.clip(beyond - value, 0, value / 2)
    return Estimate(float(value - shift), float(np.linalg.norm([error, shift, (high - low) / 4])))


def of_products(matrices_at: Callable[[float], Floats], rows: Ints) -> Growth:
    """For a small memoryless rule, with nothing to compile. `rows` is (batch, time)."""

    def growth(alphas: Floats) -> Floats:
        H = np.stack([alpha * matrices_at(alpha) for alpha in alphas.tolist()], 1)
        H += np.eye(H.shape[-1])
        u = np.random.default_rng(0).normal(size=(len(rows), len(alphas), H.shape[-1], 1))
        logs = []
        with np.errstate(all="ignore"):
            for chunk in np.array_split(rows.T, rows.shape[1] // 16):
                for taken in chunk:
                    u = H[taken] @ u
                u += 1e-100  # A step may land on 0 exactly.
                size = np.linalg.norm(u, axis=2, keepdims=True)
                u /= size
                logs.append(np.log(size[..., 0, 0]))
        settled = np.cumsum(logs, 0)[len(logs) // 8 :]
        return np.nan_to_num(settled.T, nan=1e30, posinf=1e30)

    return growth


def scalar_limit(factors_at: Callable[[float], Floats], shares: Floats, guess: float) -> Estimate:
    """With one weight, the rate of growth is exactly the mean of log |1 + αg|."""

    def grows(alpha: float) -> bool:
        return bool(shares @ np.log(np.abs(1 + alpha * factors_at(alpha)) + 1e-300) > 0)

    low = high = guess
    while not grows(high):
        low, high = high, 1.05 * high
        if high > guess * SPAN:
            return Estimate(np.inf)
    low = 0.0 if low == high else low
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if grows(middle) else (middle, high)
    return Estimate(low)
