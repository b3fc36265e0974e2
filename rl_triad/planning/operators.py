"""The Bellman operators T and T_π, and the fixed point of T_π."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Flags, Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import discounted_sum, reaching, selector
from rl_triad.problems import DEFAULT_GAMMA, as_mdp
from rl_triad.settings import checks


def discount(mdp: FiniteMDP, gamma: Any) -> float:
    if gamma is None:
        return DEFAULT_GAMMA if mdp.gamma is None else mdp.gamma
    return checks.checked("gamma", checks.fraction, gamma)


def backup(mdp: FiniteMDP, v: Floats, gamma: float | Floats) -> Floats:
    q = mdp.mean_reward + (mdp.transitions @ (gamma * v)).reshape(mdp.allowed.shape)
    return np.where(mdp.allowed, q, -np.inf)


def action_values(problem: Any, v: ArrayLike, gamma: float | None = None) -> Floats:
    """q(s, a) = r(s, a) + γ Σ p(s′|s, a) v(s′), and −∞ where the action is not allowed."""
    mdp = as_mdp(problem)
    values = checks.checked("v", checks.array, v)
    if values.shape != (mdp.states,):
        raise ValueError(f"v must have one value for each of {mdp.states} states")
    return backup(mdp, values, discount(mdp, gamma))


def bellman(
    problem: Any, v: ArrayLike, policy: ArrayLike | None = None, gamma: float | None = None
) -> Floats:
    """Tv = max q(s, ·) or, given a policy, T_π v = Σ π(a|s) q(s, a)."""
    mdp = as_mdp(problem)
    q = action_values(mdp, v, gamma)
    if policy is None:
        return q.max(1)
    return (policy_matrix(mdp, policy) * np.where(mdp.allowed, q, 0)).sum(1)


def evaluate(
    problem: Any, policy: ArrayLike | None = None, gamma: Any = None, values: str = "v"
) -> Floats:
    """The exact state values of a policy, or with `values="q"` its action values.

    `policy` is a matrix (state, action), one row for all states, or one action number for each
    state. By default it is the problem's target, or else its behaviour, or else uniformly random.
    """
    mdp = as_mdp(problem)
    kind = checks.checked("values", checks.one_of("v", "q"), values)
    matrix = policy_matrix(mdp, policy)
    gamma = (
        checks.checked("gamma", checks.fractions, gamma) if np.ndim(gamma) else discount(mdp, gamma)
    )
    if np.shape(gamma) not in ((), (mdp.states,)):
        raise ValueError(f"gamma must be one number, or one for each of {mdp.states} states")
    v = discounted_sum(
        selector(matrix) @ mdp.transitions,
        np.broadcast_to(gamma, mdp.states),
        (matrix * mdp.mean_reward).sum(1),
        np.asarray((matrix * mdp.ending).any(1)),
        mdp.state_name,
    )
    return v if kind == "v" else backup(mdp, v, gamma)


def is_proper(problem: Any, policy: ArrayLike) -> bool:
    """Whether the policy ends its episode, sooner or later, from every state."""
    mdp = as_mdp(problem)
    matrix = policy_matrix(mdp, policy)
    return bool(
        reaching(selector(matrix) @ mdp.transitions, np.asarray((matrix * exits(mdp)).any(1))).all()
    )


def exits(mdp: FiniteMDP) -> Flags:
    """The pairs that may end the episode. Staying for ever where nothing is paid counts too."""
    ends = mdp.ending > 1e-13  # Less is what rounding leaves of 1 − Σp.
    if mdp.grid is not None:  # There, such a cell is walled in: a mistake worth hearing of.
        return ends
    moves = mdp.expectation(mdp.next_state != mdp.row // mdp.actions)
    return ends | (mdp.allowed & ~np.asarray(moves.any(1) | mdp.mean_reward.any(1))[:, None])


def policy_matrix(mdp: FiniteMDP, policy: Any, name: str = "policy") -> Floats:
    if policy is None:
        return mdp.policy(mdp.behavior if mdp.target is None else mdp.target)
    given = checks.checked(name, checks.array, policy)
    if given.shape == (mdp.states,) and np.asarray(policy).dtype.kind in "iu":
        could_be_row = mdp.states == mdp.actions and given.sum() == 1
        if could_be_row and not isinstance(policy, np.ndarray):
            raise ValueError(
                f"{name} {policy!r:.60} could be one row of probabilities, or each state's "
                "action; write the first with decimal points, and the second as a NumPy array"
            )
        if given.min() < 0 or given.max() >= mdp.actions:
            raise ValueError(f"{name} must hold actions from 0 to {mdp.actions - 1}")
        given = np.eye(mdp.actions)[given.astype(int)]
    return mdp.policy(given, name)
