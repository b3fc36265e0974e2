"""What the optimal policy scores, for drawing on learning curves."""

import contextlib

import numpy as np

from rl_triad.compiled import Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.problems import Problem

MAX_OUTCOMES = 200_000


def model_for_optima(problem: Problem, for_prediction_too: bool = False) -> FiniteMDP | None:
    """Its model, unless that changes, is too costly to solve unasked, or is not for control."""
    mdp = problem.mdp
    if mdp is None or mdp.draw or mdp.switch or len(mdp.reward) > MAX_OUTCOMES:
        return None
    return mdp if for_prediction_too or (mdp.behavior is None and mdp.actions > 1) else None


def optima(problem: Problem, for_prediction_too: bool = False) -> dict[str, float]:
    """By metric. Those with no finite answer are left out."""
    if (mdp := model_for_optima(problem, for_prediction_too)) is None:
        return {}
    from rl_triad.planning import bellman, solve
    from rl_triad.planning.chains import discounted_sum
    from rl_triad.planning.operators import chain_of

    found = {}
    with contextlib.suppress(ValueError):
        if not mdp.ending.any():
            found["reward"] = solve(mdp, objective="average").start_value
    with contextlib.suppress(ValueError):
        best = solve(mdp, problem.yardstick)
        found["greedy_value"] = best.start_value
        if problem.limit is None and mdp.ending.any():
            leaks, ones = mdp.ending[np.arange(mdp.states), best.actions] > 0, np.ones(mdp.states)
            P, _ = chain_of(mdp, best.actions)
            found["length"] = float(mdp.start @ discounted_sum(P, ones, ones, leaks, str))
    with contextlib.suppress(ValueError):
        if problem.limit is None and mdp.ending.any():
            found["return"] = solve(mdp, objective="total").start_value
        elif problem.limit is not None and problem.limit * len(mdp.reward) <= 100 * MAX_OUTCOMES:
            v: Floats = np.zeros(mdp.states)
            for _ in range(problem.limit):
                v = bellman(mdp, v, gamma=1)
            found["return"] = float(mdp.start @ v)
    return found
