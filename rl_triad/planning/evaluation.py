"""What a given policy earns, and one step of the Bellman operators, for any problem."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.average import gain_and_bias
from rl_triad.planning.backward import check_horizon
from rl_triad.planning.chains import discounted_sum, reaching, recurrent_classes, selector
from rl_triad.planning.objectives import objective_and_discount, posed
from rl_triad.planning.operators import (
    averaged,
    backup,
    chain_of,
    chosen,
    discount,
    exits,
    policy_values,
)
from rl_triad.planning.policies import Policy, policy_matrix
from rl_triad.planning.solution import Solution
from rl_triad.problems import as_mdp
from rl_triad.settings import checks


def evaluate(
    problem: object,
    policy: Policy | None = None,
    gamma: ArrayLike | None = None,
    values: str = "v",
    *,
    objective: str | None = None,
    horizon: int | None = None,
) -> Floats:
    """The exact state values of a policy, or with `values="q"` its action values.

    For average reward it gives the gain from each state, or with `values="bias"` the bias.

    `policy` is a solution, a learner, a function or dict from state to action, a matrix (state,
    action), one row for all states, or one action number for each state. By default it is the
    problem's target, or else its behaviour, or else uniformly random.
    """
    stages = policy.stages if isinstance(policy, Solution) and policy.by_steps_left else None
    mdp = as_mdp(problem)
    if horizon is None and stages and not mdp.horizon:
        horizon = len(stages)
    mdp = posed(mdp, horizon)
    kind = checks.checked("values", checks.one_of("v", "q", "bias"), values)
    rates: float | Floats
    if gamma is not None and np.ndim(gamma) and objective is None:
        rates = checks.checked("gamma", checks.fractions, gamma)
        if np.shape(rates) != (mdp.states,):
            raise ValueError(f"gamma must be one number, or one for each of {mdp.states} states")
    else:
        one = checks.checked("gamma", checks.optional(checks.fraction), gamma)
        objective, rates = objective_and_discount(mdp, objective, one)
    if kind == "bias" and objective != "average":
        raise ValueError('only objective="average" has a bias')

    if stages:
        if mdp.horizon != len(stages):
            raise ValueError(f"the solution is for a horizon of {len(stages)}, not {mdp.horizon}")
        v, q = _backward(mdp, (policy_matrix(mdp, stage) for stage in reversed(stages)), rates)
    elif mdp.time_limit:
        check_horizon(mdp, mdp.time_limit)
        v, q = _backward(mdp, repeat(policy_matrix(mdp, policy), mdp.time_limit), rates)
    elif objective == "average":
        gain, bias = gain_and_bias(mdp, policy_matrix(mdp, policy))
        v, q = bias if kind == "bias" else gain, backup(mdp, bias, 1.0) - gain[:, None]
    else:
        v = _values(mdp, policy_matrix(mdp, policy), rates)
        q = backup(mdp, v, rates)
    return mdp.sign * (q if kind == "q" else v) + 0.0


def _values(mdp: FiniteMDP, policy: Floats, gamma: float | Floats) -> Floats:
    """Loops that the start never leads to, as a learner may have, spoil only their states."""
    if np.min(gamma) < 1:
        return policy_values(mdp, policy, gamma)
    (P, r), leaks = chain_of(mdp, policy), chosen(mdp.ending, policy) > 0
    loops = recurrent_classes(P, leaks) >= 0
    rises, falls = (reaching(P, loops & (sign * r > 0)) for sign in (1, -1))
    if mdp.start[rises | falls].any():
        return policy_values(mdp, policy, gamma)
    v = discounted_sum(P, np.ones(mdp.states), np.where(rises | falls, 0, r), leaks, str)
    return np.select([rises & falls, rises, falls], [np.nan, np.inf, -np.inf], v)


def _backward(
    mdp: FiniteMDP, last_first: Iterable[Floats], gamma: float | Floats
) -> tuple[Floats, Floats]:
    v: Floats = np.zeros(mdp.states)
    for policy in last_first:
        q = backup(mdp, v, gamma)
        v = averaged(policy, q)
    return v, q


def action_values(problem: object, v: ArrayLike, gamma: float | None = None) -> Floats:
    """q(s, a) = r(s, a) + γ Σ p(s′|s, a) v(s′), and infinitely bad where a is not allowed."""
    mdp = as_mdp(problem)
    values = checks.checked("v", checks.array, v)
    if values.shape != (mdp.states,):
        raise ValueError(f"v must have one value for each of {mdp.states} states")
    return mdp.sign * backup(mdp, mdp.sign * values, discount(mdp, gamma))


def bellman(
    problem: object, v: ArrayLike, policy: Policy | None = None, gamma: float | None = None
) -> Floats:
    """Tv = the best q(s, ·) or, given a policy, T_π v = Σ π(a|s) q(s, a)."""
    mdp = as_mdp(problem)
    q = action_values(mdp, v, gamma)
    if policy is None:
        return q.min(1) if mdp.costs else q.max(1)
    return averaged(policy_matrix(mdp, policy), q)


def is_proper(problem: object, policy: Policy) -> bool:
    """Whether the policy ends its episode, sooner or later, from every state."""
    mdp = as_mdp(problem)
    matrix = policy_matrix(mdp, policy)
    leaving = np.asarray((matrix * exits(mdp)).any(1))
    return bool(mdp.horizon or reaching(selector(matrix) @ mdp.transitions, leaving).all())
