"""Against linear programs, and the laws that the operators obey."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import rl_triad as rt
from rl_triad.mdp import maze
from rl_triad.planning import METHODS, action_values, bellman
from rl_triad.problems import as_mdp


def random_problem(seed, states=8, actions=3, ending=0.0, shift=0.0):
    """Few successors, some forbidden actions, and if `ending`, a last state that is terminal."""
    rng = np.random.default_rng(seed)
    P = np.zeros((states, actions, states))
    for state, action in np.ndindex(states, actions):
        P[state, action, rng.choice(states, 2, replace=False)] = rng.dirichlet([1, 1])
    R, allowed = rng.normal(shift, 1, (states, actions)), rng.random((states, actions)) < 0.8
    allowed[:, 0] = True
    if ending:
        P[:, 0] = (1 - ending) * P[:, 0] + ending * np.eye(states)[-1]
        R[-1], P[:, :, -1] = 0, 0
        P[-1] = 0
    full = np.concatenate([P[..., :-1], 1 - P[..., :-1].sum(2, keepdims=True)], 2).clip(0)
    return (
        P,
        R,
        allowed,
        rt.FiniteMDP.from_arrays(full, R, allowed=allowed, terminal=[states - 1] * bool(ending)),
    )


def least_bound(P, R, allowed, gamma):
    """min Σv such that v ≥ r + γPv"""
    rows = (gamma * P - np.eye(len(P))[:, None])[allowed]
    return linprog(np.ones(len(P)), rows, -R[allowed], bounds=(None, None))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_discounted_values_and_their_bound(seed, method):
    P, R, allowed, mdp = random_problem(seed, ending=0.3 * (seed % 2))
    exact = least_bound(P, R, allowed, 0.95).x
    for tol in (1e-1, 1e-7):
        solution = rt.solve(mdp, 0.95, method=method, tol=tol)
        assert np.abs(solution.v - exact).max() <= solution.error_bound + 1e-10 <= tol + 1e-10
        q = np.where(allowed, R + 0.95 * P @ exact, -np.inf)
        assert solution.optimal_actions[np.arange(8), q.argmax(1)].all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(12))
def test_total_reward_or_its_absence(seed, method):
    P, R, allowed, mdp = random_problem(seed, ending=0.3, shift=-(seed % 4))
    program = least_bound(P, R, allowed, 1)
    if not program.success:
        with pytest.raises(ValueError, match="is infinite"):
            rt.solve(mdp, 1, method=method)
        return
    for tol in (1e-1, 1e-7):
        solution = rt.solve(mdp, objective="total", method=method, tol=tol)
        assert np.abs(solution.v - program.x).max() <= solution.error_bound + 1e-9 <= tol + 1e-9
    assert rt.evaluate(mdp, solution.policy, 1) == pytest.approx(program.x)


@pytest.mark.parametrize("method", ["auto", "value-iteration"])
@pytest.mark.parametrize("seed", range(20))
def test_gain_against_the_multichain_program(seed, method):
    rng = np.random.default_rng(seed)
    P = np.eye(8)[rng.integers(8, size=(8, 2, 1 + seed % 2))].mean(2)
    R, step = rng.normal(size=(8, 2)), (P - np.eye(8)[:, None]).reshape(16, 8)
    rows = np.block([[step, 0 * step], [-np.eye(8).repeat(2, 0), step]])
    program = linprog([1] * 8 + [0] * 8, rows, np.append(np.zeros(16), -R), bounds=(None, None))
    solution = rt.solve(rt.FiniteMDP.from_arrays(P, R), objective="average", method=method)
    assert solution.gain == pytest.approx(program.x[:8], abs=1e-8)


def big_maze(seed, **settings):
    cells = np.random.default_rng(seed).choice(list(".#HC"), (40, 40), p=[0.93, 0.05, 0.01, 0.01])
    cells[3, 3], cells[22, 17] = "S", "G"
    return maze(["".join(row) for row in cells], **settings)


@pytest.mark.parametrize(
    "make",
    [
        lambda: big_maze(0, slip=0.2, step_reward=-1, hole_reward=-50, gamma=0.99),
        lambda: big_maze(1, slip=0.2, step_reward=-1, hole_reward=-50, gamma=1),
        lambda: big_maze(2, slip=0.3),
        lambda: big_maze(3, slip=0.1, gamma=1),
        lambda: as_mdp("RandomMDP(states=3000)"),
        lambda: as_mdp("RandomMDP(states=3000, ending=0.01)"),
        lambda: as_mdp("RiverSwim(horizon=300)"),
        lambda: as_mdp("RandomWalk(states=3000, jump=12)").with_defaults(gamma=0.999),
    ],
)
def test_auto_on_large_models_agrees_with_policy_iteration(make):
    fast, exact = rt.solve(make()), rt.solve(make(), method="policy-iteration")
    assert np.abs(fast.v - exact.v).max() <= fast.error_bound + exact.error_bound <= 2e-6
    assert rt.evaluate(exact.mdp, fast.policy) == pytest.approx(exact.v, abs=1e-4)


@given(st.integers(0, 10**6), st.floats(0, 0.99))
def test_the_operators_are_monotone_contractions_and_greed_improves(seed, gamma):
    *_, mdp = random_problem(seed)
    rng = np.random.default_rng(seed)
    u, v = rng.normal(0, 10, (2, 8))
    policy = mdp.policy(rng.dirichlet([1] * 3, 8))
    for fixed in (None, policy):
        Tu, Tv, above = (bellman(mdp, x, fixed, gamma) for x in (u, v, np.maximum(u, v)))
        assert (above >= Tu - 1e-12).all()
        assert np.abs(Tu - Tv).max() <= gamma * np.abs(u - v).max() + 1e-12
    values = rt.evaluate(mdp, policy, gamma)
    assert bellman(mdp, values, policy, gamma) == pytest.approx(values)
    assert (
        rt.evaluate(mdp, action_values(mdp, values, gamma).argmax(1), gamma) >= values - 1e-9
    ).all()


@pytest.mark.parametrize("seed", range(10))
def test_outcomes_that_share_a_next_state_give_the_gain_of_their_sum(seed):
    mdp = as_mdp(f"RandomMDP(states=12, seed={seed})")
    P = np.zeros((mdp.allowed.size, mdp.states))
    np.add.at(P, (mdp.row, mdp.next_state), mdp.probability)
    merged = rt.FiniteMDP.from_arrays(P.reshape(12, 4, 12), mdp.mean_reward)
    gains = [rt.solve(model, objective="average").gain for model in (mdp, merged)]
    assert gains[0] == pytest.approx(gains[1])
