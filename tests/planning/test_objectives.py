"""Horizons, costs, penalties and the ways of giving a policy."""

import itertools

import numpy as np
import pytest

import rl_triad as rt
from rl_triad import FiniteMDP
from rl_triad.mdp import Outcomes
from rl_triad.mdp.maze import maze
from rl_triad.planning import METHODS, bellman, fitted_value_iteration, real_time_dp
from rl_triad.problems import as_mdp


def test_putermans_inventory_stage_by_stage():
    solution = rt.solve("Inventory", 1, horizon=3)
    assert [(16 * stage.v).tolist() for stage in solution.stages] == [
        [67, 129, 194, 227],
        [32, 100, 160, 168],
        [0, 80, 96, 80],
    ]
    assert [solution.act(0, step) for step in range(3)] == [3, 2, 0]
    assert solution.stages[-1].q[0].tolist() == [0, -1, -2, -5]
    assert (16 * solution.q[0]).tolist() == [32, 33, 66, 67]
    assert rt.evaluate("Inventory", solution, 1) == pytest.approx(solution.v)
    assert rt.solve("Inventory(horizon=3)").v[0] == pytest.approx(4.059, abs=5e-4)
    assert rt.solve(as_mdp("Inventory(horizon=3)").unrolled()).v[0] == pytest.approx(
        4.059, abs=5e-4
    )


def test_backward_induction_beats_every_plan():
    mdp = as_mdp("RandomMDP(states=2, actions=2, ending=0.2)")
    P, best = mdp.transitions.toarray().reshape(2, 2, 2), np.full(2, -np.inf)
    for plan in itertools.product(itertools.product(range(2), repeat=2), repeat=3):
        v = np.zeros(2)
        for actions in plan:
            v = mdp.mean_reward[[0, 1], actions] + 0.9 * P[[0, 1], actions] @ v
        best = np.maximum(best, v)
    assert rt.solve(mdp, 0.9, horizon=3).v == pytest.approx(best)


def test_a_models_horizon_is_obeyed_or_refused():
    mdp = FiniteMDP.from_arrays([[[1]]], [[1]], horizon=2, gamma=0.5)
    assert rt.solve(mdp).v.tolist() == rt.evaluate(mdp).tolist() == [1.5]
    for attempt in (
        lambda: rt.solve(mdp, objective="average"),
        lambda: rt.solve(mdp, method="policy-iteration"),
        lambda: rt.solve(mdp, horizon=10**9),
        lambda: real_time_dp(mdp),
        lambda: fitted_value_iteration(mdp),
    ):
        with pytest.raises(ValueError, match="horizon"):
            attempt()


def test_minimizing():
    # The worst of Howard's policies takes action 2 in both states: A + B = 100, and
    # B − A = 30 − 0.54(B − A).
    solution = rt.solve("Howard", minimize=True)
    assert solution.v == pytest.approx([50 - 15 / 1.54, 50 + 15 / 1.54])
    assert solution.optimal_actions.tolist() == [[False, True], [False, True]]
    assert bellman(solution.mdp, solution.v) == pytest.approx(solution.q.min(1))
    assert rt.evaluate(solution.mdp, solution) == pytest.approx(solution.v)
    assert rt.solve(solution.mdp, minimize=False).v == pytest.approx(-solution.v)
    assert rt.solve("Howard", objective="average", minimize=True).gain == pytest.approx(5)


@pytest.mark.parametrize("method", METHODS)
def test_an_unused_penalty_leaves_the_bound_alone(method):
    mdp = FiniteMDP.from_arrays([[[1], [1], [1]]], [[-1e15, 1, 1.001]])
    solution = rt.solve(mdp, 0.5, method=method, tol=1e-9)
    assert solution.v == pytest.approx([2.002], abs=1e-9)
    assert solution.optimal_actions.tolist() == [[False, False, True]]
    assert rt.solve(mdp, objective="average", tol=1e-9).gain == pytest.approx([1.001])


@pytest.mark.parametrize("states", [3, 700])
def test_a_trap_that_no_one_enters_hides_no_improvement(states):
    P = np.eye(states)[[[0, 0, -1]] * (states - 1) + [[-1, -1, -1]]]
    mdp = FiniteMDP.from_arrays(P, [[1, 1.001, 0]] * (states - 1) + [[-1e15] * 3])
    assert rt.solve(mdp, 0.5).v[0] == pytest.approx(2.002)


def test_the_gain_of_a_policy():
    # Under the random policy A leaves with chance 0.4 and B with 0.8, so B has 1/3 of the steps.
    assert rt.evaluate("Howard", objective="average") == pytest.approx([10, 10])
    bias = rt.evaluate("Howard", objective="average", values="bias")
    assert bias == pytest.approx([-25 / 3, 50 / 3])


def test_every_way_of_giving_a_policy():
    best = rt.solve("Howard")
    for policy in (best, {"A": 2, "B": 1}, lambda state: 2 if state == "A" else {1: 1.0}):
        assert rt.evaluate("Howard", policy) == pytest.approx([133.7662, 166.2338], abs=1e-4)
    assert rt.evaluate("Howard", lambda _: [0.5, 0.5]) == pytest.approx(rt.evaluate("Howard"))
    with pytest.raises(ValueError, match="in state B: it gives no action"):
        rt.evaluate("Howard", {"A": 2})


def test_a_solution_carries_over_to_a_model_in_another_order():
    def outcomes(state, action):
        yield 1, action, state != action

    one, other = (FiniteMDP.from_function(list(order), order, outcomes) for order in ("xy", "yx"))
    swapped = FiniteMDP.from_function(["y", "x"], "xy", outcomes)
    for mdp in (other, swapped):
        assert rt.evaluate(mdp, rt.solve(one), 0.5) == pytest.approx([2, 2])


@pytest.mark.parametrize("layout", ["SHG", "S#G", "SCG", "S#SG"])
def test_an_unreachable_goal_is_reported(layout):
    with pytest.warns(UserWarning, match=r"goal cannot be reached from the start, \(0, 0\)"):
        solution = rt.solve(f"GridWorld(layout='{layout}')")
    assert "cannot be reached" in repr(solution)


@pytest.mark.parametrize(("barrier", "is_open"), [("#", False), ("H", False), (".", True)])
def test_an_unreachable_goal_is_reported_in_a_large_maze(barrier, is_open, recwarn):
    rows = ["S" + "." * 39, *["." * 40] * 30, barrier * 40, "." * 39 + "G"]
    solution = rt.solve(maze(rows, step_reward=-1))
    assert bool(solution.note) == bool(recwarn) == (not is_open)


@pytest.mark.parametrize("start", [0, 999])
def test_an_unreachable_ending_is_reported_in_a_long_chain(start, recwarn):
    state = np.arange(1000)
    after = np.where(state == 500, 500, np.maximum(state - 1, 0))
    outcomes = Outcomes(state, 0, after, reward=-1.0)
    mdp = FiniteMDP.from_outcomes(1000, 1, outcomes, start=start, terminal=[0])
    assert bool(rt.solve(mdp, 0.9).note) == bool(recwarn) == (start > 500)
