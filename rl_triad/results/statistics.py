"""Intervals over seeds, which are always the first axis, and smoothing for display."""

from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Floats, Ints

BANDS = ("mean", "percentile", "tolerance", "none")
TOLERANCE_COVERAGE = 0.9


class Interval(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def t_interval(values: Floats, confidence: float = 0.95) -> Interval:
    """Student's interval for the mean, passing over NaN. One value has no interval."""
    from scipy.special import stdtrit

    present = ~np.isnan(values)
    count = present.sum(0)
    with np.errstate(all="ignore"):
        mean = np.where(present, values, 0).sum(0) / count
        deviations = np.where(present, values - mean, 0)
        scale = np.maximum(np.abs(deviations).max(0), 1e-300)  # Squares of diverged runs overflow.
        spread = scale * np.sqrt(((deviations / scale) ** 2).sum(0) / (count - 1))
        half = stdtrit(count - 1, (1 + confidence) / 2) * spread / np.sqrt(count)
        return Interval(mean, mean - half, mean + half)


def band(values: Floats, kind: str = "mean", confidence: float = 0.95) -> Interval:
    """The mean, with an interval for it or, by `kind`, one that holds most single runs.

    "percentile" is the middle `confidence` of the runs. "tolerance" holds 90% of all runs, with
    that confidence, whatever their distribution (Wilks 1941).
    """
    interval = t_interval(values, confidence)
    if kind == "mean":
        return interval
    count = len(values)
    if kind == "none" or count < 2:
        return Interval(interval.mean, *np.full((2, *values.shape[1:]), np.nan))
    if kind == "percentile":
        tail = (1 - confidence) / 2
        with np.errstate(invalid="ignore"):
            return Interval(interval.mean, *np.quantile(values, [tail, 1 - tail], axis=0))
    from scipy.special import bdtr

    # Between the r-th smallest and r-th largest lie count + 1 − 2r of the count + 1 equal gaps.
    ranks = np.arange(1, count // 2 + 1)
    enough = ranks[bdtr(count - 2 * ranks, count, TOLERANCE_COVERAGE) >= confidence]
    if not enough.size:
        raise ValueError(
            f"{count} seeds are too few for a tolerance band; 46 do at 95% confidence, and twice "
            "that where half are spent on choosing the best setting"
        )
    ordered = np.sort(values, axis=0)
    return Interval(interval.mean, ordered[enough[-1] - 1], ordered[-enough[-1]])


def runs_present(curves: Floats) -> Ints:
    """How many runs the mean at each checkpoint is of."""
    return (~np.isnan(curves)).sum(0)


def fewest_runs(curves: Floats) -> int:
    """The fewest runs behind the mean at any checkpoint that has one, or 0 if none has."""
    present = runs_present(curves)
    return int(present[present > 0].min(initial=present.max()))


def carried_forward(curves: Floats) -> Floats:
    """Each gap filled with the run's last value before it."""
    present = ~np.isnan(curves)
    if present.all():
        return curves
    latest = np.maximum.accumulate(present * np.arange(curves.shape[1]), axis=1)
    return np.take_along_axis(curves, latest, axis=1)


def smoothed(curves: Floats, window: int) -> Floats:
    """A centred moving mean. It narrows toward the ends, so a straight line stays straight."""
    points = curves.shape[1]
    place = np.arange(points)
    reach = np.minimum(window // 2, np.minimum(place, points - 1 - place))
    total = curves.copy()
    for offset in range(1, reach.max() + 1):
        inner = slice(offset, points - offset)
        total[:, inner] += curves[:, : points - 2 * offset] + curves[:, 2 * offset :]
    return total / (2 * reach + 1)
