"""`auto` on models too large for exact policy iteration, against dense linear algebra."""

from decimal import Decimal
from itertools import accumulate

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

import rl_triad as rt
from rl_triad.mdp import Outcomes
from rl_triad.planning.linear import is_narrow, solve_chain

STATES = 640
GAMMA = 0.9999


def model(kind, states=STATES):
    rng = np.random.default_rng(0)
    state, action = np.arange(states)[:, None, None], np.arange(3)[:, None]
    after, ends = rng.integers(states, size=(states, 3, 3)), False
    chance, reward = rng.dirichlet([1] * 3, (states, 3)), rng.random((states, 3, 1))
    if kind == "sticky":
        chance = [0.98, 0.01, 0.01]
    elif kind == "river":
        after, chance = (
            (state + np.arange(-1, 2)).clip(0, states - 1),
            [[1, 0, 0], [0.05, 0.6, 0.35], [0.5, 0.5, 0]],
        )
        reward = 0.005 * (state == 0) + (state == states - 1) + 0 * action
    elif kind == "periodic":
        after = after // 2 * 2 + (state + 1) % 2
    elif kind == "wide":
        after, chance = (state + action + np.arange(-20, 20)) % states, 1 / 40
    elif kind == "leaky":
        chance, ends = [0.5, 0.499, 0.001], [False, False, True]
    elif kind == "penalty":
        reward[:, 0] = -1e15
    return rt.FiniteMDP.from_outcomes(
        states, 3, Outcomes(state, action, after, chance, reward, ends)
    )


def chain(mdp, actions):
    rows = np.arange(mdp.states) * mdp.actions + actions
    return mdp.transitions[rows].toarray(), mdp.mean_reward.ravel()[rows]


def best_q(mdp, v, gamma):
    return (mdp.mean_reward + gamma * (mdp.transitions @ v).reshape(-1, 3)).max(1)


KINDS = ["mixing", "sticky", "river", "periodic", "wide", "penalty"]


@pytest.mark.parametrize("gamma", [0.99, 0.9999])
@pytest.mark.parametrize("kind", [*KINDS, "leaky"])
def test_discounted_values_are_within_their_bound(kind, gamma):
    mdp = model(kind)
    solution = rt.solve(mdp, gamma, tol=1e-6)
    P, r = chain(mdp, solution.actions)
    exact = np.linalg.solve(np.eye(STATES) - gamma * P, r)
    assert (best_q(mdp, exact, gamma) - exact).max() <= 2e-6 * (1 - gamma)
    assert np.abs(solution.v - exact).max() <= solution.error_bound + 1e-15 * exact.max() / (
        1 - gamma
    )
    rough = rt.solve(mdp, gamma, tol=0.5)
    assert np.abs(rough.v - exact).max() <= rough.error_bound + 2e-6


@pytest.mark.parametrize("kind", KINDS)
def test_gain_and_bias_solve_the_optimality_equation(kind):
    mdp = model(kind)
    solution = rt.solve(mdp, objective="average", tol=1e-6)
    assert best_q(mdp, solution.bias, 1) - solution.bias == pytest.approx(solution.gain, abs=2e-6)
    P, _ = chain(mdp, solution.actions)
    share = np.linalg.solve((np.eye(STATES) - P + 1).T, np.ones(STATES))
    assert share @ solution.bias == pytest.approx(0, abs=1e-9 * np.ptp(solution.bias))


def test_separate_chains_keep_their_own_gains():
    state = np.arange(STATES)
    outcomes = Outcomes(state, 0, (state + 2) % STATES, reward=state % 2 * (state % 4))
    solution = rt.solve(rt.FiniteMDP.from_outcomes(STATES, 1, outcomes), objective="average")
    assert solution.gain == pytest.approx(2.0 * (state % 2))


def test_a_chain_that_would_fill_in_is_never_factorised(monkeypatch):
    monkeypatch.delattr(linalg, "splu")
    mdp = model("sticky", 5000)
    P = 0.9999 * mdp.transitions[::3]
    x = np.random.default_rng(0).random((5000, 2))
    for matrix in (P, P.T):
        assert solve_chain(matrix, x - matrix @ x) == pytest.approx(x, abs=1e-9)
    exact = rt.solve(mdp, 0.9999, method="policy-iteration")
    assert rt.solve(mdp, 0.9999).v == pytest.approx(exact.v, abs=2e-6)


def test_planes_are_narrow_and_cubes_are_not():
    def line(size):
        return sparse.eye_array(size, k=1)

    plane = sparse.csr_array(sparse.kronsum(line(100), line(100)))
    falls = sparse.csr_array(
        (np.ones(10_000), (np.arange(10_000), np.zeros(10_000, int))), plane.shape
    )
    assert is_narrow(plane)
    assert is_narrow(plane + falls)
    assert not is_narrow(
        sparse.csr_array(sparse.kronsum(sparse.kronsum(line(50), line(50)), line(50)))
    )


def test_values_far_apart_still_meet_the_bound():
    state = np.arange(3000)
    mdp = rt.FiniteMDP.from_outcomes(3000, 1, Outcomes(state, 0, (state - 1).clip(0), reward=state))
    exact = list(accumulate(state.tolist(), lambda later, s: s + Decimal(GAMMA) * later))
    solution = rt.solve(mdp, GAMMA, tol=1e-6)
    assert np.abs(solution.v - np.array(exact, float)).max() <= solution.error_bound
