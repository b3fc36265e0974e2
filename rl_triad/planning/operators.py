"""Backups and policies' chains, in rewards, for the methods to build on."""

import numpy as np
from scipy import sparse

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import discounted_sum, selector
from rl_triad.planning.linear import DENSE
from rl_triad.problems import DEFAULT_GAMMA
from rl_triad.settings import checks


def discount(mdp: FiniteMDP, gamma: float | None) -> float:
    if gamma is None:
        return DEFAULT_GAMMA if mdp.gamma is None else mdp.gamma
    return checks.checked("gamma", checks.fraction, gamma)


def backup(mdp: FiniteMDP, v: Floats, gamma: float | Floats) -> Floats:
    q = mdp.mean_reward + (mdp.transitions @ (gamma * v)).reshape(mdp.allowed.shape)
    return np.where(mdp.allowed, q, -np.inf)


class Backups:
    """`backup` and `chain_of`, made ready for many uses, and dense where that is quicker."""

    def __init__(self, mdp: FiniteMDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma
        self.firsts = np.arange(0, mdp.allowed.size, mdp.actions)
        self.reward = np.where(mdp.allowed, mdp.mean_reward, -np.inf).ravel()
        is_tiny = mdp.states <= DENSE and mdp.actions <= DENSE
        self.P = gamma * (mdp.transitions.toarray() if is_tiny else mdp.transitions)
        """With γ in it."""

    def q(self, v: Floats) -> Floats:
        return (self.reward + self.P.dot(v)).reshape(len(v), -1)

    def chain(self, policy: Ints | Floats) -> tuple[sparse.csr_array | Floats, Floats]:
        if policy.ndim == 2:
            return selector(policy) @ self.P, chosen(self.mdp.mean_reward, policy)
        rows = self.firsts + policy.astype(int, copy=False)
        return self.P[rows], self.reward[rows]


def averaged(policy: Floats, q: Floats) -> Floats:
    return (policy * np.where(policy > 0, q, 0)).sum(1)


def chain_of(mdp: FiniteMDP, policy: Ints | Floats) -> tuple[sparse.csr_array, Floats]:
    """P and r under an action for each state, or under probabilities (state, action)."""
    if policy.ndim == 2:
        return selector(policy) @ mdp.transitions, chosen(mdp.mean_reward, policy)
    rows = np.arange(mdp.states) * mdp.actions + policy.astype(int)
    return mdp.transitions[rows], mdp.mean_reward.ravel()[rows]


def chosen(by_pair: Floats | Flags, policy: Ints | Floats) -> Floats:
    """Each state's mean of something, over a policy as `chain_of` takes it."""
    if policy.ndim == 2:
        return averaged(1.0 * policy, 1.0 * by_pair)
    return 1.0 * by_pair[np.arange(len(policy)), policy.astype(int)]


def policy_values(mdp: FiniteMDP, policy: Floats, gamma: float | Floats) -> Floats:
    P, r = chain_of(mdp, policy)
    leaks = chosen(mdp.ending, policy) > 0
    return discounted_sum(P, np.broadcast_to(gamma, mdp.states), r, leaks, mdp.state_name)


def exits(mdp: FiniteMDP) -> Flags:
    """The pairs that may end the episode. Staying for ever where nothing is paid counts too."""
    ends = mdp.ending > 1e-13  # Less is what rounding leaves of 1 − Σp.
    if mdp.grid is not None:  # There, such a cell is walled in: a mistake worth hearing of.
        return ends
    moves = mdp.expectation(mdp.next_state != mdp.row // mdp.actions)
    return ends | (mdp.allowed & ~np.asarray(moves.any(1) | mdp.mean_reward.any(1))[:, None])
