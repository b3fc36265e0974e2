"""Methods that approach the optimal values by repeated backups.

Each yields, every iteration, its residual and a function that gives its values so far.
"""

from collections.abc import Callable, Iterator

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.operators import backup
from rl_triad.planning.ordering import goal_first
from rl_triad.planning.policy_iteration import trapped_error
from rl_triad.planning.sweeps import Sweeps, rows_of

Iterates = Iterator[tuple[float, Callable[[], Floats]]]


def synchronous(
    mdp: FiniteMDP, gamma: float, v: Floats, evaluations: int, extrapolates: bool = False
) -> Iterates:
    """v ← Tv, then v ← T_π v `evaluations` times: with none, this is value iteration."""
    sweeps = Sweeps(rows_of(mdp), gamma, v, in_place=False)
    # Where nothing ends, a change that all states share can be summed to its limit (MacQueen 1966).
    extrapolates &= gamma < 1 and not mdp.terminated.any()
    while True:
        least, most, _ = sweeps.improve(0, mdp.states, 0.0)
        shared = (least + most) / 2 if extrapolates else 0.0
        shift = shared and shared / (1 - gamma)
        yield max(most - shared, shared - least), lambda shift=shift: sweeps.v + shift  # type: ignore[misc]
        sweeps.evaluate(0, mdp.states, evaluations)


def in_place(mdp: FiniteMDP, gamma: float, v: Floats) -> Iterates:
    """Value iteration in which each backup sees those before it (Gauss-Seidel)."""
    sweeps = Sweeps(rows_of(mdp), gamma, v, in_place=True)
    while True:
        least, most, _ = sweeps.improve(0, mdp.states, 0.0)
        yield max(most, -least), sweeps.v.copy


def asynchronous(mdp: FiniteMDP, gamma: float, v: Floats) -> Iterates:
    """Improve the policy in a random half of the states, and evaluate it in another, by turns."""
    rng, states = np.random.default_rng(0), np.arange(mdp.states)
    actions = backup(mdp, v, gamma).argmax(1)
    while True:
        q = backup(mdp, v, gamma)
        yield np.abs(q.max(1) - v).max(), v.copy
        improving, evaluating = rng.random((2, mdp.states)) < 0.5
        actions = np.where(improving, q.argmax(1), actions)
        v = np.where(evaluating, q[states, actions], v)


def relative(mdp: FiniteMDP) -> Iterates:
    """Value iteration for average reward. Going half way to Tv damps periodic chains."""
    v, previous = np.zeros(mdp.states), 0.0
    while True:
        change = backup(mdp, v, 1.0).max(1) - v
        yield np.abs(change - previous).max(), v.copy
        v, previous = v + change / 2, change


def outward(mdp: FiniteMDP, gamma: float, floor: float, enough: float) -> Iterates:
    """Modified policy iteration in place, from pessimistic values, outward from the goal.

    The states nearest the goal settle first, and are left out until all the rest have.
    """
    rows, rank, trapped = goal_first(mdp, gamma)
    if gamma == 1 and trapped.any():
        raise trapped_error(mdp, trapped)
    sweeps = Sweeps(rows, gamma, np.full(mdp.states, floor), in_place=True)
    first = 0
    while True:
        least, most, first_changed = sweeps.improve(first, mdp.states, enough / 10)
        change = max(most, -least)
        if first and change <= enough:
            first = 0
            continue
        yield change, lambda: sweeps.v[rank]
        first = first_changed if change > enough else 0
        sweeps.evaluate(first, mdp.states, 8)
