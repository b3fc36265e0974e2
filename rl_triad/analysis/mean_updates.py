"""A linear method's update in expectation: u ← u + α(g − Gu), where u is w and any other weights.

It is read from the rule. Only those that cannot be read exactly have a closed form here.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rl_triad.analysis.task import Task, dense
from rl_triad.compiled import Floats


class MeanUpdate(NamedTuple):
    G: Floats
    g: Floats
    extragradient: bool = False
    """The direction is taken again from a trial step."""
    at_once: bool = False
    """The method solves Gu = g rather than stepping toward it."""
    others: Floats = np.zeros(0)
    """Where the weights other than w start."""
    rates: tuple[float, ...] = (1.0,)
    """The step size of each vector of weights, over α. G and g include it."""
    batches: tuple[sparse.csr_array, ...] = ()
    """If G is an estimate, those from each part of the samples."""
    ignores_time_limit: bool = False
    """Its traces or returns were summed as if no episode were cut."""


class Endless(ValueError):
    """Something that the rule sums up grows for ever."""


def of_batches(systems: Iterable[tuple[Floats, Floats]]) -> MeanUpdate:
    """The mean of some estimates of (G, g), or the only one."""
    matrices, vectors = zip(*((sparse.csr_array(G), g) for G, g in systems), strict=True)
    if len(matrices) == 1:
        return MeanUpdate(dense(matrices[0]), vectors[0])
    G = dense(sum(matrices[1:], matrices[0])) / len(matrices)
    return MeanUpdate(G, np.mean(vectors, 0), batches=matrices)


def drifting(task: Task) -> MeanUpdate:
    """Stands for a method whose undiscounted sums never end."""
    return MeanUpdate(0 * task.C, task.basis[1].sum(1))


def td(task: Task) -> MeanUpdate:
    return MeanUpdate(*task.td, ignores_time_limit=bool(task.lam.any()))


def bellman_error_descent(task: Task) -> MeanUpdate:
    weighted = (sparse.diags_array(task.chain.d) @ task.differences).T
    return MeanUpdate(dense(weighted @ task.differences), weighted @ task.chain.r)


def value_error_descent(task: Task) -> MeanUpdate:
    return MeanUpdate(task.C, task.weighted(task.chain.d, task.values), ignores_time_limit=True)
