"""Watching the methods work, and seeing their answers."""

import csv
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.planning import METHODS


def test_value_iteration_step_by_step():
    solution = rt.solve("Howard", method="value-iteration", stop_after=2, history=True)
    assert solution.history.v == pytest.approx(np.array([[10, 40], [20.6, 54.4]]))
    assert solution.history.policy_changes.tolist() == [0, 1]
    assert (np.diff(solution.history.seconds, prepend=0) > 0).all()
    assert (solution.converged, solution.iterations) == (False, 2)
    assert solution.v == pytest.approx([20.6, 54.4])
    assert len(solution.history.to_pandas()) == 2


@pytest.mark.parametrize("method", METHODS)
def test_the_bound_holds_when_stopped_early(method):
    exact = rt.solve("JumpGrid").v
    for count in (1, 2, 1000):
        solution = rt.solve("JumpGrid", method=method, stop_after=count)
        assert np.abs(solution.v - exact).max() <= solution.error_bound + 1e-12
        assert solution.converged == (solution.error_bound <= 1e-6)


def test_policy_iteration_starts_as_the_book_does():
    history = rt.solve("CornerGrid", method="policy-iteration", history=True).history
    assert history.v[:, :4] == pytest.approx(np.array([[0, -14, -20, -22], [0, -1, -2, -3]]))
    history = rt.solve("GridWorld", method="policy-iteration", history=True).history
    assert not history.actions[0].any()
    assert len(history) > 5
    assert (np.diff(history.v, axis=0) >= -1e-12).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_starts_from_the_initial_policy(method):
    best = rt.solve("JumpGrid")
    assert rt.solve("JumpGrid", method=method, initial_policy=best).iterations == 1


def test_a_table_in_the_models_own_names():
    table = rt.solve("Forest").to_pandas()
    assert list(table) == ["state", "value", "action", "q(wait)", "q(cut)"]
    assert table["value"].tolist() == pytest.approx([26.244, 29.484, 33.484])
    assert table["action"].tolist() == ["wait"] * 3
    stages = rt.solve("Inventory", 1, horizon=3).to_pandas()
    assert stages[stages.state == 0][["step", "action"]].values.tolist() == [[0, 3], [1, 2], [2, 0]]


def test_names_stay_text(tmp_path):
    names = {"state_names": ["=1+1", "<b>$\\x$"], "action_names": ["@go"]}
    solution = rt.solve(rt.FiniteMDP.from_arrays(np.eye(2)[:, None], [-1e-7, 1], **names), 0)
    solution.to_csv(tmp_path / "policy.csv")
    rows = list(csv.reader((tmp_path / "policy.csv").read_text().splitlines()))
    assert rows[1] == ["'=1+1", "-1e-07", "'@go", "-1e-07"]
    assert "<td>&lt;b&gt;" in solution._repr_html_()
    solution.plot(tmp_path / "policy.png")


def test_tuple_states_are_drawn_on_their_plane():
    solution = rt.solve("Blackjack")
    ax = solution.plot()
    hits = ax.collections[0].get_array()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dealer_card", "player_sum")
    assert (4 + hits.sum(0)).tolist() == [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]
    plt.close("all")


def test_the_command(cli, tmp_path, root):
    model = tmp_path / "robot.csv"
    model.write_text(text := (root / "envs/robot.csv").read_text())
    status, out, _ = cli("solve", model, "--horizon", 1, "--minimize", "-o", "policy.csv", "--json")
    assert (status, json.loads(out)["v"]) == (0, [1, 0, 0])
    assert (tmp_path / "policy.csv").read_text().splitlines()[1].startswith("0,high,1.0,wait")
    for problem in (model, "robot.csv(gamma=0.5)"):
        assert "is the model itself" in cli("solve", problem, "-o", "robot.csv")[2]
    assert model.read_text() == text
    out = cli("solve", "Howard", "--method", "value-iteration", "--stop-after", 2, "--history")[1]
    assert "stopped after 2 iterations" in out
    assert "20.6" in out.splitlines()[-1]
