"""A policy keeps its meaning on another model of the same states, however they are numbered."""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest

import rl_triad as rt
from rl_triad import FiniteMDP
from rl_triad.agents import QLearning


def test_whole_numbers_are_their_own_states():
    table = gym.make("FrozenLake-v1").unwrapped.P
    solution = rt.solve(FiniteMDP.from_function(0, range(4), lambda s, a: table[s][a]), 0.99)
    assert solution.v[[0, 1, 4, 14]] == pytest.approx([0.542, 0.4988, 0.5585, 0.8628], abs=1e-4)
    assert rt.evaluate("FrozenLake-v1", solution, 0.99) == pytest.approx(solution.v)


def test_a_model_with_no_names_is_matched_by_its_numbers():
    # Action a leads to state a, and changing state pays 1.
    P, R = np.array([np.eye(2)] * 2), 1 - np.eye(2)
    plain = FiniteMDP.from_arrays(P, R)
    for named in (
        FiniteMDP.from_arrays(P[:, ::-1], R[:, ::-1], action_names=[1, 0]),
        FiniteMDP.from_arrays(P[::-1, :, ::-1], R[::-1], state_names=[1, 0]),
        FiniteMDP.from_arrays(P, R, state_names=[1, 2], action_names=[1, 2]),
    ):
        assert rt.evaluate(plain, rt.solve(named), 0.5) == pytest.approx([2, 2])
        assert rt.evaluate(named, rt.solve(plain), 0.5) == pytest.approx([2, 2])


def test_cells_are_matched_with_a_maze():
    def outcomes(cell, action):
        down, right = ((-1, 0), (0, 1), (1, 0), (0, -1))[action]
        after = min(max(cell[0] + down, 0), 1), min(max(cell[1] + right, 0), 1)
        yield 1, after, -1, after == (0, 1)

    solution = rt.solve(FiniteMDP.from_function((1, 0), range(4), outcomes), 1)
    found = rt.evaluate("GridWorld(layout='.G\\nS.', step_reward=-1)", solution, 1)
    assert found == pytest.approx([-1, 0, -2, -1])


def swapping(start, **details):
    outcomes = lambda state, to: [(1, to, 1.0 * (to != state))]  # noqa: E731
    return FiniteMDP.from_function(start, "xy", outcomes, gamma=0.5, **details)


def test_a_learner_is_evaluated_in_a_model_with_another_start():
    learner = QLearning().start(swapping("x")).learn(steps=5000)
    assert rt.evaluate(swapping("y"), learner) == pytest.approx([2, 2])


def test_a_learner_of_costs_shows_costs():
    learner = QLearning(alpha=0.5, epsilon=1.0).start(swapping("x", costs=True)).learn(steps=5000)
    table = learner.to_pandas()
    assert table[["q(x)", "q(y)"]].to_numpy() == pytest.approx(1 - np.eye(2), abs=1e-6)
    assert list(table["action"]) == ["x", "y"]
    figure = learner.plot().figure
    assert figure.axes[-1].get_ylabel() == "Cost"
    plt.close(figure)


def test_the_best_actions_of_many_states_are_marked():
    ax = rt.solve("Forest(states=1000)").plot()
    assert set(ax.collections[0].get_offsets()[:, 0]) == set(range(1000))
    plt.close(ax.figure)


def test_stages_slice_as_a_list_does():
    stages = rt.solve("Inventory", gamma=1, horizon=3).stages
    assert [stage.action(0) for stage in stages[1:]] == [2, 0]
    with pytest.raises(IndexError, match="no horizon"):
        rt.solve("Inventory").stages[0]
